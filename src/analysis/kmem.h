/* SPDX-License-Identifier: MIT */
/* What the kernel's slab and page allocators did, from a recording of their tracepoints. */
#ifndef KSYM_ANALYSIS_KMEM_H
#define KSYM_ANALYSIS_KMEM_H

#include "analysis/analysis.h"
#include "table/rows.h"

/* kmem_event.c: decodes the tracepoints, whose names and fields differ between releases. */

enum ksym_kmem_allocator {
	KSYM_KMEM_SLAB,
	KSYM_KMEM_PAGE,
	KSYM_KMEM_ALLOCATORS,
};

enum ksym_kmem_migrate_type {
	KSYM_KMEM_UNMOVABLE,
	KSYM_KMEM_RECLAIMABLE,
	KSYM_KMEM_MOVABLE,
	KSYM_KMEM_RESERVED,
	KSYM_KMEM_CMA_OR_ISOLATED,
	KSYM_KMEM_UNKNOWN_TYPE,
};

enum {
	KSYM_KMEM_ORDERS = 32
};

/* How to read one of the recording's events. */
struct ksym_kmem_format {
	struct ksym_tracepoint *tracepoint; /* NULL if the event is not an allocator's */
	enum ksym_kmem_allocator allocator;
	bool is_free;
	const struct ksym_trace_field *address, *call_site, *requested, *allocated, *node;
	const struct ksym_trace_field *rcu_head, *count; /* of the probes */
	const struct ksym_trace_field *order, *gfp, *migrate_type;
};

/* GFP flags, with the recorded kernel's names for them, such as "GFP_KERNEL|__GFP_ZERO". */
struct ksym_kmem_gfp {
	uint64_t flags;
	char text[];
};

/* All zeros is empty. */
struct ksym_kmem_decoder {
	KSYM_VEC(struct ksym_kmem_format) formats; /* by the events' index */
	KSYM_VEC(uint32_t) nodes;		   /* NUMA nodes, by CPU */
	struct ksym_map gfps;			   /* of the page allocations so far, by flags */
	struct ksym_arena arena;
	uint64_t page_size;
	bool has_pfns; /* else a page is known by the address of its `struct page` */
	bool reclaimable_comes_first;
	bool has_probes; /* for the frees that have no tracepoint */
};

/* One allocation or free. */
struct ksym_kmem_event {
	uint64_t time, address; /* a page's address is its PFN */
	uint64_t requested, allocated;
	const struct ksym_kmem_gfp *gfp; /* NULL for slab */
	int32_t cpu;
	uint8_t allocator, order, migrate_type;
	bool failed, is_cross_node;
};

extern const struct ksym_analysis_probe ksym_kmem_probes[];

/* Reads the formats of the events that are new since the last call. */
struct ksym_error *ksym_kmem_decoder_update(struct ksym_kmem_decoder *decoder,
					    const struct ksym_replay *replay);
void ksym_kmem_decoder_free(struct ksym_kmem_decoder *decoder);

/* For an allocation, also makes the sample's leaf and call chain start at the call site. */
struct ksym_error *ksym_kmem_decode(struct ksym_kmem_decoder *decoder,
				    const struct ksym_kmem_format *format,
				    struct ksym_worker *worker, struct ksym_sample *sample,
				    struct ksym_kmem_event *out);

/* For a bulk free: the address of its object with that index. False after the last. */
bool ksym_kmem_bulk_address(const struct ksym_kmem_format *format, struct ksym_bytes raw,
			    uint32_t index, uint64_t *out);

/* kmem.c: the analysis. */

/* The state is a struct ksym_kmem. Event sets are by allocator; tables by allocator, then kind. */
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
	KSYM_KMEM_CERTAIN, /* 0 if the row's live objects may have been freed without an event */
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
	struct ksym_map sites; /* how each call site's objects were freed, by frame */
	struct ksym_kmem_decoder decoder;
};

void ksym_kmem_free(struct ksym_kmem *kmem);

/* Internal fragmentation: the percentage of the allocated bytes that was not requested. */
static inline double ksym_kmem_fragmentation(uint64_t requested, uint64_t allocated)
{
	return allocated ? 100.0 - ksym_percent(requested, allocated) : 0;
}

#endif
