// SPDX-License-Identifier: MIT
/* Decodes the samples of the allocators' tracepoints, whose fields differ between kernels. */
#include "analysis/kmem.h"

#include "perfdata/tracing.h"

enum {
	MOST_CPUS = 1 << 16,
	MOST_RCU_OFFSET = 4096,
};

#if UINTPTR_MAX > UINT32_MAX
#define POINTER "x64"
#define POINTER_SIZE "8"
#else
#define POINTER "x32"
#define POINTER_SIZE "4"
#endif

/* These free slab objects without a tracepoint. kfree_bulk() is kmem_cache_free_bulk(). */
const struct ksym_analysis_probe ksym_kmem_slab_probes[] = {
	{ "kfree_rcu", "kvfree_call_rcu", " head=$arg1 ptr=$arg2" },
	{ "free_bulk", "kmem_cache_free_bulk", " count=$arg2 ptr=+0($arg3):" POINTER "[64]" },
	{ "kfree_nolock", "kfree_nolock", " ptr=$arg1" },
	{ 0 },
};

/* Linux 6.2 gave these functions tracepoints. A struct vmap_area starts with its two bounds. */
const struct ksym_analysis_probe ksym_kmem_vmalloc_probes[] = {
	{ "alloc_vmap_area", "alloc_vmap_area", " addr=+0($retval) end=+" POINTER_SIZE "($retval)",
	  .on_return = true },
	{ "free_vmap_area_noflush", "free_vmap_area_noflush", " va_start=+0($arg1)" },
	{ 0 },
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
	{ "alloc_vmap_area", KSYM_KMEM_VMALLOC, false },
	{ "free_vmap_area_noflush", KSYM_KMEM_VMALLOC, true },
};

static bool find_fields(const struct ksym_tracepoint *tracepoint, struct ksym_kmem_format *format)
{
	if (format->allocator == KSYM_KMEM_SLAB) {
		format->address = ksym_tracepoint_field_named(tracepoint, "ptr");
		format->call_site = ksym_tracepoint_field_named(tracepoint, "call_site");
		format->requested = ksym_tracepoint_field_named(tracepoint, "bytes_req");
		format->allocated = ksym_tracepoint_field_named(tracepoint, "bytes_alloc");
		format->node = ksym_tracepoint_field_named(tracepoint, "node");
		return format->address && format->call_site &&
		       (format->is_free || (format->requested && format->allocated));
	}

	if (format->allocator == KSYM_KMEM_VMALLOC) {
		format->address = ksym_tracepoint_field_named(
			tracepoint, format->is_free ? "va_start" : "addr");
		format->allocated = ksym_tracepoint_field_named(tracepoint, "size");
		format->end = ksym_tracepoint_field_named(tracepoint, "end");
		format->failed = ksym_tracepoint_field_named(tracepoint, "failed");
		return format->address && (format->is_free || format->allocated || format->end);
	}

	format->address = ksym_tracepoint_field_named(tracepoint, "pfn");
	if (!format->address)
		format->address = ksym_tracepoint_field_named(tracepoint, "page");
	format->order = ksym_tracepoint_field_named(tracepoint, "order");
	format->gfp = ksym_tracepoint_field_named(tracepoint, "gfp_flags");
	format->migrate_type = ksym_tracepoint_field_named(tracepoint, "migratetype");
	return format->address && format->order;
}

static struct ksym_error *read_format(struct ksym_tracepoints *tracepoints,
				      const struct ksym_perf_event *event,
				      struct ksym_kmem_format *out)
{
	struct ksym_tracepoint *tracepoint;
	const char *system;

	KSYM_TRY(ksym_tracepoints_get(tracepoints, event, &tracepoint));
	if (!tracepoint && ksym_starts_with(event->name, "kmem:"))
		return ksym_error_new("the format of %s is missing", event->name);
	if (!tracepoint)
		return NULL;
	system = ksym_tracepoint_system(tracepoint);
	if (ksym_streq(system, KSYM_ANALYSIS_PROBE_GROUP)) {
		*out = (struct ksym_kmem_format){
			.allocator = KSYM_KMEM_SLAB,
			.is_free = true,
			.address = ksym_tracepoint_field_named(tracepoint, "ptr"),
			.rcu_head = ksym_tracepoint_field_named(tracepoint, "head"),
			.count = ksym_tracepoint_field_named(tracepoint, "count"),
		};
		out->tracepoint = out->address ? tracepoint : NULL;
	} else if (!ksym_streq(system, "kmem") && !ksym_streq(system, "vmalloc")) {
		return NULL;
	}

