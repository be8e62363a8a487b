// SPDX-License-Identifier: MIT
#include "symbols/finder.h"

bool ksym_finder_add_cluster(struct ksym_finder *finder, uint64_t base)
{
	struct ksym_finder_cluster cluster = { .first_slot = (uint32_t)finder->slots.len };

	finder->last_base = base;
	return ksym_vec_push(&finder->bases, base) && ksym_vec_push(&finder->clusters, cluster);
}

/* For the slots from the cluster's first to `last`. Gives the number of buckets that it used. */
static uint32_t fill_buckets(struct ksym_finder *finder, struct ksym_finder_cluster *cluster,
			     uint32_t last)
{
	const struct ksym_finder_slot *slots = finder->slots.at;
	uint32_t first = cluster->first_slot, base = slots[first].low, shift = 0, latest = 0;
	uint32_t *buckets = finder->buckets + cluster->first_bucket, count;

	cluster->span = slots[last].low - base;
	while (cluster->span >> shift > (last - first) / KSYM_FINDER_KEYS_A_BUCKET + 1)
		shift++;
	cluster->shift = shift;
	/* One more bucket ends them. */
	count = (cluster->span >> shift) + 2;

	/* Each key goes to the first bucket that starts at or above it, and holds from there on. */
	buckets[0] = first;
	for (uint32_t i = first + 1; i <= last; i++)
		buckets[((slots[i].low - base - 1) >> shift) + 1] = i;
	for (uint32_t i = 0; i < count; i++)
		buckets[i] = latest = KSYM_MAX(latest, buckets[i]);
	return count;
}

struct ksym_error *ksym_finder_finish(struct ksym_finder *finder)
{
	size_t slots = finder->slots.len;
	uint32_t used = 0;

	finder->buckets = calloc(slots / KSYM_FINDER_KEYS_A_BUCKET + 3 * finder->clusters.len,
				 sizeof(*finder->buckets));
	KSYM_TRY_ALLOC(finder->buckets);

	ksym_vec_for_each(cluster, &finder->clusters) {
		bool is_last = cluster == ksym_vec_last(&finder->clusters);

		cluster->first_bucket = used;
		used += fill_buckets(finder, cluster,
				     (is_last ? (uint32_t)slots : cluster[1].first_slot) - 1);
	}
	return NULL;
}

void ksym_finder_free(struct ksym_finder *finder)
{
	ksym_vec_free(&finder->slots);
	ksym_vec_free(&finder->clusters);
	ksym_vec_free(&finder->bases);
	free(KSYM_TAKE(finder->buckets));
}
