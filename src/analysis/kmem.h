/* SPDX-License-Identifier: MIT */
/* What the kernel's slab and page allocators did, from a recording of their tracepoints. */
#ifndef KSYM_ANALYSIS_KMEM_H
#define KSYM_ANALYSIS_KMEM_H

#include "analysis/analysis.h"
#include "analysis/kmem_event.h"
#include "table/rows.h"

/* Its event sets are in the order of enum ksym_kmem_allocator. */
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

enum ksym_kmem_table {
	KSYM_KMEM_BY_CALLER,
	KSYM_KMEM_BY_ADDRESS,
	KSYM_KMEM_TABLES,
};

struct ksym_kmem_options {
	bool allocators[KSYM_KMEM_ALLOCATORS]; /* with none, all that were recorded */
	struct ksym_kmem_table_options {
		bool wanted;
		const char *order; /* sort keys, or NULL for perf's default */
		size_t max_rows;   /* SIZE_MAX: all */
	} tables[KSYM_KMEM_TABLES];
	bool live;	/* the tables keep only what was not freed again */
	bool browsable; /* also count by thread and call chain */
};

/* The totals of one allocator. Each count is of calls and their bytes. */
struct ksym_kmem_stats {
	const struct ksym_perf_event *event; /* its rows count for this event; NULL: not recorded */
	struct ksym_count allocations, failures;
	struct ksym_count frees, unmatched_frees; /* the first include the second */
	uint64_t requested, cross_node;
	uint64_t by_order[KSYM_KMEM_ORDERS][KSYM_KMEM_UNKNOWN_TYPE + 1];
	struct ksym_map objects; /* the last allocation at each address */

	struct ksym_view views[KSYM_KMEM_TABLES];
};

/* Set the options, and zero the rest. It must not move. */
struct ksym_kmem {
	struct ksym_kmem_options options;
	struct ksym_kmem_stats stats[KSYM_KMEM_ALLOCATORS];
	struct ksym_profile *profile;
	struct ksym_tables tables; /* the wanted ones, by allocator */
	struct ksym_kmem_decoder decoder;
	struct ksym_arena arena;
};

/* Of `opts`, only the filter and progress are used. Fails if the events were not recorded. */
struct ksym_error *ksym_kmem_collect(struct ksym_kmem *kmem, struct ksym_replay *replay,
				     struct ksym_profile_opts opts);
void ksym_kmem_free(struct ksym_kmem *kmem);

/* Checks a list of sort keys, such as "frag,hit". Each must suit one of the allocators. */
struct ksym_error *ksym_kmem_check_keys(const char *keys,
					const bool allocators[KSYM_KMEM_ALLOCATORS]);

/* Internal fragmentation: the percentage of the allocated bytes that was not requested. */
static inline double ksym_kmem_fragmentation(uint64_t requested, uint64_t allocated)
{
	return allocated ? 100.0 - ksym_percent(requested, allocated) : 0;
}

#endif
