// SPDX-License-Identifier: MIT
/* Pairs allocations with their frees, and judges whether what remains was leaked. */
#include "analysis/kmem.h"

#include "perfdata/coverage.h"

#include <inttypes.h>

#include "perfdata/off_cpu.h"

/* kfree_rcu() may hold an object for 5 s, and then for a grace period. */
#define RCU_DELAY (6 * KSYM_NSEC_PER_SEC)

enum rank {
	RANK_PROBABLY_FREE,
	RANK_UNDECIDED,
	RANK_PROBABLY_LIVE,
};

/* What became of one caller's objects. */
struct ksym_kmem_site {
	/* If an event's call site is enough to tell: the stack of each object. Else NULL. */
	const struct ksym_stack *stack;
	/* With that, unless rows go by address: the row of its freed objects. */
	struct ksym_cached_row *freed;
	uint64_t seen_frees;
	uint64_t unseen_frees; /* or in a way that usually has no event */
	uint64_t live, oldest; /* at the end: the number of its objects, and the first's time */
};

/* An allocation. It becomes a row once it is freed, or at the end. */
struct ksym_kmem_object {
	struct ksym_kmem_event event;
	const struct ksym_stack *stack; /* NULL if the filters do not want it */
	struct ksym_kmem_site *site;
	struct ksym_kmem_object *next_unused;
};

static struct ksym_error *add_to_flame_graph(struct ksym_analysis_run *run,
					     const struct ksym_kmem_object *object,
					     union ksym_cell *cells)
{
	const struct ksym_kmem *kmem = run->state;
	struct ksym_stack stack = *object->stack;

	if (cells[KSYM_KMEM_DOUBT].number)
		stack.comm = "[may be free]";
	if (object->event.allocator == KSYM_KMEM_VMALLOC && kmem->stats[KSYM_KMEM_SLAB].event)
		stack.event = kmem->stats[KSYM_KMEM_SLAB].event->index;
	return ksym_stack_counter_add_stack(
		run->counter, &stack, (struct ksym_count){ 1, object->event.allocated }, cells);
}

/* Adds an object to the aggregates of a row, which are zero if it `is_first`. */
static inline void add_to_cells(union ksym_cell *cells, bool is_first,
				const struct ksym_kmem_event *event, bool is_pingpong,
				enum ksym_kmem_doubt doubt, enum rank rank)
{
	cells[KSYM_KMEM_REQUESTED].number += event->requested;
	cells[KSYM_KMEM_MEAN_BYTES].number += event->allocated;
	cells[KSYM_KMEM_PINGPONGS].number += is_pingpong;
	cells[KSYM_KMEM_LAST].number = KSYM_MAX(cells[KSYM_KMEM_LAST].number, event->time);
	if (is_first || event->time < cells[KSYM_KMEM_FIRST].number)
		cells[KSYM_KMEM_FIRST].number = event->time;
	if (is_first || doubt)
		cells[KSYM_KMEM_CERTAIN].number = !doubt;
	if (is_first || rank < cells[KSYM_KMEM_RANK].number)
		cells[KSYM_KMEM_RANK].number = rank;
}

static inline void add_to_row(struct ksym_cached_row *row, const struct ksym_kmem_event *event,
			      bool is_pingpong, enum ksym_kmem_doubt doubt, enum rank rank)
{
	add_to_cells(row->cells, !row->count.samples, event, is_pingpong, doubt, rank);
	ksym_count_add(&row->count, (struct ksym_count){ 1, event->allocated });
}

static KSYM_NOINLINE struct ksym_error *add_row(struct ksym_analysis_run *run,
						const struct ksym_kmem_object *object,
						bool is_pingpong, enum ksym_kmem_doubt doubt,
						enum rank rank)
{
	const struct ksym_kmem_event *event = &object->event;
	struct ksym_kmem *kmem = run->state;
	struct ksym_kmem_stats *stats = &kmem->stats[event->allocator];
	struct ksym_cached_row *row;
	union ksym_cell cells[KSYM_KMEM_CELLS] = {
		[KSYM_KMEM_POINTER] = { event->address },
		[KSYM_KMEM_PFN] = { event->address },
		[KSYM_KMEM_ORDER] = { event->order },
		[KSYM_KMEM_MIGRATE_TYPE] = { event->migrate_type },
		[KSYM_KMEM_GFP] = { event->gfp ? event->gfp->flags : 0 },
		[KSYM_KMEM_GFP_NAMES] = { .text = event->gfp ? event->gfp->text : NULL },
		[KSYM_KMEM_DOUBT] = { doubt },
	};

