// SPDX-License-Identifier: MIT
#include "symtab/addr_index.h"

bool ksym_addr_index_add_cluster(struct ksym_addr_index *addr_index, uint64_t base)
{
	struct ksym_addr_index_cluster cluster = { .first_slot = (uint32_t)addr_index->slots.len };

	addr_index->last_base = base;
	return ksym_vec_push(&addr_index->bases, base) &&
	       ksym_vec_push(&addr_index->clusters, cluster);
}

/* For the slots from the cluster's first to `last`. Gives the number of buckets that it used. */
static uint32_t fill_buckets(struct ksym_addr_index *addr_index,
			     struct ksym_addr_index_cluster *cluster, uint32_t last)
{
	const struct ksym_addr_index_slot *slots = addr_index->slots.at;
	uint32_t first = cluster->first_slot, base = slots[first].low, shift = 0, latest = 0;
	uint32_t *buckets = addr_index->buckets + cluster->first_bucket, count;

	cluster->span = slots[last].low - base;
	while (cluster->span >> shift > (last - first) / KSYM_ADDR_INDEX_KEYS_A_BUCKET + 1)
		shift++;
	cluster->shift = shift;
	/* An extra bucket marks the end. */
	count = (cluster->span >> shift) + 2;

	/* Each key goes to the first bucket that starts at or above it, and holds from there on. */
	buckets[0] = first;
	for (uint32_t i = first + 1; i <= last; i++)
		buckets[((slots[i].low - base - 1) >> shift) + 1] = i;
	for (uint32_t i = 0; i < count; i++)
		buckets[i] = latest = KSYM_MAX(latest, buckets[i]);
	return count;
}

struct ksym_error *ksym_addr_index_finish(struct ksym_addr_index *addr_index)
{
	size_t slots = addr_index->slots.len;
	uint32_t used = 0;

	addr_index->buckets =
		calloc(slots / KSYM_ADDR_INDEX_KEYS_A_BUCKET + 3 * addr_index->clusters.len,
		       sizeof(*addr_index->buckets));
	KSYM_TRY_ALLOC(addr_index->buckets);

	ksym_vec_for_each(cluster, &addr_index->clusters) {
		bool is_last = cluster == ksym_vec_last(&addr_index->clusters);

		cluster->first_bucket = used;
		used += fill_buckets(addr_index, cluster,
				     (is_last ? (uint32_t)slots : cluster[1].first_slot) - 1);
	}
	return NULL;
}

void ksym_addr_index_free(struct ksym_addr_index *addr_index)
{
	ksym_vec_free(&addr_index->slots);
	ksym_vec_free(&addr_index->clusters);
	ksym_vec_free(&addr_index->bases);
	free(KSYM_TAKE(addr_index->buckets));
}
