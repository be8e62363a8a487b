/* SPDX-License-Identifier: MIT */
/* What the kernel's slab, page and vmalloc allocators did, from a recording of their tracepoints.
 */
#ifndef KSYM_ANALYSIS_KMEM_H
#define KSYM_ANALYSIS_KMEM_H

#include "analysis/row_cache.h"
#include "table/rows.h"

/* kmem_event.c: decodes the tracepoints, whose names and fields differ between releases. */

enum ksym_kmem_allocator {
	KSYM_KMEM_SLAB,
	KSYM_KMEM_PAGE,
	KSYM_KMEM_VMALLOC,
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
	KSYM_KMEM_ANY_NODE = -1,
	KSYM_KMEM_ORDERS = 32,
	KSYM_KMEM_ALLOCATOR_FRAMES = 24, /* more than the allocators and their wrappers have */
	KSYM_KMEM_BULK_OBJECTS = 64,	 /* the longest array that a kprobe fetches */
};

/* How to read one of the recording's events. */
struct ksym_kmem_format {
	struct ksym_tracepoint *tracepoint; /* NULL if the event is not an allocator's */
	enum ksym_kmem_allocator allocator;
	bool is_free;
	bool is_partial; /* it leaves out other tasks, or all but every nth occurrence */
	const struct ksym_trace_field *address, *call_site, *requested, *allocated, *node;
	const struct ksym_trace_field *rcu_head, *count, *end; /* of the probes */
	const struct ksym_trace_field *failed;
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
	KSYM_VEC(uint8_t) roles; /* whether a frame is in an allocator, by its id */
	struct ksym_map gfps;	 /* of the page allocations so far, by flags */
	struct ksym_arena arena;
	uint64_t page_size;
	bool has_pfns; /* else a page is known by the address of its `struct page` */
	bool reclaimable_comes_first;
	bool has_probes; /* for the frees that have no tracepoint */
};

/* One allocation or free. */
struct ksym_kmem_event {
	uint64_t time, address; /* a page's address is its PFN */
	uint64_t requested, allocated, call_site;
	const struct ksym_kmem_gfp *gfp; /* NULL, except for pages */
	int32_t cpu, tid;
	uint8_t allocator, order, migrate_type;
	bool failed, is_cross_node;

	/* Of an allocation, once its caller is found. */
	bool site_has_name, site_is_wrapper; /* of `call_site` */
	bool lacks_caller; /* the call chain is missing, or ends in the allocator */
	bool is_restated;  /* it is the second event of one allocation */
	bool is_mapping;   /* vmap() or ioremap() took addresses, but no memory */
};

extern const struct ksym_analysis_probe ksym_kmem_slab_probes[], ksym_kmem_vmalloc_probes[];

/* Reads the formats of the events that are new since the last call. */
struct ksym_error *ksym_kmem_decoder_update(struct ksym_kmem_decoder *decoder,
					    const struct ksym_replay *replay);
void ksym_kmem_decoder_free(struct ksym_kmem_decoder *decoder);

/* The slow path of ksym_kmem_decode(), for all but the usual events of the slab. */
struct ksym_error *ksym_kmem_decode_other(struct ksym_kmem_decoder *decoder,
					  const struct ksym_kmem_format *format,
					  struct ksym_bytes raw, struct ksym_kmem_event *out);

static KSYM_ALWAYS_INLINE struct ksym_error *ksym_kmem_decode(struct ksym_kmem_decoder *decoder,
							      const struct ksym_kmem_format *format,
							      const struct ksym_perf_sample *sample,
							      struct ksym_kmem_event *out)
{
	struct ksym_bytes raw = sample->raw;
	int32_t node;

	*out = (struct ksym_kmem_event){
		.time = sample->time,
		.address = ksym_trace_number(format->address, raw),
		.call_site = ksym_trace_number(format->call_site, raw),
		.cpu = sample->cpu,
		.tid = sample->tid,
		.allocator = format->allocator,
	};
	if (format->allocator != KSYM_KMEM_SLAB || format->rcu_head)
		return ksym_kmem_decode_other(decoder, format, raw, out);
	if (format->is_free)
		return NULL;

	node = format->node ? (int32_t)ksym_trace_number(format->node, raw) : KSYM_KMEM_ANY_NODE;
	out->requested = ksym_trace_number(format->requested, raw);
	out->allocated = ksym_trace_number(format->allocated, raw);
	out->failed = !out->address;
	out->is_cross_node = node != KSYM_KMEM_ANY_NODE && (size_t)out->cpu < decoder->nodes.len &&
			     decoder->nodes.at[out->cpu] != (uint32_t)node;
	return NULL;
}

