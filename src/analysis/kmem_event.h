/* SPDX-License-Identifier: MIT */
/* Decodes the kmem tracepoints, whose names and fields differ between kernel releases. */
#ifndef KSYM_ANALYSIS_KMEM_EVENT_H
#define KSYM_ANALYSIS_KMEM_EVENT_H

#include "replay/replay.h"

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

/* Reads the formats of the events that are new since the last call. */
struct ksym_error *ksym_kmem_decoder_update(struct ksym_kmem_decoder *decoder,
					    const struct ksym_replay *replay);
void ksym_kmem_decoder_free(struct ksym_kmem_decoder *decoder);

/* For an allocation, also makes the sample's leaf and call chain start at the call site. */
struct ksym_error *ksym_kmem_decode(struct ksym_kmem_decoder *decoder,
				    const struct ksym_kmem_format *format,
				    struct ksym_worker *worker, struct ksym_sample *sample,
				    struct ksym_kmem_event *out);

#endif
