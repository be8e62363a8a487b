// SPDX-License-Identifier: MIT
#include "analysis/kmem.h"

#include "base/json.h"

static struct ksym_value call_site_of(struct ksym_buf *text, const struct ksym_view *view,
				      const struct ksym_site *site)
{
	struct ksym_value value = ksym_site_function(view, site);

	value.number = view->by_name ? 0 : (int64_t)site->frame->address;
	ksym_site_put_name(text, site, 0);
	if (site->name) {
		value.address = site->frame->answer.offset;
		ksym_buf_putc(text, '+');
		ksym_buf_put_hex(text, value.address, 0, '0');
	}
	return value;
}

static void put_call_site_json(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,
			       const struct ksym_value *value)
{
	ksym_json_address(out, "callsite", (uint64_t)value->number);
	ksym_json_string(out, "dso", value->dso);
	ksym_json_string(out, "symbol", value->name);
	if (value->name)
		ksym_json_number(out, "offset", value->address);
	else
		ksym_json_string(out, "reason", ksym_reason_name(value->reason));
}

static double fragmentation_of(const uint64_t *measures)
{
	return ksym_kmem_fragmentation(measures[KSYM_MEASURE_CELLS + KSYM_KMEM_REQUESTED],
				       measures[KSYM_MEASURE_PERIOD]);
}

static const char *const migrate_types[] = { "UNMOVABL", "RECLAIM",  "MOVABLE",
					     "RESERVED", "CMA/ISLT", "UNKNOWN" };

static const struct ksym_column columns[] = {
	[KSYM_KMEM_POINTER] = { "ptr", "Alloc Ptr", KSYM_TYPE_ADDRESS },
	[KSYM_KMEM_PFN] = { "page", "Page", KSYM_TYPE_ADDRESS },
	[KSYM_KMEM_ORDER] = { "order", "Order" },
	[KSYM_KMEM_MIGRATE_TYPE] = { "migtype", "Mig.type", .names = migrate_types },
	[KSYM_KMEM_GFP] = { "gfp", "GFP", KSYM_TYPE_ADDRESS },
	[KSYM_KMEM_GFP_NAMES] = { "gfp_flags", "GFP flags", KSYM_TYPE_STRING },
	[KSYM_KMEM_REQUESTED] = { "requested", "Requested", KSYM_TYPE_BYTES, KSYM_SUM },
	[KSYM_KMEM_MEAN_BYTES] = { "mean_bytes", "Mean", KSYM_TYPE_BYTES, KSYM_MEAN },
	[KSYM_KMEM_PINGPONGS] = { "pingpong", "Ping-pong", KSYM_TYPE_COUNT, KSYM_SUM },
	[KSYM_KMEM_FIRST] = { "first", "First", KSYM_TYPE_TIME, KSYM_MINIMUM },
	[KSYM_KMEM_LAST] = { "last", "Last", KSYM_TYPE_TIME, KSYM_MAXIMUM },
	{ "bytes", "Bytes", KSYM_TYPE_BYTES, KSYM_SUM, .measure = KSYM_MEASURE_PERIOD },
	{ "hit", "Hits", KSYM_TYPE_COUNT, KSYM_SUM, .measure = KSYM_MEASURE_SAMPLES },
	{ "frag", "Frag", KSYM_TYPE_PERCENT, KSYM_SUM, .percent = fragmentation_of },
	{ "callsite", "Callsite", KSYM_TYPE_FRAME, .flags = KSYM_COLUMN_BY_ADDRESS,
	  .of_frame = call_site_of, .put_json = put_call_site_json },
	{ 0 },
};

static const struct allocator {
	const char *names[KSYM_KMEM_TABLES], *keys[KSYM_KMEM_TABLES];
	const char *aggregates, *order, *sort_keys, *missing;
} allocators[] = {
	[KSYM_KMEM_SLAB] = {
		{ "slab-caller", "slab-alloc" },
		{ "callsite", "ptr" },
		"bytes,hit,mean_bytes,requested,pingpong,frag",
		"frag,hit,bytes",
		",ptr,callsite,bytes,hit,frag,pingpong,first,last,",
		"kmem:kmalloc or kmem:kmem_cache_alloc event; 'ksym kmem --slab record' records them",
	},
	[KSYM_KMEM_PAGE] = {
		{ "page-caller", "page-alloc" },
		{ "callsite,order,migtype,gfp,gfp_flags", "page,callsite,order,migtype,gfp,gfp_flags" },
		"bytes,hit",
		"bytes,hit",
		",page,callsite,bytes,hit,order,migtype,gfp,first,last,",
		"kmem:mm_page_alloc event; 'ksym kmem --page record' records it",
	},
};