	kmem->without_caller += event->lacks_caller;
	if (event->allocator == KSYM_KMEM_PAGE)
		stats->by_order[event->order][event->migrate_type]++;
	if (unlikely(kmem->for_flame_graph)) {
		add_to_cells(cells, true, event, is_pingpong, doubt, rank);
		return add_to_flame_graph(run, object, cells);
	}
	KSYM_TRY(ksym_row_cache_find(&stats->cache, run, object->stack, cells, &row));
	add_to_row(row, event, is_pingpong, doubt, rank);
	return NULL;
}

static inline struct ksym_error *add_freed_row(struct ksym_analysis_run *run,
					       const struct ksym_kmem_object *object,
					       bool is_pingpong)
{
	struct ksym_cached_row *row = object->site->freed;

	if (!object->stack || ((struct ksym_kmem *)run->state)->live)
		return NULL;
	if (!row)
		return add_row(run, object, is_pingpong, KSYM_KMEM_NO_DOUBT, RANK_PROBABLY_LIVE);
	add_to_row(row, &object->event, is_pingpong, KSYM_KMEM_NO_DOUBT, RANK_PROBABLY_LIVE);
	return NULL;
}

/* Recent kernels trace a kmalloc() of whole pages twice: in the allocator, then for its caller. */
static bool restates(const struct ksym_kmem *kmem, const struct ksym_kmem_event *event,
		     const struct ksym_kmem_object *object)
{
	const struct ksym_kmem_event *first = &object->event;

	return event->allocator == KSYM_KMEM_SLAB && !first->is_restated &&
	       event->requested > 2 * kmem->decoder.page_size &&
	       first->requested == event->requested && first->tid == event->tid &&
	       first->call_site != event->call_site &&
	       (first->site_is_wrapper || !first->site_has_name);
}

static void take_back(struct ksym_kmem_stats *stats, const struct ksym_kmem_event *event)
{
	stats->allocations.samples--;
	stats->allocations.period -= event->allocated;
	stats->requested -= event->requested;
	stats->cross_node -= event->is_cross_node;
}

/* Puts a new object at its address, and settles the one that was there. */
static inline struct ksym_error *place_object(struct ksym_analysis_run *run,
					      struct ksym_kmem_object *object)
{
	struct ksym_kmem_event *event = &object->event;
	struct ksym_kmem *kmem = run->state;
	struct ksym_kmem_stats *stats = &kmem->stats[event->allocator];
	struct ksym_kmem_object *old = ksym_map_get_or_put(&stats->objects, event->address, object);

	KSYM_TRY_ALLOC(old);
	event->is_restated = old != object && restates(kmem, event, old);
	if (old == object) {
		kmem->unused = object->next_unused;
		return NULL;
	}
	if (!event->is_restated) {
		/* The address is in use again, so it was freed without a recorded event. */
		old->site->unseen_frees +=
			!ksym_gaps_overlap(&run->gaps, KSYM_ANY_CPU, old->event.time, event->time);
		KSYM_TRY(add_freed_row(run, old, false));
	} else if (old->stack) {
		take_back(stats, &old->event);
	}
	*old = *object;
	return NULL;
}

/* A table by stack keeps to the kernel's frames, since one leak has many callers in user code. */
static void shorten_chain(const struct ksym_analysis_run *run, enum ksym_kmem_allocator allocator,
			  struct ksym_sample *sample)
{
	const struct ksym_kmem *kmem = run->state;

	if (kmem->max_stack)
		sample->depth = KSYM_MIN(sample->depth, kmem->max_stack);
	if (!run->requests[allocator * KSYM_KMEM_TABLE_KINDS + KSYM_KMEM_BY_STACK].wanted)
		return;
	while (sample->depth && sample->frames[sample->depth - 1]->mode != KSYM_MODE_KERNEL)
		sample->depth--;
}

