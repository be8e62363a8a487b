/* SPDX-License-Identifier: MIT */
/* What the kernel's slab and page allocators did, from a recording of their tracepoints. */
#ifndef KSYM_ANALYSIS_KMEM_H
#define KSYM_ANALYSIS_KMEM_H

#include "replay/replay.h"

enum ksym_kmem_allocator {
	KSYM_KMEM_SLAB,
	KSYM_KMEM_PAGE,
	KSYM_KMEM_ALLOCATORS,
};

enum ksym_kmem_view {
	KSYM_KMEM_BY_CALLER,
	KSYM_KMEM_BY_ADDRESS,
	KSYM_KMEM_VIEWS,
};

enum ksym_kmem_mobility {
	KSYM_KMEM_UNMOVABLE,
	KSYM_KMEM_RECLAIMABLE,
	KSYM_KMEM_MOVABLE,
	KSYM_KMEM_RESERVED,
	KSYM_KMEM_CMA_OR_ISOLATED,
	KSYM_KMEM_UNKNOWN_MOBILITY,
};

enum {
	KSYM_KMEM_ORDERS = 32
};

/* What tells rows apart. Fields that a table does not show are zero. */
struct ksym_kmem_key {
	uint64_t address; /* of an object; a page's frame number */
	struct ksym_frame *site;
	uint64_t gfp;
	uint32_t order, mobility;
};

struct ksym_kmem_row {
	struct ksym_kmem_key key;
	uint64_t hits, requested, allocated;
	uint64_t pingpongs; /* frees on another CPU than the allocation's */
	size_t serial;	    /* rows count up as they first appear */
};

struct ksym_kmem_table {
	KSYM_VEC(struct ksym_kmem_row *) rows;
	struct ksym_index index;
};

struct ksym_kmem_count {
	uint64_t times, bytes;
};

struct ksym_kmem_stats {
	bool is_recorded;
	struct ksym_kmem_table tables[KSYM_KMEM_VIEWS];
	struct ksym_kmem_count allocations, failures;
	struct ksym_kmem_count frees, unmatched_frees; /* the first include the second */
	uint64_t requested, cross_node;
	uint64_t by_order[KSYM_KMEM_ORDERS][KSYM_KMEM_UNKNOWN_MOBILITY + 1];
	bool has_frame_numbers;	 /* else a page is known by the address of its `struct page` */
	struct ksym_map objects; /* the last allocation at each address */
};

/* A set of flags in the recorded kernel's words, such as "GFP_KERNEL|__GFP_ZERO". */
struct ksym_kmem_gfp {
	uint64_t flags;
	const char *text;
};

/* All zeros is empty. */
struct ksym_kmem {
	struct ksym_kmem_stats stats[KSYM_KMEM_ALLOCATORS];
	struct ksym_map gfps; /* by their flags */
	struct ksym_arena arena;
};

struct ksym_kmem_options {
	bool allocators[KSYM_KMEM_ALLOCATORS]; /* with none, all that were recorded */
	bool views[KSYM_KMEM_VIEWS];
	bool live; /* the tables keep only what was not freed again */
	const char *time;
	void (*progress)(void *context, uint64_t done, uint64_t total);
};

/* The result points to the timeline's frames. Fails if an allocator's events were not recorded. */
struct ksym_error *ksym_kmem_collect(struct ksym_replay *replay,
				     const struct ksym_kmem_options *options,
				     struct ksym_kmem *out);
void ksym_kmem_free(struct ksym_kmem *kmem);

/* Checks a list of sort keys, such as "frag,hit". Each must suit one of the allocators. */
struct ksym_error *ksym_kmem_check_keys(const char *keys,
					const bool allocators[KSYM_KMEM_ALLOCATORS]);
/* Puts the largest first, by those keys that suit the allocator. NULL stands for perf's default. */
void ksym_kmem_sort(struct ksym_kmem_table *table, enum ksym_kmem_allocator allocator,
		    const char *keys);

/* The percentage of the allocated bytes that nobody asked for. */
static inline double ksym_kmem_waste(uint64_t requested, uint64_t allocated)
{
	return allocated ? 100.0 - 100.0 * (double)requested / (double)allocated : 0;
}

#endif
