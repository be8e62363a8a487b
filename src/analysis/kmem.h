/* SPDX-License-Identifier: MIT */
/* What the kernel's slab and page allocators did, from a recording of their tracepoints. */
#ifndef KSYM_ANALYSIS_KMEM_H
#define KSYM_ANALYSIS_KMEM_H

#include "analysis/analysis.h"
#include "analysis/kmem_event.h"
#include "table/rows.h"

/* Its state is a struct ksym_kmem. Its event sets are by allocator; its tables then by kind. */
extern const struct ksym_analysis ksym_kmem_analysis;

/* The analysis's cells. A row's samples are allocations, and its period their bytes. */
enum ksym_kmem_cell {
	KSYM_KMEM_POINTER,
	KSYM_KMEM_PFN,
	KSYM_KMEM_ORDER,
	KSYM_KMEM_MIGRATE_TYPE,
	KSYM_KMEM_GFP,
	KSYM_KMEM_GFP_NAMES,
	KSYM_KMEM_REQUESTED,
	KSYM_KMEM_MEAN_BYTES,
	KSYM_KMEM_PINGPONGS,
	KSYM_KMEM_FIRST,
	KSYM_KMEM_LAST,
	KSYM_KMEM_CELLS,
};

enum {
	KSYM_KMEM_BY_CALLER,
	KSYM_KMEM_BY_ADDRESS,
	KSYM_KMEM_TABLE_KINDS,
};

/* The totals of one allocator. Each count is of calls and their bytes. */
struct ksym_kmem_stats {
	const struct ksym_perf_event *event; /* its rows count for this event; NULL: not recorded */
	struct ksym_count allocations, failures;
	struct ksym_count frees, unmatched_frees; /* the first include the second */
	uint64_t requested, cross_node;
	uint64_t by_order[KSYM_KMEM_ORDERS][KSYM_KMEM_UNKNOWN_TYPE + 1];
	struct ksym_map objects; /* the last allocation at each address */
};

/* The caller sets the first two members, and zeroes the rest. */
struct ksym_kmem {
	bool allocators[KSYM_KMEM_ALLOCATORS]; /* with none, all that were recorded */
	bool live;			       /* the tables keep only what was not freed again */
	struct ksym_kmem_stats stats[KSYM_KMEM_ALLOCATORS];
	struct ksym_kmem_decoder decoder;
	struct ksym_arena arena;
};

void ksym_kmem_free(struct ksym_kmem *kmem);

/* Internal fragmentation: the percentage of the allocated bytes that was not requested. */
static inline double ksym_kmem_fragmentation(uint64_t requested, uint64_t allocated)
{
	return allocated ? 100.0 - ksym_percent(requested, allocated) : 0;
}

#endif