/* Finds what the filters and the counter need of a sample, then asks the filters. */
static struct ksym_error *select_sample(struct ksym_analysis_run *run, struct ksym_worker *worker,
					struct ksym_sample *sample, bool *wanted)
{
	if (!sample->comm && (!run->counts_by_leaf || run->matcher.comms.index.count))
		KSYM_TRY(ksym_worker_comm(worker, sample->fields.tid, &sample->comm));
	if (!sample->leaf)
		KSYM_TRY(ksym_worker_locate(worker, sample, ksym_mode_of(sample->fields.misc),
					    sample->fields.ip, false, &sample->leaf));
	return ksym_analysis_wants(run, sample, wanted);
}

/* Whom an allocation is charged to. */
struct charge {
	struct ksym_kmem_site *site;	/* NULL if it took no memory */
	const struct ksym_stack *stack; /* NULL unless the filters want it, and it succeeded */
	bool is_wanted;
};

static KSYM_NOINLINE struct ksym_error *
find_charge(struct ksym_analysis_run *run, struct ksym_worker *worker,
	    const struct ksym_sample *recorded, struct ksym_frame *call_site,
	    struct ksym_kmem_event *event, struct charge *out)
{
	struct ksym_kmem *kmem = run->state;
	struct ksym_kmem_stats *stats = &kmem->stats[event->allocator];
	const uint64_t by_address = 1 << KSYM_KMEM_POINTER | 1 << KSYM_KMEM_PFN;
	struct ksym_sample sample = *recorded;
	struct ksym_kmem_site **site;

	*out = (struct charge){ 0 };
	KSYM_TRY(ksym_kmem_find_caller(&kmem->decoder, run, worker, call_site, &sample, event));
	if (event->is_mapping)
		return NULL;
	sample.fields.event = stats->event;
	KSYM_TRY(select_sample(run, worker, &sample, &out->is_wanted));
	if (event->failed)
		return NULL;

	while (stats->sites.len <= sample.leaf->id)
		KSYM_TRY_ALLOC(ksym_vec_push(&stats->sites, NULL));
	site = &stats->sites.at[sample.leaf->id];
	KSYM_TRY_ALLOC(out->site = *site = *site ?: ksym_arena_alloc(&run->arena, sizeof(**site)));
	if (!out->is_wanted)
		return NULL;
	shorten_chain(run, event->allocator, &sample);
	KSYM_TRY(ksym_row_cache_save(&stats->cache, run, worker, &sample, &out->stack));
	if (!call_site || event->site_is_wrapper || !run->counts_by_leaf || run->is_filtered)
		return NULL;
	out->site->stack = out->stack;
	if (!kmem->for_flame_graph && !(run->counted_view->key_cells & by_address))
		KSYM_TRY_ALLOC(out->site->freed =
				       ksym_arena_alloc(&run->arena, sizeof(*out->site->freed)));
	return NULL;
}

/* The event is decoded straight into the first unused object. */
static KSYM_NOINLINE struct ksym_error *take_allocation(struct ksym_analysis_run *run,
							struct ksym_worker *worker,
							const struct ksym_sample *sample,
							const struct ksym_kmem_format *format)
{
	struct ksym_kmem *kmem = run->state;
	struct ksym_kmem_stats *stats = &kmem->stats[format->allocator];
	struct ksym_frame *call_site = NULL;
	struct ksym_kmem_object *object;
	struct ksym_kmem_event *event;
	struct charge charge = { 0 };

	if (unlikely(!kmem->unused))
		KSYM_TRY_ALLOC(kmem->unused = ksym_arena_alloc(&run->arena, sizeof(*object)));
	object = kmem->unused;
	event = &object->event;
	KSYM_TRY(ksym_kmem_decode(&kmem->decoder, format, &sample->fields, event));
	/* Only the slab's events have a call site. */
	if (event->allocator == KSYM_KMEM_SLAB) {
		KSYM_TRY(ksym_worker_locate(worker, sample, KSYM_MODE_KERNEL, event->call_site,
					    true, &call_site));
		event->site_has_name = call_site->answer.symbol;
		charge.site =
			call_site->id < stats->sites.len ? stats->sites.at[call_site->id] : NULL;
	}
	if (charge.site && charge.site->stack)
		charge = (struct charge){ charge.site, charge.site->stack, true };
	else
		KSYM_TRY(find_charge(run, worker, sample, call_site, event, &charge));
	if (charge.is_wanted)
		ksym_count_add(event->failed ? &stats->failures : &stats->allocations,
			       (struct ksym_count){ 1, event->allocated });
	if (event->failed || !charge.site)
		return NULL;

	object->site = charge.site;
	object->stack = charge.stack;
	if (charge.is_wanted) {
		stats->requested += event->requested;
		stats->cross_node += event->is_cross_node;
	}
	return place_object(run, object);
}

