// SPDX-License-Identifier: MIT
#include "analysis/kmem.h"

#include "analysis/kmem_event.h"

enum {
	DEEPEST_CALL_SITE = 16 /* the page allocator has fewer frames of its own */
};

/* The last allocation at one address. */
struct object {
	struct ksym_kmem_event event;
	struct ksym_kmem_row *rows[KSYM_KMEM_VIEWS]; /* NULL for a table that is not wanted */
	bool is_live;
};

struct collector {
	struct ksym_replay *replay;
	const struct ksym_kmem_options *options;
	struct ksym_kmem_decoder decoder;
	struct ksym_kmem *kmem;
};

static void count(struct ksym_kmem_count *total, uint64_t bytes)
{
	total->times++;
	total->bytes += bytes;
}

static struct ksym_kmem_row *find_row(struct ksym_kmem *kmem, struct ksym_kmem_table *table,
				      const struct ksym_kmem_key *key)
{
	uint64_t hash = ksym_hash_mix(key->address, (uintptr_t)key->site);
	struct ksym_kmem_row *row;

	hash = ksym_hash_mix(ksym_hash_mix(hash, key->gfp), key->order << 8 | key->mobility);
	ksym_index_for_each(row, &table->index, hash) {
		if (row->key.address == key->address && row->key.site == key->site &&
		    row->key.gfp == key->gfp && row->key.order == key->order &&
		    row->key.mobility == key->mobility)
			return row;
	}

	row = ksym_arena_alloc(&kmem->arena, sizeof(*row));
	if (!row)
		return NULL;
	row->key = *key;
	row->serial = table->rows.len;
	return ksym_vec_push(&table->rows, row) && ksym_index_add(&table->index, hash, row) ? row
											    : NULL;
}

static void retire(const struct collector *collector, struct ksym_kmem_stats *stats,
		   struct object *object)
{
	object->is_live = false;
	if (!collector->options->live)
		return;
	stats->by_order[object->event.key.order][object->event.key.mobility]--;
	for (size_t view = 0; view < KSYM_KMEM_VIEWS; view++) {
		struct ksym_kmem_row *row = object->rows[view];

		if (row) {
			row->hits--;
			row->requested -= object->event.requested;
			row->allocated -= object->event.allocated;
		}
	}
}

static struct ksym_error *add_to_tables(struct collector *collector,
					enum ksym_kmem_allocator allocator, struct object *object)
{
	for (size_t view = 0; view < KSYM_KMEM_VIEWS; view++) {
		struct ksym_kmem_key key = object->event.key;
		struct ksym_kmem_row *row;

		if (!collector->options->views[view])
			continue;
		if (view == KSYM_KMEM_BY_CALLER)
			key.address = 0;
		else if (allocator == KSYM_KMEM_SLAB)
			key.site = NULL;
		row = find_row(collector->kmem, &collector->kmem->stats[allocator].tables[view],
			       &key);
		KSYM_TRY_ALLOC(row);
		row->hits++;
		row->requested += object->event.requested;
		row->allocated += object->event.allocated;
		object->rows[view] = row;
	}
	return NULL;
}

static struct ksym_error *take_allocation(struct collector *collector,
					  enum ksym_kmem_allocator allocator,
					  const struct ksym_kmem_event *event)
{
	struct ksym_kmem_stats *stats = &collector->kmem->stats[allocator];
	struct object *object = ksym_map_get(&stats->objects, event->key.address);

	if (event->failed) {
		count(&stats->failures, event->allocated);
		return NULL;
	}
	count(&stats->allocations, event->allocated);
	stats->requested += event->requested;
	stats->cross_node += event->is_cross_node;
	stats->by_order[event->key.order][event->key.mobility]++;

	if (!object) {
		object = ksym_arena_alloc(&collector->kmem->arena, sizeof(*object));
		KSYM_TRY_ALLOC(object && ksym_map_put(&stats->objects, event->key.address, object));
	}
	/* Its free went unseen, but the address would not be handed out again otherwise. */
	if (object->is_live)
		retire(collector, stats, object);
	*object = (struct object){ .event = *event, .is_live = true };
	return add_to_tables(collector, allocator, object);
}

static void take_free(struct collector *collector, enum ksym_kmem_allocator allocator,
		      const struct ksym_kmem_event *event)
{
	struct ksym_kmem_stats *stats = &collector->kmem->stats[allocator];
	struct object *object = ksym_map_get(&stats->objects, event->key.address);

	if (!object || !object->is_live) {
		count(&stats->frees, event->allocated);
		count(&stats->unmatched_frees, event->allocated);
		return;
	}
	/* A slab free does not say how large the object was. */
	count(&stats->frees,
	      allocator == KSYM_KMEM_SLAB ? object->event.allocated : event->allocated);
	for (size_t view = 0; view < KSYM_KMEM_VIEWS; view++) {
		if (object->rows[view])
			object->rows[view]->pingpongs += object->event.cpu != event->cpu;
	}
	retire(collector, stats, object);
}

/* The flags' numbers change from kernel to kernel; only the event's own format knows them. */
static struct ksym_error *learn_gfp(struct ksym_kmem *kmem, struct ksym_tracepoint *tracepoint,
				    struct ksym_bytes raw, uint64_t flags)
{
	static const char label[] = "gfp_flags=";
	KSYM_AUTO(ksym_buf_free) struct ksym_buf trace = { 0 };
	struct ksym_kmem_gfp *gfp;
	const char *text;

