/* SPDX-License-Identifier: MIT */
/*
 * Finds an address among sorted keys in about one cache miss. Code lies in a few dense clusters,
 * so within its cluster an address indexes a bucket. The buckets are few enough to stay in the
 * cache, and each leads to a short run of small slots, which hold the caller's value too.
 */
#ifndef KSYM_SYMBOLS_FINDER_H
#define KSYM_SYMBOLS_FINDER_H

#include "base/error.h"
#include "base/vec.h"

enum {
	KSYM_FINDER_WIDEST_GAP = 1 << 20, /* within a cluster */
	KSYM_FINDER_KEYS_A_BUCKET = 2,	  /* on average, up to twice as many */
	KSYM_FINDER_SCAN = 8,
};

struct ksym_finder_slot {
	uint32_t low; /* half of its key */
	uint32_t value;
};

struct ksym_finder_cluster {
	uint32_t first_slot, first_bucket;
	uint32_t span; /* from its first key to its last */
	uint32_t shift;
};

/* All zeros is empty. */
struct ksym_finder {
	KSYM_VEC(struct ksym_finder_slot) slots;
	KSYM_VEC(struct ksym_finder_cluster) clusters;
	KSYM_VEC(uint64_t) bases; /* the first key of each cluster */
	uint32_t *buckets;	  /* each has the last slot that is not above its start */
	uint64_t last_key, last_base;
};

/* Gives false when memory is short. */
bool ksym_finder_add_cluster(struct ksym_finder *finder, uint64_t base);

/* The keys rise from 0. Gives false when memory is short. */
static inline bool ksym_finder_add(struct ksym_finder *finder, uint64_t key, uint32_t value)
{
	if (unlikely(!key || key - finder->last_key > KSYM_FINDER_WIDEST_GAP ||
		     key - finder->last_base > UINT32_MAX) &&
	    !ksym_finder_add_cluster(finder, key))
		return false;
	finder->last_key = key;
	return ksym_vec_push(&finder->slots, (struct ksym_finder_slot){ (uint32_t)key, value });
}

/* After the last key, and before the first search. */
struct ksym_error *ksym_finder_finish(struct ksym_finder *finder);
void ksym_finder_free(struct ksym_finder *finder);

/* The slot of the last key that is not above `address`. */
static inline const struct ksym_finder_slot *ksym_finder_find(const struct ksym_finder *finder,
							      uint64_t address)
{
	size_t number = ksym_upper_bound_u64(finder->bases.at, finder->bases.len, address) - 1;
	const struct ksym_finder_cluster *cluster = &finder->clusters.at[number];
	uint64_t base = finder->bases.at[number];
	uint32_t offset = (uint32_t)KSYM_MIN(address - base, (uint64_t)cluster->span);
	const uint32_t *bucket =
		&finder->buckets[cluster->first_bucket + ((uint64_t)offset >> cluster->shift)];
	const struct ksym_finder_slot *slot = &finder->slots.at[bucket[0]];
	size_t count = bucket[1] - bucket[0] + 1;

	/* The run may straddle two cache lines, which can be fetched at once. */
	__builtin_prefetch(slot);
	__builtin_prefetch(slot + count);
	/* A fixed number of halvings, in all but crowded buckets, has no branch to miss. */
	for (size_t steps = KSYM_FINDER_SCAN; steps > 1 || count > 1; steps /= 2) {
		size_t half = count / 2;

		slot += slot[half].low - (uint32_t)base <= offset ? half : 0;
		count -= half;
	}
	return slot;
}

#endif