static KSYM_NOINLINE struct ksym_error *filter_free(struct ksym_analysis_run *run,
						    struct ksym_worker *worker,
						    const struct ksym_sample *sample, bool *wanted)
{
	struct ksym_sample copy = *sample;

	return select_sample(run, worker, &copy, wanted);
}

/* `unseen` is how many objects like this one were freed with it, but have no event. */
static KSYM_ALWAYS_INLINE struct ksym_error *
take_free(struct ksym_analysis_run *run, struct ksym_worker *worker,
	  const struct ksym_sample *sample, const struct ksym_kmem_event *event, uint64_t unseen)
{
	struct ksym_kmem *kmem = run->state;
	struct ksym_kmem_stats *stats = &kmem->stats[event->allocator];
	struct ksym_kmem_object *object = ksym_map_remove(&stats->objects, event->address);
	struct ksym_count freed = { 1, event->allocated };

	if (!object) {
		bool wanted = true;

		if (run->is_filtered || !run->any_wanted)
			KSYM_TRY(filter_free(run, worker, sample, &wanted));
		if (wanted) {
			ksym_count_add(&stats->frees, freed);
			ksym_count_add(&stats->unmatched_frees, freed);
		}
		return NULL;
	}
	/* Only a page's free says how large it was. */
	if (event->allocator != KSYM_KMEM_PAGE)
		freed.period = object->event.allocated;
	if (object->stack)
		ksym_count_add(&stats->frees, freed);
	object->site->seen_frees++;
	object->site->unseen_frees += unseen;
	KSYM_TRY(add_freed_row(run, object,
			       event->allocator != KSYM_KMEM_PAGE &&
				       object->event.cpu != event->cpu));
	object->next_unused = kmem->unused;
	kmem->unused = object;
	return NULL;
}

static KSYM_NOINLINE struct ksym_error *take_frees(struct ksym_analysis_run *run,
						   struct ksym_worker *worker,
						   const struct ksym_sample *sample,
						   const struct ksym_kmem_format *format)
{
	struct ksym_kmem *kmem = run->state;
	struct ksym_bytes raw = sample->fields.raw;
	struct ksym_kmem_event event;
	bool is_partial = false;

	KSYM_TRY(ksym_kmem_decode(&kmem->decoder, format, &sample->fields, &event));
	if (format->count) {
		is_partial = ksym_trace_number(format->count, raw) > KSYM_KMEM_BULK_OBJECTS;
		for (uint32_t i = 0; ksym_kmem_bulk_address(format, raw, i, &event.address); i++)
			KSYM_TRY(take_free(run, worker, sample, &event, is_partial));
		return NULL;
	}
	if (kmem->live && format->call_site && !kmem->decoder.has_probes)
		KSYM_TRY(ksym_kmem_is_freed_by_rcu(worker, sample, &event, &is_partial));
	/* kvfree_rcu() also takes what vmalloc() gave. */
	if (format->rcu_head &&
	    ksym_map_get(&kmem->stats[KSYM_KMEM_VMALLOC].objects, event.address))
		event.allocator = KSYM_KMEM_VMALLOC;
	return take_free(run, worker, sample, &event, is_partial);
}

