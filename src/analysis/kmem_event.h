/* SPDX-License-Identifier: MIT */
/* One allocation or free, from whichever form the recorded kernel gave its tracepoints. */
#ifndef KSYM_ANALYSIS_KMEM_EVENT_H
#define KSYM_ANALYSIS_KMEM_EVENT_H

#include "analysis/kmem.h"
#include "tracepoint/tracepoint.h"

/* How to read one of the recording's events. */
struct ksym_kmem_source {
	struct ksym_tracepoint *tracepoint; /* NULL if it is none of the allocators' */
	enum ksym_kmem_allocator allocator;
	bool is_free, has_frame_numbers;
	const struct ksym_trace_field *address, *call_site, *requested, *allocated, *node;
	const struct ksym_trace_field *order, *gfp, *migrate_type;
};

/* All zeros is empty. */
struct ksym_kmem_decoder {
	struct ksym_tracepoints *tracepoints;
	KSYM_VEC(struct ksym_kmem_source) symbol_opts; /* by the events' index */
	KSYM_VEC(uint32_t) nodes;		       /* by CPU */
	uint64_t page_size;
	bool reclaimable_comes_first;
};

struct ksym_kmem_event {
	struct ksym_kmem_key key;
	uint64_t requested, allocated;
	int32_t cpu;
	bool failed, is_cross_node;
};

/* Takes in the events that the header has gained. */
struct ksym_error *ksym_kmem_decoder_update(struct ksym_kmem_decoder *decoder,
					    const struct ksym_perf_header *header);
void ksym_kmem_decoder_free(struct ksym_kmem_decoder *decoder);

struct ksym_error *ksym_kmem_decode(const struct ksym_kmem_decoder *decoder,
				    const struct ksym_kmem_source *source,
				    struct ksym_worker *worker, const struct ksym_sample *sample,
				    struct ksym_kmem_event *out);

#endif