/* The last allocation at one address. It becomes a row once it is freed, or at the end. */
struct object {
	struct ksym_kmem_event event;
	const struct ksym_stack *stack; /* NULL if the filters do not want it */
	bool is_live;
};

static struct ksym_error *add_row(struct ksym_analysis_run *run, const struct object *object,
				  bool is_pingpong)
{
	const struct ksym_kmem_event *event = &object->event;
	struct ksym_kmem *kmem = run->state;
	const union ksym_cell cells[KSYM_KMEM_CELLS] = {
		[KSYM_KMEM_POINTER] = { event->address },
		[KSYM_KMEM_PFN] = { event->address },
		[KSYM_KMEM_ORDER] = { event->order },
		[KSYM_KMEM_MIGRATE_TYPE] = { event->migrate_type },
		[KSYM_KMEM_GFP] = { event->gfp ? event->gfp->flags : 0 },
		[KSYM_KMEM_GFP_NAMES] = { .text = event->gfp ? event->gfp->text : NULL },
		[KSYM_KMEM_REQUESTED] = { event->requested },
		[KSYM_KMEM_MEAN_BYTES] = { event->allocated },
		[KSYM_KMEM_PINGPONGS] = { is_pingpong },
		[KSYM_KMEM_FIRST] = { event->time },
		[KSYM_KMEM_LAST] = { event->time },
	};

	if (!object->stack || (kmem->options.live && !object->is_live))
		return NULL;
	kmem->stats[event->allocator].by_order[event->order][event->migrate_type]++;
	return ksym_stack_counter_add_stack(run->counter, object->stack,
					    (struct ksym_count){ 1, event->allocated }, cells);
}

/* `site` is the sample with the call site as its leaf. */
static struct ksym_error *take_allocation(struct ksym_analysis_run *run, struct ksym_worker *worker,
					  const struct ksym_sample *site,
					  const struct ksym_kmem_event *event)
{
	struct ksym_kmem *kmem = run->state;
	struct ksym_kmem_stats *stats = &kmem->stats[event->allocator];
	struct object *object = ksym_map_get(&stats->objects, event->address);
	bool wanted = ksym_analysis_wants(run, site);

	if (wanted)
		ksym_count_add(event->failed ? &stats->failures : &stats->allocations,
			       (struct ksym_count){ 1, event->allocated });
	if (event->failed)
		return NULL;

	if (!object) {
		object = ksym_arena_alloc(&kmem->arena, sizeof(*object));
		KSYM_TRY_ALLOC(object && ksym_map_put(&stats->objects, event->address, object));
	} else if (object->is_live) {
		/* The address is in use again, so it was freed without a recorded event. */
		object->is_live = false;
		KSYM_TRY(add_row(run, object, false));
	}
	*object = (struct object){ *event, .is_live = true };
	if (!wanted)
		return NULL;
	stats->requested += event->requested;
	stats->cross_node += event->is_cross_node;
	return ksym_stack_counter_save(run->counter, worker, site, &object->stack);
}

static struct ksym_error *take_free(struct ksym_analysis_run *run, const struct ksym_sample *sample,
				    const struct ksym_kmem_event *event)
{
	struct ksym_kmem_stats *stats = &((struct ksym_kmem *)run->state)->stats[event->allocator];
	struct object *object = ksym_map_get(&stats->objects, event->address);
	struct ksym_count freed = { 1, event->allocated };
	bool is_slab = event->allocator == KSYM_KMEM_SLAB;

	if (!object || !object->is_live) {
		if (ksym_analysis_wants(run, sample)) {
			ksym_count_add(&stats->frees, freed);
			ksym_count_add(&stats->unmatched_frees, freed);
		}
		return NULL;
	}
	/* A slab free does not say how large the object was. */
	freed.period = is_slab ? object->event.allocated : freed.period;
	if (object->stack)
		ksym_count_add(&stats->frees, freed);
	object->is_live = false;
	return add_row(run, object, is_slab && object->event.cpu != event->cpu);
}