/* Frees count from the start of the first range of --time to the end of the last. */
static bool is_in_span(struct ksym_analysis_run *run, uint64_t time)
{
	struct ksym_kmem *kmem = run->state;
	bool has_begun = false, has_ended = true;

	ksym_vec_for_each(range, &run->matcher.times) {
		has_begun |= time >= range->first;
		has_ended &= time > range->last;
	}
	if (has_ended && !kmem->after_span)
		kmem->after_span = time;
	return has_begun && !has_ended;
}

static struct ksym_error *take_sample(struct ksym_analysis_run *run, struct ksym_worker *worker,
				      const struct ksym_sample *sample)
{
	struct ksym_kmem *kmem = run->state;
	const struct ksym_kmem_format *format =
		&kmem->decoder.formats.at[sample->fields.event->index];

	if (!format->tracepoint || !kmem->stats[format->allocator].event ||
	    (unlikely(run->matcher.times.len) && !is_in_span(run, sample->fields.time)))
		return NULL;
	kmem->span.last = sample->fields.time;
	if (unlikely(!kmem->span.first))
		kmem->span.first = sample->fields.time;
	return (format->is_free ? take_frees : take_allocation)(run, worker, sample, format);
}

static struct ksym_error *take_sideband(struct ksym_analysis_run *run,
					const struct ksym_perf_sideband *record)
{
	struct ksym_kmem *kmem = run->state;

	if (record->type == PERF_RECORD_LOST)
		kmem->lost = ksym_add_saturated(kmem->lost, record->lost.count);
	return NULL;
}

/* `lost_at_end`: records are missing that no LOST record places, as when a ring stayed full. */
static enum ksym_kmem_doubt doubt_of(const struct ksym_analysis_run *run,
				     const struct ksym_kmem_object *object, bool lost_at_end)
{
	const struct ksym_kmem *kmem = run->state;
	const struct ksym_kmem_stats *stats = &kmem->stats[object->event.allocator];
	const struct ksym_kmem_site *site = object->site;

	if (!kmem->live)
		return KSYM_KMEM_NO_DOUBT;
	/* A few unseen frees are an exception. More are how this code frees its objects. */
	if (site->unseen_frees > site->seen_frees / 10)
		return KSYM_KMEM_UNRECORDED_FREES;
	if (lost_at_end || ksym_gaps_overlap(&run->gaps, KSYM_ANY_CPU, object->event.time,
					     kmem->after_span ?: UINT64_MAX))
		return KSYM_KMEM_LOST_RECORDS;
	if (!stats->has_frees || stats->lacks_frees)
		return KSYM_KMEM_PARTIAL_RECORDING;
	/* Without the probes, only a caller's recorded frees show that its frees have events. */
	if (object->event.allocator == KSYM_KMEM_SLAB && !kmem->decoder.has_probes &&
	    (site->seen_frees < site->live || site->unseen_frees))
		return KSYM_KMEM_NO_PROBES;
	return KSYM_KMEM_NO_DOUBT;
}

static enum rank rank_of(const struct ksym_kmem *kmem, const struct ksym_kmem_site *site,
			 enum ksym_kmem_doubt doubt)
{
	if (doubt == KSYM_KMEM_UNRECORDED_FREES)
		return RANK_PROBABLY_FREE;
	if (doubt == KSYM_KMEM_LOST_RECORDS)
		return RANK_UNDECIDED;
	/* kfree_rcu() may still hold them. In a short recording, that goes for every leak too. */
	if (doubt == KSYM_KMEM_NO_PROBES && kmem->span.last - site->oldest < RCU_DELAY &&
	    kmem->span.last - kmem->span.first >= RCU_DELAY)
		return RANK_UNDECIDED;
	return RANK_PROBABLY_LIVE;
}

