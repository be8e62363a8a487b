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
	if (value->label)
		ksym_json_string(out, "label", value->label);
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
	[KSYM_KMEM_CERTAIN] = { "certain", "Certain", KSYM_TYPE_COUNT, KSYM_MINIMUM },
	{ "bytes", "Bytes", KSYM_TYPE_BYTES, KSYM_SUM, .measure = KSYM_MEASURE_PERIOD },
	{ "hit", "Hits", KSYM_TYPE_COUNT, KSYM_SUM, .measure = KSYM_MEASURE_SAMPLES },
	{ "frag", "Frag", KSYM_TYPE_PERCENT, KSYM_SUM, .percent = fragmentation_of },
	{ "callsite", "Callsite", KSYM_TYPE_FRAME, .flags = KSYM_COLUMN_BY_ADDRESS,
	  .of_frame = call_site_of, .put_json = put_call_site_json },
	{ 0 },
};

#define SLAB_COLUMNS "mean_bytes,requested,pingpong,frag,first,last,certain"
#define PAGE_COLUMNS "callsite,order,migtype,gfp,gfp_flags,first,last,certain"

/* How many of a call site's objects were freed with an event, and how many without. */
struct site {
	uint64_t seen_frees, unseen_frees;
};

/* The last allocation at one address. It becomes a row once it is freed, or at the end. */
struct object {
	struct ksym_kmem_event event;
	const struct ksym_stack *stack; /* NULL if the filters do not want it */
	struct site *site;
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
		/* A few unseen frees are lost events. More are how this code frees its objects. */
		[KSYM_KMEM_CERTAIN] = { !kmem->live || object->site->unseen_frees <=
							       object->site->seen_frees / 10 },
	};

	if (!object->stack || (kmem->live && !object->is_live))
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
	bool wanted;

	KSYM_TRY(ksym_analysis_wants(run, site, &wanted));
	if (wanted)
		ksym_count_add(event->failed ? &stats->failures : &stats->allocations,
			       (struct ksym_count){ 1, event->allocated });
	if (event->failed)
		return NULL;

	if (!object) {
		object = ksym_arena_alloc(&run->arena, sizeof(*object));
		KSYM_TRY_ALLOC(object && ksym_map_put(&stats->objects, event->address, object));
	} else if (object->is_live) {
		/* The address is in use again, so it was freed without a recorded event. */
		object->is_live = false;
		object->site->unseen_frees++;
		KSYM_TRY(add_row(run, object, false));
	}
	*object = (struct object){ *event, NULL, ksym_map_get(&kmem->sites, (uintptr_t)site->leaf),
				   true };
	if (!object->site) {
		object->site = ksym_arena_alloc(&run->arena, sizeof(*object->site));
		KSYM_TRY_ALLOC(object->site &&
			       ksym_map_put(&kmem->sites, (uintptr_t)site->leaf, object->site));
	}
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
		bool wanted;

		KSYM_TRY(ksym_analysis_wants(run, sample, &wanted));
		if (wanted) {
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
	object->site->seen_frees++;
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
	if (!format->is_free)
		return take_allocation(run, worker, &site, &event);
	if (!format->count)
		return take_free(run, sample, &event);
	for (uint32_t i = 0; ksym_kmem_bulk_address(format, sample->fields.raw, i, &event.address);
	     i++)
		KSYM_TRY(take_free(run, sample, &event));
	return NULL;
}

static struct ksym_error *add_live_objects(struct ksym_analysis_run *run)
{
	struct ksym_kmem *kmem = run->state;
	const struct object *object;

	if (kmem->live && kmem->stats[KSYM_KMEM_SLAB].event && !kmem->decoder.has_probes)
		ksym_warn(
			ksym_replay_symbol_opts(run->replay)->log,
			"%s has no events for kfree_rcu() and bulk frees, which 'ksym kmem record' gets from kprobes; "
			"such a free shows only once the address is allocated again",
			ksym_replay_path(run->replay));
	for (size_t i = 0; i < KSYM_KMEM_ALLOCATORS; i++) {
		ksym_map_for_each(object, &kmem->stats[i].objects.index) {
			if (object->is_live)
				KSYM_TRY(add_row(run, object, false));
		}
	}
	return NULL;
}

/* An allocator's rows count for the first of its allocation events. */
static struct ksym_error *find_events(struct ksym_analysis_run *run)
{
	static const char *const missing[] = {
		"kmem:kmalloc or kmem:kmem_cache_alloc event; 'ksym kmem --slab record' records them",
		"kmem:mm_page_alloc event; 'ksym kmem --page record' records it",
		"kmem:kmalloc, kmem:kmem_cache_alloc or kmem:mm_page_alloc event; 'ksym kmem record' records allocations",
	};
	struct ksym_kmem *kmem = run->state;
	struct ksym_kmem_stats *stats = kmem->stats;
	bool wants_all = !kmem->allocators[KSYM_KMEM_SLAB] && !kmem->allocators[KSYM_KMEM_PAGE];
	size_t known = kmem->decoder.formats.len, i;

	KSYM_TRY(ksym_kmem_decoder_update(&kmem->decoder, run->replay));
	for (; known < kmem->decoder.formats.len; known++) {
		const struct ksym_kmem_format *format = &kmem->decoder.formats.at[known];

		i = format->allocator;
		if (format->tracepoint && !format->is_free && !stats[i].event &&
		    (wants_all || kmem->allocators[i]))
			stats[i].event = ksym_replay_header(run->replay)->events.at[known];
	}
	for (i = 0; i < KSYM_MAX_ANALYSIS_TABLES; i++)
		run->requests[i].event = stats[i / KSYM_KMEM_TABLE_KINDS].event;

	for (i = 0; i < KSYM_KMEM_ALLOCATORS && (stats[i].event || !kmem->allocators[i]);)
		i++;
	if (i == KSYM_KMEM_ALLOCATORS &&
	    (stats[KSYM_KMEM_SLAB].event || stats[KSYM_KMEM_PAGE].event))
		return NULL;
	return ksym_error_new("%s: has no %s", ksym_replay_path(run->replay), missing[i]);
}

const struct ksym_analysis ksym_kmem_analysis = {
	.event_sets = {
		/* The patterns also match the _node events that kernels had before 6.1. */
		{ "kmem:kmalloc*,kmem:kmem_cache_alloc*,kmem:kfree,kmem:kmem_cache_free",
		  .probes = ksym_kmem_probes },
		{ "kmem:mm_page_alloc,kmem:mm_page_free", .needs_chains = true },
	},
	.columns = columns,
	.aggregates = "bytes,hit",
	.lead = "certain",
	.ties = "ptr,page,callsite,first",
	.tables = {
		{ "slab-caller", "callsite," SLAB_COLUMNS, "frag,hit,bytes", "ptr" },
		{ "slab-alloc", "ptr," SLAB_COLUMNS, "frag,hit,bytes", "callsite" },
		{ "page-caller", PAGE_COLUMNS, "bytes,hit", "page" },
		{ "page-alloc", "page," PAGE_COLUMNS, "bytes,hit" },
	},
	.order = KSYM_ORDER_SERIAL,
	.max_depth = 16, /* more than the page allocator's own frames */
	.prepare = find_events,
	.sample = take_sample,
	.finish = add_live_objects,
};

void ksym_kmem_free(struct ksym_kmem *kmem)
{
	for (size_t i = 0; i < KSYM_KMEM_ALLOCATORS; i++)
		ksym_map_free(&kmem->stats[i].objects);
	ksym_kmem_decoder_free(&kmem->decoder);
	ksym_map_free(&kmem->sites);
}