	if (ksym_map_get(&kmem->gfps, flags))
		return NULL;
	KSYM_TRY(ksym_tracepoint_print(tracepoint, raw, NULL, &trace));
	text = strstr(ksym_buf_string(&trace), label);
	text = text ? text + strlen(label) : "";

	gfp = ksym_arena_alloc(&kmem->arena, sizeof(*gfp));
	KSYM_TRY_ALLOC(gfp && !trace.failed);
	gfp->flags = flags;
	gfp->text = ksym_arena_strndup(&kmem->arena, text, strcspn(text, " "));
	KSYM_TRY_ALLOC(gfp->text && ksym_map_put(&kmem->gfps, flags, gfp));
	return NULL;
}

static struct ksym_error *take_sample(void *context, struct ksym_worker *worker,
				      const struct ksym_sample *sample)
{
	struct collector *collector = context;
	const struct ksym_kmem_source *source =
		&collector->decoder.symbol_opts.at[sample->fields.event->index];
	struct ksym_kmem_event event;

	if (!source->tracepoint || !collector->kmem->stats[source->allocator].is_recorded)
		return NULL;
	KSYM_TRY(ksym_kmem_decode(&collector->decoder, source, worker, sample, &event));
	if (source->is_free) {
		take_free(collector, source->allocator, &event);
		return NULL;
	}
	if (source->allocator == KSYM_KMEM_PAGE && !event.failed)
		KSYM_TRY(learn_gfp(collector->kmem, source->tracepoint, sample->fields.raw,
				   event.key.gfp));
	return take_allocation(collector, source->allocator, &event);
}

static struct ksym_error *check_events(struct collector *collector)
{
	const bool *wanted = collector->options->allocators;
	bool wants_any = !wanted[KSYM_KMEM_SLAB] && !wanted[KSYM_KMEM_PAGE];
	struct ksym_kmem_stats *stats = collector->kmem->stats;
	size_t known = collector->decoder.symbol_opts.len;

	KSYM_TRY(ksym_kmem_decoder_update(&collector->decoder,
					  ksym_replay_header(collector->replay)));
	for (; known < collector->decoder.symbol_opts.len; known++) {
		const struct ksym_kmem_source *source = &collector->decoder.symbol_opts.at[known];

		if (source->tracepoint && !source->is_free &&
		    (wants_any || wanted[source->allocator])) {
			stats[source->allocator].is_recorded = true;
			stats[source->allocator].has_frame_numbers = source->has_frame_numbers;
		}
	}

	if (wanted[KSYM_KMEM_SLAB] && !stats[KSYM_KMEM_SLAB].is_recorded)
		return ksym_error_new(
			"has no kmem:kmalloc or kmem:kmem_cache_alloc event; 'ksym kmem --slab record' records them");
	if (wanted[KSYM_KMEM_PAGE] && !stats[KSYM_KMEM_PAGE].is_recorded)
		return ksym_error_new(
			"has no kmem:mm_page_alloc event; 'ksym kmem --page record' records it");
	if (!stats[KSYM_KMEM_SLAB].is_recorded && !stats[KSYM_KMEM_PAGE].is_recorded)
		return ksym_error_new(
			"has no kmem:kmalloc, kmem:kmem_cache_alloc or kmem:mm_page_alloc event; 'ksym kmem record' records allocations");
	return NULL;
}

static struct ksym_error *take_events(void *context)
{
	struct collector *collector = context;
	struct ksym_error *err = check_events(collector);

	return err ? ksym_error_wrap(err, "%s", ksym_replay_path(collector->replay)) : NULL;
}

static void drop_empty_rows(struct ksym_kmem_table *table)
{
	size_t kept = 0;

	ksym_vec_for_each(row, &table->rows) {
		if ((*row)->hits)
			table->rows.at[kept++] = *row;
	}
	table->rows.len = kept;
}

struct ksym_error *ksym_kmem_collect(struct ksym_replay *replay,
				     const struct ksym_kmem_options *options, struct ksym_kmem *out)
{
	struct collector collector = { replay, options, .kmem = out };
	struct ksym_visitor visitor = {
		.order = KSYM_ORDER_SERIAL,
		.filter.time = options->time,
		.max_depth = DEEPEST_CALL_SITE,
		.context = &collector,
		.sample = take_sample,
		.between = take_events,
		.progress = options->progress,
	};
	struct ksym_error *err = take_events(&collector);

	if (!err)
		err = ksym_replay_run(replay, &visitor);
	ksym_kmem_decoder_free(&collector.decoder);
	for (size_t allocator = 0; allocator < KSYM_KMEM_ALLOCATORS; allocator++) {
		for (size_t view = 0; view < KSYM_KMEM_VIEWS; view++)
			drop_empty_rows(&out->stats[allocator].tables[view]);
	}
	return err;
}

void ksym_kmem_free(struct ksym_kmem *kmem)
{
	for (size_t allocator = 0; allocator < KSYM_KMEM_ALLOCATORS; allocator++) {
		struct ksym_kmem_stats *stats = &kmem->stats[allocator];

		for (size_t view = 0; view < KSYM_KMEM_VIEWS; view++) {
			ksym_vec_free(&stats->tables[view].rows);
			ksym_index_free(&stats->tables[view].index);
		}
		ksym_map_free(&stats->objects);
	}
	ksym_map_free(&kmem->gfps);
	ksym_arena_free(&kmem->arena);
}