static struct ksym_error *add_live_objects(struct ksym_analysis_run *run,
					   const struct ksym_map *objects)
{
	const struct ksym_kmem *kmem = run->state;
	struct ksym_totals totals = ksym_replay_totals(run->replay);
	const struct ksym_kmem_object *object;

	ksym_map_for_each(object, &objects->index) {
		struct ksym_kmem_site *site = object->site;

		if (!site->live++ || object->event.time < site->oldest)
			site->oldest = object->event.time;
	}
	ksym_map_for_each(object, &objects->index) {
		enum ksym_kmem_doubt doubt =
			doubt_of(run, object, totals.lost_samples > kmem->lost || totals.malformed);

		if (object->stack)
			KSYM_TRY(add_row(run, object, false, doubt,
					 rank_of(kmem, object->site, doubt)));
	}
	return NULL;
}

static struct ksym_error *add_freed_rows(struct ksym_analysis_run *run,
					 const struct ksym_kmem_stats *stats)
{
	ksym_vec_for_each(site, &stats->sites) {
		const struct ksym_cached_row *row = *site ? (*site)->freed : NULL;

		if (row && row->count.samples)
			KSYM_TRY(ksym_stack_counter_add_stack(run->counter, (*site)->stack,
							      row->count, row->cells));
	}
	return NULL;
}

static struct ksym_error *finish(struct ksym_analysis_run *run)
{
	struct ksym_log *log = ksym_replay_symbol_opts(run->replay)->log;
	const char *path = ksym_replay_path(run->replay);
	struct ksym_kmem *kmem = run->state;
	bool shows_stacks = kmem->for_flame_graph, shows_callers = false, has_chains = false;

	for (size_t i = 0; i < KSYM_KMEM_ALLOCATORS; i++) {
		const struct ksym_table_request *requests =
			&run->requests[i * KSYM_KMEM_TABLE_KINDS];

		KSYM_TRY(add_live_objects(run, &kmem->stats[i].objects));
		KSYM_TRY(add_freed_rows(run, &kmem->stats[i]));
		KSYM_TRY(ksym_row_cache_flush(&kmem->stats[i].cache, run));
		shows_stacks |= requests[KSYM_KMEM_BY_STACK].wanted;
		shows_callers |= requests[KSYM_KMEM_BY_CALLER].wanted;
		has_chains |= kmem->stats[i].event && ksym_event_has_chains(kmem->stats[i].event);
	}
	if (kmem->live && kmem->stats[KSYM_KMEM_SLAB].event && !kmem->decoder.has_probes)
		ksym_warn(
			log,
			"%s has no events for kfree_rcu() and bulk frees, which 'ksym kmem record' gets from kprobes; "
			"such a free shows only once the address is allocated again",
			path);
	if (shows_stacks && !has_chains)
		ksym_warn(
			log,
			"%s has no call chains, so each stack is only a call site; 'ksym kmem record' records them",
			path);
	else if (kmem->without_caller && (shows_stacks || shows_callers))
		ksym_warn(
			log,
			"%s: %" PRIu64
			" of the allocations are charged to the allocator or a wrapper, as no call "
			"chain shows their caller; 'ksym kmem record' records chains",
			path, kmem->without_caller);
	return NULL;
}

/* An allocator's rows count for the first of its allocation events. */
static struct ksym_error *find_events(struct ksym_analysis_run *run)
{
	static const char *const missing[] = {
		"kmem:kmalloc or kmem:kmem_cache_alloc event; 'ksym kmem --slab record' records them",
		"kmem:mm_page_alloc event; 'ksym kmem --page record' records it",
		"vmalloc:alloc_vmap_area event; 'ksym kmem --vmalloc record' records it",
		"kmem:kmalloc, kmem:kmem_cache_alloc or kmem:mm_page_alloc event; 'ksym kmem record' records allocations",
	};
	const struct ksym_perf_header *header = ksym_replay_header(run->replay);
	struct ksym_kmem *kmem = run->state;
	struct ksym_kmem_stats *stats = kmem->stats;
	bool wants_all = !memchr(kmem->allocators, true, sizeof(kmem->allocators)), has_any = false;
	size_t i;