	for (size_t i = 0; i < ARRAY_SIZE(known_events); i++) {
		if (!ksym_streq(ksym_tracepoint_name(tracepoint), known_events[i].name))
			continue;
		*out = (struct ksym_kmem_format){ tracepoint, known_events[i].allocator,
						  known_events[i].is_free };
		if (!(event->attr.sample_type & PERF_SAMPLE_RAW) || !find_fields(tracepoint, out))
			return ksym_error_new(
				"%s was recorded without the fields that describe an allocation",
				event->name);
	}
	return NULL;
}

/* `budget` bounds the work on lists that overlap. A damaged list leaves its CPUs on node 0. */
static struct ksym_error *set_node_of_cpus(struct ksym_kmem_decoder *decoder, const char *list,
					   uint32_t node, size_t *budget)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_intervals cpus = { 0 };

	KSYM_TRY(ksym_error_only_nomem(ksym_intervals_parse(&cpus, list)));
	ksym_vec_for_each(range, &cpus) {
		for (uint64_t cpu = range->first; cpu <= range->last && cpu < MOST_CPUS && *budget;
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

		ksym_cursor_take(&in, 2 * sizeof(uint64_t)); /* the node's total and free memory */
		KSYM_TRY(set_node_of_cpus(decoder, ksym_perf_cursor_string(&in), node, &budget));
	}
	return NULL;
}

/* Only the recorder's command line tells this. A workload's own "-p 1" errs towards a doubt. */
static bool was_narrowed_by_flags(const struct ksym_perf_header *header)
{
	static const char *const flags[] = {
		"--pid", "--tid", "--uid", "--cgroup", "--filter", "-G"
	};
	struct ksym_cursor in = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_CMDLINE);
	bool awaits_number = false;

	for (uint32_t count = ksym_cursor_u32(&in); count && in.left; count--) {
		const char *word = ksym_perf_cursor_string(&in);

		if (ksym_streq(word, "--"))
			break;
		for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
			if (ksym_starts_with(word, flags[i]))
				return true;
		}
		if (ksym_starts_with(word, "-p") || ksym_starts_with(word, "-t")) {
			awaits_number = true;
			word += 2;
		}
		if (awaits_number && *word >= '0' && *word <= '9')
			return true;
		awaits_number &= !*word;
	}
	return false;
}

static bool is_partial(const struct ksym_perf_header *header, const struct ksym_perf_event *event)
{
	return event->attr.enable_on_exec || event->attr.sample_period > 1 ||
	       was_narrowed_by_flags(header);
}

struct ksym_error *ksym_kmem_decoder_update(struct ksym_kmem_decoder *decoder,
					    const struct ksym_replay *replay)
{
	const struct ksym_perf_header *header = ksym_replay_header(replay);
	struct ksym_error *err = decoder->formats.len ? NULL : read_machine(decoder, header);

	while (!err && decoder->formats.len < header->events.len) {
		struct ksym_kmem_format format = { 0 };

		KSYM_TRY_ALLOC(ksym_vec_reserve(&decoder->formats, header->events.len));
		err = read_format(ksym_replay_tracepoints(replay),
				  header->events.at[decoder->formats.len], &format);
		format.is_partial = format.is_free &&
				    is_partial(header, header->events.at[decoder->formats.len]);
		decoder->formats.at[decoder->formats.len++] = format;
		decoder->has_probes |= format.rcu_head != NULL;
		decoder->has_pfns |= format.address && ksym_streq(format.address->name, "pfn");
	}
	return err ? ksym_error_wrap(err, "%s", ksym_replay_path(replay)) : NULL;
}

void ksym_kmem_decoder_free(struct ksym_kmem_decoder *decoder)
{
	ksym_vec_free(&decoder->formats);
	ksym_vec_free(&decoder->nodes);
	ksym_vec_free(&decoder->roles);
	ksym_map_free(&decoder->gfps);
	ksym_arena_free(&decoder->arena);
}

