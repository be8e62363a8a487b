// SPDX-License-Identifier: MIT
#include "analysis/kmem_event.h"

#include "perfdata/tracing.h"

enum {
	MOST_CPUS = 1 << 16,
	ANY_NODE = -1,
};

/* Linux 6.1 merged the two _node events into the others, which gained their `node` field. */
static const struct {
	const char *name;
	enum ksym_kmem_allocator allocator;
	bool is_free;
} known_events[] = {
	{ "kmalloc", KSYM_KMEM_SLAB, false },
	{ "kmalloc_node", KSYM_KMEM_SLAB, false },
	{ "kmem_cache_alloc", KSYM_KMEM_SLAB, false },
	{ "kmem_cache_alloc_node", KSYM_KMEM_SLAB, false },
	{ "kfree", KSYM_KMEM_SLAB, true },
	{ "kmem_cache_free", KSYM_KMEM_SLAB, true },
	{ "mm_page_alloc", KSYM_KMEM_PAGE, false },
	{ "mm_page_free", KSYM_KMEM_PAGE, true },
};

static bool find_fields(const struct ksym_tracepoint *tracepoint, struct ksym_kmem_source *source)
{
	if (source->allocator == KSYM_KMEM_SLAB) {
		source->address = ksym_tracepoint_field_named(tracepoint, "ptr");
		source->call_site = ksym_tracepoint_field_named(tracepoint, "call_site");
		source->requested = ksym_tracepoint_field_named(tracepoint, "bytes_req");
		source->allocated = ksym_tracepoint_field_named(tracepoint, "bytes_alloc");
		source->node = ksym_tracepoint_field_named(tracepoint, "node");
		return source->address && source->call_site &&
		       (source->is_free || (source->requested && source->allocated));
	}

	source->address = ksym_tracepoint_field_named(tracepoint, "pfn");
	source->has_frame_numbers = source->address;
	if (!source->address)
		source->address = ksym_tracepoint_field_named(tracepoint, "page");
	source->order = ksym_tracepoint_field_named(tracepoint, "order");
	source->gfp = ksym_tracepoint_field_named(tracepoint, "gfp_flags");
	source->migrate_type = ksym_tracepoint_field_named(tracepoint, "migratetype");
	return source->address && source->order;
}

static struct ksym_error *make_source(struct ksym_tracepoints *tracepoints,
				      const struct ksym_perf_event *event,
				      struct ksym_kmem_source *out)
{
	struct ksym_tracepoint *tracepoint;

	KSYM_TRY(ksym_tracepoints_get(tracepoints, event, &tracepoint));
	if (!tracepoint && ksym_starts_with(event->name, "kmem:"))
		return ksym_error_new("the recording lacks the format of %s", event->name);
	if (!tracepoint || !ksym_streq(ksym_tracepoint_system(tracepoint), "kmem"))
		return NULL;

	for (size_t i = 0; i < ARRAY_SIZE(known_events); i++) {
		if (!ksym_streq(ksym_tracepoint_name(tracepoint), known_events[i].name))
			continue;
		*out = (struct ksym_kmem_source){ tracepoint, known_events[i].allocator,
						  known_events[i].is_free };
		if (!(event->attr.sample_type & PERF_SAMPLE_RAW) || !find_fields(tracepoint, out))
			return ksym_error_new(
				"%s was recorded without the fields that describe an allocation",
				event->name);
	}
	return NULL;
}

/* `list` is like "0-3,8". `budget` bounds the work on lists that overlap. */
static struct ksym_error *place_cpus(struct ksym_kmem_decoder *decoder, const char *list,
				     uint32_t node, size_t *budget)
{
	for (char *end; *list >= '0' && *list <= '9'; list = end + (*end == ',')) {
		unsigned long first = strtoul(list, &end, 10);
		unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

		for (size_t cpu = first; cpu <= last && cpu < MOST_CPUS && *budget;
		     cpu++, --*budget) {
			while (decoder->nodes.len <= cpu)
				KSYM_TRY_ALLOC(ksym_vec_push(&decoder->nodes, 0));
			decoder->nodes.at[cpu] = node;
		}
	}
	return NULL;
}

static struct ksym_error *read_machine(struct ksym_kmem_decoder *decoder,
				       const struct ksym_perf_header *header)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_NUMA_TOPOLOGY);
	KSYM_AUTO(ksym_tracing_free) struct ksym_tracing tracing = { 0 };
	size_t budget = MOST_CPUS;

	KSYM_TRY(ksym_tracing_parse(header->tracing_data, &tracing));
	decoder->page_size = tracing.page_size;
	decoder->reclaimable_comes_first =
		header->release && strverscmp(header->release, "4.4") < 0;

	for (uint32_t count = ksym_cursor_u32(&in); count && in.left; count--) {
		uint32_t node = ksym_cursor_u32(&in);

		ksym_cursor_take(&in, 2 * sizeof(uint64_t)); /* its memory: all, and free */
		KSYM_TRY(place_cpus(decoder, ksym_perf_cursor_string(&in), node, &budget));
	}
	return NULL;
}