	KSYM_TRY(ksym_kmem_decoder_update(&kmem->decoder, run->replay));
	for (size_t index = 0; index < kmem->decoder.formats.len; index++) {
		const struct ksym_kmem_format *format = &kmem->decoder.formats.at[index];
		const struct ksym_perf_event *event = header->events.at[index];

		i = format->allocator;
		if (!format->tracepoint)
			continue;
		if (format->is_free) {
			stats[i].has_frees = true;
			stats[i].lacks_frees |=
				format->is_partial || ksym_event_misses_cpus(header, event);
		} else if (!stats[i].event && (wants_all || kmem->allocators[i])) {
			stats[i].event = event;
		}
	}
	for (i = 0; i < KSYM_MAX_ANALYSIS_TABLES; i++)
		run->requests[i].event = stats[i / KSYM_KMEM_TABLE_KINDS].event;

	for (i = 0; i < KSYM_KMEM_ALLOCATORS && (stats[i].event || !kmem->allocators[i]); i++)
		has_any |= stats[i].event != NULL;
	if (i == KSYM_KMEM_ALLOCATORS && has_any)
		return NULL;
	return ksym_error_new("%s: has no %s", ksym_replay_path(run->replay), missing[i]);
}

#define LAST_COLUMNS "first,last,certain,doubt,rank"
#define SLAB_COLUMNS "mean_bytes,requested,pingpong,frag," LAST_COLUMNS
#define PAGE_COLUMNS "callsite,order,migtype,gfp,gfp_flags," LAST_COLUMNS
#define VMALLOC_COLUMNS "mean_bytes,pingpong," LAST_COLUMNS

const struct ksym_analysis ksym_kmem_analysis = {
	.event_sets = {
		/* The patterns also match the _node events that kernels had before 6.1. */
		[KSYM_KMEM_SLAB] = { "kmem:kmalloc*,kmem:kmem_cache_alloc*,kmem:kfree,kmem:kmem_cache_free",
		  true, ksym_kmem_slab_probes, .without_chains = "*free*" },
		[KSYM_KMEM_PAGE] = { "kmem:mm_page_alloc,kmem:mm_page_free", true,
		  .without_chains = "*free*" },
		[KSYM_KMEM_VMALLOC] = { "vmalloc:alloc_vmap_area,vmalloc:free_vmap_area_noflush", true,
		  ksym_kmem_vmalloc_probes, .probes_replace_events = true, .is_default = true,
		  .without_chains = "*free*" },
	},
	.starts_in_reverse = true,
	.columns = ksym_kmem_columns,
	.aggregates = "bytes,hit",
	.lead = "rank",
	.ties = "ptr,page,callsite,first",
	.tables = {
		{ "slab-caller", "callsite," SLAB_COLUMNS, "frag,hit,bytes", "ptr" },
		{ "slab-alloc", "ptr," SLAB_COLUMNS, "frag,hit,bytes", "callsite" },
		{ "slab-stack", "callsite," SLAB_COLUMNS ",stack", "bytes,hit", "ptr" },
		{ "page-caller", PAGE_COLUMNS, "bytes,hit", "page" },
		{ "page-alloc", "page," PAGE_COLUMNS, "bytes,hit" },
		{ "page-stack", PAGE_COLUMNS ",stack", "bytes,hit", "page" },
		{ "vmalloc-caller", "callsite," VMALLOC_COLUMNS, "bytes,hit", "ptr" },
		{ "vmalloc-alloc", "ptr," VMALLOC_COLUMNS, "bytes,hit", "callsite" },
		{ "vmalloc-stack", "callsite," VMALLOC_COLUMNS ",stack", "bytes,hit", "ptr" },
	},
	.order = KSYM_ORDER_SERIAL,
	.max_depth = KSYM_KMEM_ALLOCATOR_FRAMES,
	.finds_chains = true,
	.is_lazy = true,
	.pairs_events = true,
	.prepare = find_events,
	.sample = take_sample,
	.sideband = take_sideband,
	.finish = finish,
};

void ksym_kmem_free(struct ksym_kmem *kmem)
{
	for (size_t i = 0; i < KSYM_KMEM_ALLOCATORS; i++) {
		ksym_map_free(&kmem->stats[i].objects);
		ksym_vec_free(&kmem->stats[i].sites);
		ksym_row_cache_free(&kmem->stats[i].cache);
	}
	ksym_kmem_decoder_free(&kmem->decoder);
}