static struct ksym_error *take_sample(struct ksym_analysis_run *run, struct ksym_worker *worker,
				      const struct ksym_sample *sample)
{
	struct ksym_kmem *kmem = run->state;
	const struct ksym_kmem_format *format =
		&kmem->decoder.formats.at[sample->fields.event->index];
	struct ksym_sample site = *sample;
	struct ksym_kmem_event event;

	if (!format->tracepoint || !kmem->stats[format->allocator].event)
		return NULL;
	KSYM_TRY(ksym_kmem_decode(&kmem->decoder, format, worker, &site, &event));
	site.fields.event = kmem->stats[format->allocator].event;
	return format->is_free ? take_free(run, sample, &event)
			       : take_allocation(run, worker, &site, &event);
}

static struct ksym_error *add_live_objects(struct ksym_analysis_run *run)
{
	struct ksym_kmem *kmem = run->state;
	const struct object *object;

	for (size_t i = 0; i < KSYM_KMEM_ALLOCATORS; i++) {
		ksym_map_for_each(object, &kmem->stats[i].objects.index) {
			if (object->is_live)
				KSYM_TRY(add_row(run, object, false));
		}
	}
	return NULL;
}

static struct ksym_error *read_formats(struct ksym_analysis_run *run)
{
	return ksym_kmem_decoder_update(&((struct ksym_kmem *)run->state)->decoder, run->replay);
}

const struct ksym_analysis ksym_kmem_analysis = {
	.event_sets =
		(const struct ksym_event_set[]){
			/* The patterns also match the _node events that kernels had before 6.1. */
			{ "kmem:kmalloc*,kmem:kmem_cache_alloc*,kmem:kfree,kmem:kmem_cache_free" },
			{ "kmem:mm_page_alloc,kmem:mm_page_free", .needs_chains = true },
			{ 0 },
		},
	.columns = columns,
	.order = KSYM_ORDER_SERIAL,
	.max_depth = 16, /* more than the page allocator's own frames */
	.prepare = read_formats,
	.sample = take_sample,
	.finish = add_live_objects,
};

/* Whether the allocator has the sort key at the start of `keys`. */
static bool has_key(size_t allocator, const char *keys)
{
	char key[KSYM_MAX_FIELD_NAME];

	snprintf(key, sizeof(key), ",%.*s,", (int)strcspn(keys, ","), keys);
	return strstr(allocators[allocator].sort_keys, key);
}

static const char *next_key(const char *keys)
{
	const char *comma = strchr(keys, ',');

	return comma ? comma + 1 : NULL;
}

struct ksym_error *ksym_kmem_check_keys(const char *keys, const bool wanted[KSYM_KMEM_ALLOCATORS])
{
	for (; keys; keys = next_key(keys)) {
		if (!(wanted[KSYM_KMEM_SLAB] && has_key(KSYM_KMEM_SLAB, keys)) &&
		    !(wanted[KSYM_KMEM_PAGE] && has_key(KSYM_KMEM_PAGE, keys)))
			return ksym_error_new(
				"--sort: '%.*s' is no key of these tables; all have callsite, bytes, hit, first and last, "
				"slab also ptr, frag and pingpong, and page also page, order, migtype and gfp",
				(int)strcspn(keys, ","), keys);
	}
	return NULL;
}

