/* SPDX-License-Identifier: MIT */
/*
 * Finds an address among sorted keys in about two cache misses. Code lies in a few dense clusters,
 * so within its cluster an address indexes a bucket, which points close to the right key.
 */
#ifndef KSYM_SYMBOLS_FINDER_H
#define KSYM_SYMBOLS_FINDER_H

#include "base/error.h"

enum {
	KSYM_FINDER_CLUSTERS = 8,
	KSYM_FINDER_PADDING = 4, /* the keys that are compared at once */
};

struct ksym_finder {
	const uint64_t *keys;
	uint64_t bases[KSYM_FINDER_CLUSTERS]; /* unused ones are UINT64_MAX */
	struct ksym_finder_cluster {
		uint32_t first_bucket, last_bucket; /* the latter counts from the former */
		unsigned int shift;
	} clusters[KSYM_FINDER_CLUSTERS];
	uint32_t *buckets; /* each has the last key that is not above its start */
};

/* `keys` rise from 0, outlive the finder, and have room for the padding after them. */
struct ksym_error *ksym_finder_init(struct ksym_finder *finder, uint64_t *keys, size_t count);
void ksym_finder_free(struct ksym_finder *finder);

/* The index of the last key that is not above `address`, which is not UINT64_MAX. */
static inline size_t ksym_finder_find(const struct ksym_finder *finder, uint64_t address)
{
	size_t number = ksym_upper_bound_u64(finder->bases, KSYM_FINDER_CLUSTERS, address) - 1;
	const struct ksym_finder_cluster *cluster = &finder->clusters[number];
	uint64_t step = (address - finder->bases[number]) >> cluster->shift;
	const uint32_t *bucket =
		&finder->buckets[cluster->first_bucket + KSYM_MIN(step, cluster->last_bucket)];
	const uint64_t *keys = finder->keys + *bucket;

	if (unlikely(keys[KSYM_FINDER_PADDING] <= address))
		return *bucket + ksym_upper_bound_u64(keys + 1, bucket[1] - *bucket, address);
	return (size_t)*bucket + (keys[1] <= address) + (keys[2] <= address) + (keys[3] <= address);
}

#endif