/* Linux 4.4 exchanged the numbers of the movable and the reclaimable type. */
static uint8_t migrate_type_of(const struct ksym_kmem_decoder *decoder, uint64_t type)
{
	if (!decoder->reclaimable_comes_first && (type == 1 || type == 2))
		return type == 1 ? KSYM_KMEM_MOVABLE : KSYM_KMEM_RECLAIMABLE;
	return KSYM_MIN(type, (uint64_t)KSYM_KMEM_UNKNOWN_TYPE);
}

/* The flags' numbers change between kernels, so their names come from the event's own text. */
static struct ksym_error *find_gfp(struct ksym_kmem_decoder *decoder,
				   const struct ksym_kmem_format *format, struct ksym_bytes raw,
				   const struct ksym_kmem_gfp **out)
{
	static const char label[] = "gfp_flags=";
	KSYM_AUTO(ksym_buf_free) struct ksym_buf trace = { 0 };
	uint64_t flags = ksym_trace_number(format->gfp, raw);
	struct ksym_kmem_gfp *gfp;
	const char *text;

	*out = ksym_map_get(&decoder->gfps, flags);
	if (*out)
		return NULL;
	KSYM_TRY(ksym_tracepoint_print(format->tracepoint, raw, NULL, &trace));
	text = strstr(ksym_buf_string(&trace), label);
	text = text ? text + strlen(label) : "";

	*out = gfp = ksym_arena_alloc(&decoder->arena, sizeof(*gfp) + strcspn(text, " ") + 1);
	KSYM_TRY_ALLOC(gfp && !trace.failed && ksym_map_put(&decoder->gfps, flags, gfp));
	gfp->flags = flags;
	memcpy(gfp->text, text, strcspn(text, " "));
	return NULL;
}

static struct ksym_error *decode_page(struct ksym_kmem_decoder *decoder,
				      const struct ksym_kmem_format *format, struct ksym_bytes raw,
				      struct ksym_kmem_event *out)
{
	uint64_t order = ksym_trace_number(format->order, raw);
	uint64_t no_pfn = format->address->size == 4 ? UINT32_MAX : UINT64_MAX;

	out->order = KSYM_MIN(order, (uint64_t)KSYM_KMEM_ORDERS - 1);
	out->requested = out->allocated = decoder->page_size << out->order;
	out->failed = out->address == (decoder->has_pfns ? no_pfn : 0);
	if (format->is_free)
		return NULL;
	out->migrate_type = migrate_type_of(decoder, ksym_trace_number(format->migrate_type, raw));
	return out->failed ? NULL : find_gfp(decoder, format, raw, &out->gfp);
}

/* An area ends with a guard page, which takes no memory. A probe reads an error's bounds as 0. */
static void decode_area(const struct ksym_kmem_decoder *decoder,
			const struct ksym_kmem_format *format, struct ksym_bytes raw,
			struct ksym_kmem_event *out)
{
	uint64_t size = format->allocated ? ksym_trace_number(format->allocated, raw)
					  : ksym_trace_number(format->end, raw) - out->address;

	out->requested = out->allocated = size - KSYM_MIN(size, decoder->page_size);
	out->failed = !out->address || !size || ksym_trace_number(format->failed, raw);
}

struct ksym_error *ksym_kmem_decode_other(struct ksym_kmem_decoder *decoder,
					  const struct ksym_kmem_format *format,
					  struct ksym_bytes raw, struct ksym_kmem_event *out)
{
	/* Before Linux 6.3, kvfree_call_rcu() got the offset of the rcu_head, not the object. */
	if (format->rcu_head && out->address < MOST_RCU_OFFSET)
		out->address = ksym_trace_number(format->rcu_head, raw) - out->address;
	if (format->allocator == KSYM_KMEM_PAGE)
		return decode_page(decoder, format, raw, out);
	if (!format->is_free)
		decode_area(decoder, format, raw, out);
	return NULL;
}

bool ksym_kmem_bulk_address(const struct ksym_kmem_format *format, struct ksym_bytes raw,
			    uint32_t index, uint64_t *out)
{
	struct ksym_trace_field element = *format->address;

	if (index >= KSYM_KMEM_BULK_OBJECTS || index >= ksym_trace_number(format->count, raw))
		return false;
	element.size /= KSYM_KMEM_BULK_OBJECTS;
	element.offset += index * element.size;
	element.is_array = false;
	ksym_trace_field_prepare(&element);
	*out = ksym_trace_number(&element, raw);
	return true;
}