struct ksym_error *ksym_kmem_decoder_update(struct ksym_kmem_decoder *decoder,
					    const struct ksym_perf_header *header)
{
	if (!decoder->tracepoints) {
		KSYM_TRY(ksym_tracepoints_new(header, &decoder->tracepoints));
		KSYM_TRY(read_machine(decoder, header));
	}
	while (decoder->symbol_opts.len < header->events.len) {
		struct ksym_kmem_source source = { 0 };

		KSYM_TRY(make_source(decoder->tracepoints,
				     header->events.at[decoder->symbol_opts.len], &source));
		KSYM_TRY_ALLOC(ksym_vec_push(&decoder->symbol_opts, source));
	}
	return NULL;
}

void ksym_kmem_decoder_free(struct ksym_kmem_decoder *decoder)
{
	ksym_tracepoints_free(decoder->tracepoints);
	ksym_vec_free(&decoder->symbol_opts);
	ksym_vec_free(&decoder->nodes);
}

static bool is_page_allocator(const char *name)
{
	static const char *const starts[] = {
		"alloc_page",  "alloc_frozen_page", "get_free_page", "get_zeroed_page",
		"folio_alloc", "vma_alloc_folio",   "perf_trace_",   "traceiter_",
	};

	name += strspn(name, "_");
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		if (ksym_starts_with(name, starts[i]))
			return true;
	}
	return false;
}

/* The page allocator's events have no call site: it is the first frame outside the allocator. */
static struct ksym_frame *page_call_site(const struct ksym_sample *sample)
{
	for (uint32_t i = 0; i < sample->depth && sample->frames[i]->mode == KSYM_MODE_KERNEL;
	     i++) {
		const char *name = sample->frames[i]->answer.symbol;

		if (!name || !is_page_allocator(name))
			return sample->frames[i];
	}
	return sample->leaf;
}

/* Linux 4.4 exchanged the numbers of the movable and the reclaimable type. */
static enum ksym_kmem_mobility mobility_of(const struct ksym_kmem_decoder *decoder, uint64_t type)
{
	if (!decoder->reclaimable_comes_first && (type == 1 || type == 2))
		return type == 1 ? KSYM_KMEM_MOVABLE : KSYM_KMEM_RECLAIMABLE;
	return KSYM_MIN(type, (uint64_t)KSYM_KMEM_UNKNOWN_MOBILITY);
}

static void decode_page(const struct ksym_kmem_decoder *decoder,
			const struct ksym_kmem_source *source, const struct ksym_sample *sample,
			struct ksym_kmem_event *out)
{
	struct ksym_bytes raw = sample->fields.raw;
	uint64_t order = ksym_trace_number(source->order, raw);
	uint64_t no_frame = source->address->size == 4 ? UINT32_MAX : UINT64_MAX;

	out->key.order = KSYM_MIN(order, (uint64_t)KSYM_KMEM_ORDERS - 1);
	out->requested = out->allocated = decoder->page_size << out->key.order;
	out->failed = out->key.address == (source->has_frame_numbers ? no_frame : 0);
	if (source->is_free)
		return;
	out->key.site = page_call_site(sample);
	out->key.gfp = ksym_trace_number(source->gfp, raw);
	out->key.mobility = mobility_of(decoder, ksym_trace_number(source->migrate_type, raw));
}

struct ksym_error *ksym_kmem_decode(const struct ksym_kmem_decoder *decoder,
				    const struct ksym_kmem_source *source,
				    struct ksym_worker *worker, const struct ksym_sample *sample,
				    struct ksym_kmem_event *out)
{
	struct ksym_bytes raw = sample->fields.raw;
	int32_t cpu = sample->fields.cpu, node;

	*out = (struct ksym_kmem_event){ .key.address = ksym_trace_number(source->address, raw),
					 .cpu = cpu };
	if (source->allocator == KSYM_KMEM_PAGE) {
		decode_page(decoder, source, sample, out);
		return NULL;
	}
	if (source->is_free)
		return NULL;

	out->requested = ksym_trace_number(source->requested, raw);
	out->allocated = ksym_trace_number(source->allocated, raw);
	out->failed = !out->key.address;
	node = source->node ? (int32_t)ksym_trace_number(source->node, raw) : ANY_NODE;
	out->is_cross_node = node != ANY_NODE && (size_t)cpu < decoder->nodes.len &&
			     decoder->nodes.at[cpu] != (uint32_t)node;
	return ksym_worker_locate(worker, sample, KSYM_MODE_KERNEL,
				  ksym_trace_number(source->call_site, raw), true, &out->key.site);
}