/* Sets each wanted allocator's `event` to the first of its allocation events. */
static struct ksym_error *find_events(struct ksym_kmem *kmem, struct ksym_replay *replay,
				      bool *recorded)
{
	const bool *wanted = kmem->options.allocators;
	bool wants_all = !wanted[KSYM_KMEM_SLAB] && !wanted[KSYM_KMEM_PAGE];
	const char *path = ksym_replay_path(replay);

	KSYM_TRY(ksym_kmem_decoder_update(&kmem->decoder, replay));
	ksym_vec_for_each(event, &ksym_replay_header(replay)->events) {
		const struct ksym_kmem_format *format = &kmem->decoder.formats.at[(*event)->index];
		size_t allocator = format->allocator;

		if (format->tracepoint && !format->is_free && !recorded[allocator] &&
		    (wants_all || wanted[allocator])) {
			kmem->stats[allocator].event = *event;
			recorded[allocator] = true;
		}
	}

	for (size_t i = 0; i < KSYM_KMEM_ALLOCATORS; i++) {
		if (wanted[i] && !recorded[i])
			return ksym_error_new("%s: has no %s", path, allocators[i].missing);
	}
	if (!recorded[KSYM_KMEM_SLAB] && !recorded[KSYM_KMEM_PAGE])
		return ksym_error_new(
			"%s: has no kmem:kmalloc, kmem:kmem_cache_alloc or kmem:mm_page_alloc event; 'ksym kmem record' records allocations",
			path);
	return NULL;
}

/* `shared` is the view that the samples are counted by; each table adds its keys to that. */
static struct ksym_error *add_table(struct ksym_kmem *kmem, size_t allocator, size_t table,
				    struct ksym_view *shared)
{
	const struct ksym_kmem_table_options *options = &kmem->options.tables[table];
	const struct allocator *kind = &allocators[allocator];
	struct ksym_kmem_stats *stats = &kmem->stats[allocator];

	shared->name = kind->names[table];
	shared->flags = (struct ksym_field_flags){
		.default_sort = kind->keys[table],
		.aggregates = ksym_arena_printf(&kmem->arena, "%s%s", kind->aggregates,
						kmem->options.browsable ? "" : ",first,last"),
		.order = kind->order,
		.ties = "ptr,page,callsite,first",
	};
	for (const char *key = options->order; key; key = next_key(key)) {
		if (has_key(allocator, key))
			shared->flags.order = options->order;
	}
	KSYM_TRY_ALLOC(shared->flags.aggregates);
	KSYM_TRY(ksym_view_set_fields(shared));
	stats->views[table] = *shared;
	KSYM_TRY_ALLOC(ksym_vec_push(&kmem->tables, (struct ksym_table){ &stats->views[table],
									 { stats->event->index, 1 },
									 options->max_rows }));
	return NULL;
}

struct ksym_error *ksym_kmem_collect(struct ksym_kmem *kmem, struct ksym_replay *replay,
				     struct ksym_profile_opts opts)
{
	struct ksym_view shared = { .own_columns = columns, .flags.sort = "bytes" };
	bool recorded[KSYM_KMEM_ALLOCATORS] = { 0 };

	KSYM_TRY(find_events(kmem, replay, recorded));
	if (kmem->options.browsable) {
		shared.graph = (struct ksym_graph_opts){ KSYM_GRAPH_ABSOLUTE };
		shared.details = KSYM_BY_COMM | KSYM_BY_PID | KSYM_BY_TID;
		ksym_view_fit_recording(&shared, ksym_replay_header(replay));
	}
	KSYM_TRY(ksym_view_set_fields(&shared));
	for (size_t table = 0; table < KSYM_KMEM_TABLES; table++)
		KSYM_TRY(ksym_kmem_check_keys(kmem->options.tables[table].order, recorded));
	for (size_t i = 0; i < KSYM_KMEM_ALLOCATORS; i++) {
		for (size_t table = 0; recorded[i] && table < KSYM_KMEM_TABLES; table++) {
			if (kmem->options.tables[table].wanted)
				KSYM_TRY(add_table(kmem, i, table, &shared));
		}
	}

	opts.view = &shared;
	opts.max_depth = ksym_view_needs_chains(&shared) ? KSYM_WHOLE_CHAIN : 0;
	return ksym_analysis_collect(&ksym_kmem_analysis, kmem, replay, &opts, &kmem->profile);
}

void ksym_kmem_free(struct ksym_kmem *kmem)
{
	for (size_t i = 0; i < KSYM_KMEM_ALLOCATORS; i++)
		ksym_map_free(&kmem->stats[i].objects);
	ksym_profile_free(kmem->profile);
	ksym_vec_free(&kmem->tables);
	ksym_kmem_decoder_free(&kmem->decoder);
	ksym_arena_free(&kmem->arena);
}
