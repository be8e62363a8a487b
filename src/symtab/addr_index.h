/* SPDX-License-Identifier: MIT */
/*
 * Finds an address among sorted keys in about one cache miss. Code lies in a few dense clusters,
 * so within its cluster an address indexes a bucket. The buckets are few enough to stay in the
 * cache, and each leads to a short run of small slots, which hold the caller's value too.
 */
#ifndef KSYM_SYMTAB_ADDR_INDEX_H
#define KSYM_SYMTAB_ADDR_INDEX_H

#include "base/error.h"
#include "base/vec.h"

enum {
	KSYM_ADDR_INDEX_WIDEST_GAP = 1 << 20, /* within a cluster */
	KSYM_ADDR_INDEX_KEYS_A_BUCKET = 2,    /* on average, up to twice as many */
	KSYM_ADDR_INDEX_SCAN = 8,
};

struct ksym_addr_index_slot {
	uint32_t low; /* the low 32 bits of its key */
	uint32_t value;
};

struct ksym_addr_index_cluster {
	uint32_t first_slot, first_bucket;
	uint32_t span; /* from its first key to its last */
	uint32_t shift;
};

/* All zeros is empty. */
struct ksym_addr_index {
	KSYM_VEC(struct ksym_addr_index_slot) slots;
	KSYM_VEC(struct ksym_addr_index_cluster) clusters;
	KSYM_VEC(uint64_t) bases; /* the first key of each cluster */
	uint32_t *buckets;	  /* each has the last slot that is not above its start */
	uint64_t last_key, last_base;
};

/* Gives false when memory is short. */
bool ksym_addr_index_add_cluster(struct ksym_addr_index *addr_index, uint64_t base);

/* The keys rise from 0. Gives false when memory is short. */
static inline bool ksym_addr_index_add(struct ksym_addr_index *addr_index, uint64_t key,
				       uint32_t value)
{
	if (unlikely(!key || key - addr_index->last_key > KSYM_ADDR_INDEX_WIDEST_GAP ||
		     key - addr_index->last_base > UINT32_MAX) &&
	    !ksym_addr_index_add_cluster(addr_index, key))
		return false;
	addr_index->last_key = key;
	return ksym_vec_push(&addr_index->slots,
			     (struct ksym_addr_index_slot){ (uint32_t)key, value });
}

/* After the last key, and before the first search. */
struct ksym_error *ksym_addr_index_finish(struct ksym_addr_index *addr_index);
void ksym_addr_index_free(struct ksym_addr_index *addr_index);

/* The slot of the last key that is not above `address`. */
static inline const struct ksym_addr_index_slot *
ksym_addr_index_find(const struct ksym_addr_index *addr_index, uint64_t address)
{
	size_t number =
		ksym_upper_bound_u64(addr_index->bases.at, addr_index->bases.len, address) - 1;
	const struct ksym_addr_index_cluster *cluster = &addr_index->clusters.at[number];
	uint64_t base = addr_index->bases.at[number];
	uint32_t offset = (uint32_t)KSYM_MIN(address - base, (uint64_t)cluster->span);
	const uint32_t *bucket =
		&addr_index->buckets[cluster->first_bucket + ((uint64_t)offset >> cluster->shift)];
	const struct ksym_addr_index_slot *slot = &addr_index->slots.at[bucket[0]];
	size_t count = bucket[1] - bucket[0] + 1;

	/* The run may straddle two cache lines, which can be fetched at once. */
	__builtin_prefetch(slot);
	__builtin_prefetch(slot + count);
	/* A fixed number of halvings, in all but crowded buckets, has no branch to miss. */
	for (size_t steps = KSYM_ADDR_INDEX_SCAN; steps > 1 || count > 1; steps /= 2) {
		size_t half = count / 2;

		slot += slot[half].low - (uint32_t)base <= offset ? half : 0;
		count -= half;
	}
	return slot;
}

#endif
