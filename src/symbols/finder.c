// SPDX-License-Identifier: MIT
#include "symbols/finder.h"

static int compare_indexes(const void *a, const void *b)
{
	return KSYM_COMPARE(*(const size_t *)a, *(const size_t *)b);
}

/* Cuts the keys at their widest gaps. Gives the number of clusters, and where each starts. */
static size_t find_clusters(const uint64_t *keys, size_t count, size_t starts[KSYM_FINDER_CLUSTERS])
{
	uint64_t gaps[KSYM_FINDER_CLUSTERS] = { UINT64_MAX };
	size_t clusters = KSYM_MIN(count, (size_t)KSYM_FINDER_CLUSTERS);

	starts[0] = 0;
	for (size_t i = 1; i < count; i++) {
		uint64_t gap = keys[i] - keys[i - 1];
		size_t place = KSYM_FINDER_CLUSTERS - 1;

		if (gap <= gaps[place])
			continue;
		for (; gap > gaps[place - 1]; place--) {
			gaps[place] = gaps[place - 1];
			starts[place] = starts[place - 1];
		}
		gaps[place] = gap;
		starts[place] = i;
	}
	ksym_sort(starts, clusters, sizeof(*starts), compare_indexes);
	return clusters;
}

/* For the keys from `first` to `last`. One more bucket ends them. */
static void fill_buckets(struct ksym_finder *finder, struct ksym_finder_cluster *cluster,
			 size_t first, size_t last)
{
	const uint64_t *keys = finder->keys, base = keys[first];
	uint32_t *buckets = finder->buckets + cluster->first_bucket, latest = 0;

	while ((keys[last] - base) >> cluster->shift >
	       (last - first) / KSYM_FINDER_KEYS_A_BUCKET + 1)
		cluster->shift++;
	cluster->last_bucket = (uint32_t)((keys[last] - base) >> cluster->shift);

	/* Each key goes to the first bucket that starts at or above it, and holds from there on. */
	buckets[0] = (uint32_t)first;
	for (size_t i = first + 1; i <= last; i++)
		buckets[((keys[i] - base - 1) >> cluster->shift) + 1] = (uint32_t)i;
	for (size_t i = 0; i <= cluster->last_bucket + 1; i++)
		buckets[i] = latest = KSYM_MAX(latest, buckets[i]);
}

struct ksym_error *ksym_finder_init(struct ksym_finder *finder, const uint64_t *keys,
				    const struct ksym_finder_slot *slots, size_t count)
{
	size_t starts[KSYM_FINDER_CLUSTERS + 1];
	size_t clusters = find_clusters(keys, count, starts);
	uint32_t used = 0;

	*finder = (struct ksym_finder){ .keys = keys, .slots = slots };
	finder->buckets =
		calloc(count / KSYM_FINDER_KEYS_A_BUCKET + 3 * clusters, sizeof(*finder->buckets));
	KSYM_TRY_ALLOC(finder->buckets);
	memset(finder->bases, 0xff, sizeof(finder->bases));

	starts[clusters] = count;
	for (size_t i = 0; i < clusters; i++) {
		finder->bases[i] = keys[starts[i]];
		finder->clusters[i].first_bucket = used;
		fill_buckets(finder, &finder->clusters[i], starts[i], starts[i + 1] - 1);
		used += finder->clusters[i].last_bucket + 2;
	}
	return NULL;
}

void ksym_finder_free(struct ksym_finder *finder)
{
	free(KSYM_TAKE(finder->buckets));
}
