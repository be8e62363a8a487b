/* SPDX-License-Identifier: MIT */
/*
 * Finds an address among sorted keys in about one cache miss. Code lies in a few dense clusters,
 * so within its cluster an address indexes a bucket. The buckets are few enough to stay in the
 * cache, and each leads to a short run of small slots, which hold the caller's value too.
 */
#ifndef KSYM_SYMBOLS_FINDER_H
#define KSYM_SYMBOLS_FINDER_H

#include "base/error.h"

enum {
	KSYM_FINDER_CLUSTERS = 8,
	KSYM_FINDER_KEYS_A_BUCKET = 4, /* on average, up to twice as many */
	KSYM_FINDER_LONGEST_SCAN = 32,
};

struct ksym_finder_slot {
	uint32_t low; /* half of its key */
	uint32_t value;
};

struct ksym_finder {
	const uint64_t *keys;
	const struct ksym_finder_slot *slots;
	uint64_t bases[KSYM_FINDER_CLUSTERS]; /* unused ones are UINT64_MAX */
	struct ksym_finder_cluster {
		uint32_t first_bucket, last_bucket; /* the latter counts from the former */
		unsigned int shift;
	} clusters[KSYM_FINDER_CLUSTERS];
	uint32_t *buckets; /* each has the last key that is not above its start */
};

/* `keys` rise from 0, and each has a slot. Both outlive the finder. */
struct ksym_error *ksym_finder_init(struct ksym_finder *finder, const uint64_t *keys,
				    const struct ksym_finder_slot *slots, size_t count);
void ksym_finder_free(struct ksym_finder *finder);

/* The index of the last key that is not above `address`, which is not UINT64_MAX. */
static inline size_t ksym_finder_find(const struct ksym_finder *finder, uint64_t address)
{
	size_t number = ksym_upper_bound_u64(finder->bases, KSYM_FINDER_CLUSTERS, address) - 1;
	const struct ksym_finder_cluster *cluster = &finder->clusters[number];
	uint64_t step = (address - finder->bases[number]) >> cluster->shift;
	const uint32_t *bucket =
		&finder->buckets[cluster->first_bucket + KSYM_MIN(step, cluster->last_bucket)];
	size_t found = bucket[0], last = bucket[1];

	if (unlikely(step > cluster->last_bucket || cluster->shift > 30 ||
		     last - found > KSYM_FINDER_LONGEST_SCAN))
		return found +
		       ksym_upper_bound_u64(finder->keys + found + 1, last - found, address);

	/* These keys lie within one bucket's width of the address, so their low halves decide. */
	for (size_t i = found + 1; i <= last; i++)
		found += (int32_t)((uint32_t)address - finder->slots[i].low) >= 0;
	return found;
}

#endif