/* For a bulk free: the address of its object with that index. False after the last. */
bool ksym_kmem_bulk_address(const struct ksym_kmem_format *format, struct ksym_bytes raw,
			    uint32_t index, uint64_t *out);

/* kmem_callers.c */

/* Makes the leaf and the call chain of an allocation's sample start at its caller. `site` is the
 * frame of the event's `call_site`, or NULL. */
struct ksym_error *ksym_kmem_find_caller(struct ksym_kmem_decoder *decoder,
					 const struct ksym_analysis_run *run,
					 struct ksym_worker *worker, struct ksym_frame *site,
					 struct ksym_sample *sample, struct ksym_kmem_event *event);
/* Whether kfree_rcu() made this free. It calls kfree() only while it cannot free in bulk. */
struct ksym_error *ksym_kmem_is_freed_by_rcu(struct ksym_worker *worker,
					     const struct ksym_sample *sample,
					     const struct ksym_kmem_event *event, bool *out);

/* kmem_columns.c */

extern const struct ksym_column ksym_kmem_columns[];

/* Why an object without a recorded free may be free all the same. */
enum ksym_kmem_doubt {
	KSYM_KMEM_NO_DOUBT,
	KSYM_KMEM_NO_PROBES,
	KSYM_KMEM_PARTIAL_RECORDING,
	KSYM_KMEM_LOST_RECORDS,
	KSYM_KMEM_UNRECORDED_FREES,
	KSYM_KMEM_DOUBTS,
};

extern const char *const ksym_kmem_doubt_names[KSYM_KMEM_DOUBTS];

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
	KSYM_KMEM_DOUBT,
	KSYM_KMEM_RANK, /* rows with a higher one come first */
	KSYM_KMEM_CELLS,
};

/* kmem.c: the analysis. */

/* The state is a struct ksym_kmem. Event sets are by allocator; tables by allocator, then kind. */
extern const struct ksym_analysis ksym_kmem_analysis;

enum {
	KSYM_KMEM_BY_CALLER,
	KSYM_KMEM_BY_ADDRESS,
	KSYM_KMEM_BY_STACK,
	KSYM_KMEM_TABLE_KINDS,
};

/* The totals of one allocator. Each count is of calls and their bytes. */
struct ksym_kmem_stats {
	const struct ksym_perf_event *event; /* its rows count for this event; NULL: not recorded */
	struct ksym_count allocations, failures;
	struct ksym_count frees, unmatched_frees; /* the first include the second */
	uint64_t requested, cross_node;
	uint64_t by_order[KSYM_KMEM_ORDERS][KSYM_KMEM_UNKNOWN_TYPE + 1]; /* only for pages */
	bool has_frees, lacks_frees; /* of its events: any; some that it needs */
	struct ksym_row_cache cache;
	struct ksym_map objects;		 /* the live ones, by address */
	KSYM_VEC(struct ksym_kmem_site *) sites; /* the callers, by the ids of their frames */
};

/* The caller sets the members above `stats`, and zeroes the rest. */
struct ksym_kmem {
	bool allocators[KSYM_KMEM_ALLOCATORS]; /* with none, all that were recorded */
	bool live;			       /* the tables keep only what was not freed again */
	/* Slab and vmalloc rows share an event, and doubtful ones have a `comm` that says so. */
	bool for_flame_graph;
	unsigned int max_stack; /* frames of a call chain; 0: all */

	struct ksym_kmem_stats stats[KSYM_KMEM_ALLOCATORS];
	struct ksym_kmem_object *unused; /* a list, for the next allocations */
	struct ksym_interval span;	 /* of the events that count */
	uint64_t after_span;		 /* the time of the next event; 0 if there is none */
	uint64_t lost;			 /* samples, by the LOST records */
	uint64_t without_caller;
	struct ksym_kmem_decoder decoder;
};

void ksym_kmem_free(struct ksym_kmem *kmem);

/* Internal fragmentation: the percentage of the allocated bytes that was not requested. */
static inline double ksym_kmem_fragmentation(uint64_t requested, uint64_t allocated)
{
	return allocated ? 100.0 - ksym_percent(requested, allocated) : 0;
}

#endif
