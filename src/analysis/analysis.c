// SPDX-License-Identifier: MIT
#include "analysis/analysis.h"

#include "analysis/absences.h"
#include "perfdata/coverage.h"

#define for_each_name(name, list)             \
	for (const char *name = (list); name; \
	     name = strchr(name, ',') ? strchr(name, ',') + 1 : NULL)

static bool list_has(const char *list, const char *name)
{
	size_t len = strcspn(name, ",");

	for_each_name(each, list) {
		if (strcspn(each, ",") == len && strncmp(each, name, len) == 0)
			return true;
	}
	return false;
}

struct ksym_error *ksym_analysis_check_order(const struct ksym_analysis_run *run, const char *keys)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf known = { 0 };

	ksym_buf_puts(&known, run->analysis->aggregates);
	for (size_t i = 0; i < KSYM_MAX_ANALYSIS_TABLES; i++) {
		for_each_name(name, run->analysis->tables[i].columns) {
			if ((!run->replay || run->requests[i].event) &&
			    !list_has(ksym_buf_string(&known), name))
				ksym_buf_printf(&known, ",%.*s", (int)strcspn(name, ","), name);
		}
	}
	KSYM_TRY_ALLOC(!known.failed);
	for_each_name(key, keys) {
		if (!list_has(ksym_buf_string(&known), key))
			return ksym_error_new("'%.*s' is no sort key of these tables; they have %s",
					      (int)strcspn(key, ","), key, ksym_buf_string(&known));
	}
	return NULL;
}

/* `shared` is the view that the samples are counted by. Each table adds its keys to that. */
static struct ksym_error *add_table(struct ksym_analysis_run *run, size_t index,
				    struct ksym_view *shared)
{
	const struct ksym_table_spec *spec = &run->analysis->tables[index];
	const struct ksym_table_request *request = &run->requests[index];
	struct ksym_table table = { &run->views[index], .max_rows = request->max_rows };

	KSYM_TRY(ksym_analysis_check_order(run, request->order));
	if (!request->wanted || !request->event)
		return NULL;
	shared->name = spec->name;
	shared->flags.default_sort = spec->columns;
	shared->flags.order = spec->default_order;
	for_each_name(key, request->order) {
		if (list_has(spec->columns, key) || list_has(spec->tie_keys, key) ||
		    list_has(run->analysis->aggregates, key))
			shared->flags.order = request->order;
	}
	KSYM_TRY(ksym_view_set_fields(shared));
	run->views[index] = *shared;
	table.events = (struct ksym_event_range){ request->event->index, 1 };
	KSYM_TRY_ALLOC(ksym_vec_push(&run->tables, table));
	return NULL;
}

static struct ksym_error *read_format(const struct ksym_analysis_run *run,
				      const struct ksym_perf_event *event,
				      struct ksym_analysis_format *out)
{
	const struct ksym_analysis_tracepoint *spec = run->analysis->tracepoints;
	struct ksym_tracepoint *tracepoint;

	if (!spec)
		return NULL;
	KSYM_TRY(ksym_tracepoints_get(ksym_replay_tracepoints(run->replay), event, &tracepoint));
	if (!tracepoint || !(event->attr.sample_type & PERF_SAMPLE_RAW))
		return NULL;
	while (spec->name && !(ksym_streq(spec->name, ksym_tracepoint_name(tracepoint)) &&
			       ksym_streq(spec->system, ksym_tracepoint_system(tracepoint))))
		spec++;
	if (!spec->name)
		return NULL;
	out->kind = (unsigned int)(spec - run->analysis->tracepoints);
	out->tracepoint = tracepoint;
	out->take = spec->take;
	for (size_t i = 0; i < KSYM_MAX_ANALYSIS_FIELDS && spec->fields[i]; i++) {
		out->fields[i] = ksym_tracepoint_field_named(tracepoint, spec->fields[i]);
		if (!out->fields[i])
			return ksym_error_new("%s: %s:%s has no field '%s'",
					      ksym_replay_path(run->replay), spec->system,
					      spec->name, spec->fields[i]);
	}
	return NULL;
}

const struct ksym_perf_event *ksym_analysis_event(const struct ksym_analysis_run *run,
						  unsigned int kind)
{
	for (size_t i = 0; i < run->formats.len; i++) {
		if (run->formats.at[i].tracepoint && run->formats.at[i].kind == kind)
			return ksym_replay_header(run->replay)->events.at[i];
	}
	return NULL;
}

static struct ksym_error *check_paired_events(struct ksym_analysis_run *run)
{
	const struct ksym_perf_header *header = ksym_replay_header(run->replay);

	run->partial_event = NULL;
	for (size_t i = 0; i < run->formats.len; i++) {
		const struct ksym_perf_event *event = header->events.at[i];

		if (!run->formats.at[i].tracepoint)
			continue;
		KSYM_TRY(ksym_event_check_unsampled(event, ksym_replay_path(run->replay)));
		if (ksym_event_misses_cpus(header, event))
			run->partial_event = event;
	}
	return NULL;
}

static void warn_of_missing_cpus(const struct ksym_analysis_run *run)
{
	if (run->partial_event && !ksym_has_all_switch_records(ksym_replay_header(run->replay)))
		ksym_warn(ksym_replay_symbol_opts(run->replay)->log,
			  "%s lacks some CPUs, and does not say when threads ran on them, so times "
			  "are right only for threads that stayed away from those; record with "
			  "--switch-events, or without -C",
			  ksym_replay_path(run->replay));
}

static bool notes_gaps(const struct ksym_analysis_run *run)
{
	return run->analysis->pairs_events && !run->gaps.is_complete;
}

static struct ksym_error *prepare(void *context)
{
	struct ksym_analysis_run *run = context;
	const struct ksym_perf_header *header = ksym_replay_header(run->replay);

	while (run->formats.len < header->events.len) {
		struct ksym_analysis_format format = { 0 };

		KSYM_TRY(read_format(run, header->events.at[run->formats.len], &format));
		KSYM_TRY_ALLOC(ksym_vec_push(&run->formats, format));
	}
	if (run->analysis->pairs_by_thread)
		KSYM_TRY(check_paired_events(run));
	run->tracks_gaps_or_absences = notes_gaps(run) || run->partial_event;
	return run->analysis->prepare(run);
}

static inline struct ksym_error *dispatch(struct ksym_analysis_run *run, struct ksym_worker *worker,
					  const struct ksym_sample *sample)
{
	const struct ksym_analysis_format *format = ksym_analysis_format(run, sample);

	if (format->take)
		return format->take(run, worker, sample, format);
	return run->analysis->sample ? run->analysis->sample(run, worker, sample) : NULL;
}

static KSYM_NOINLINE struct ksym_error *note_sample(struct ksym_analysis_run *run,
						    struct ksym_worker *worker,
						    const struct ksym_sample *sample)
{
	if (notes_gaps(run))
		KSYM_TRY(ksym_gaps_note_sample(&run->gaps, sample));
	if (run->partial_event)
		KSYM_TRY(ksym_absences_note_sample(run, &sample->fields));
	return dispatch(run, worker, sample);
}

static struct ksym_error *take_sample(void *context, struct ksym_worker *worker,
				      const struct ksym_sample *sample)
{
	struct ksym_analysis_run *run = context;

	return unlikely(run->tracks_gaps_or_absences) ? note_sample(run, worker, sample)
						      : dispatch(run, worker, sample);
}

static KSYM_NOINLINE struct ksym_error *note_sideband(struct ksym_analysis_run *run,
						      const struct ksym_perf_sideband *record)
{
	if (notes_gaps(run))
		KSYM_TRY(ksym_gaps_note_sideband(&run->gaps, record));
	if (run->partial_event)
		KSYM_TRY(ksym_absences_note_sideband(run, record));
	return run->analysis->sideband ? run->analysis->sideband(run, record) : NULL;
}

static struct ksym_error *take_sideband(void *context, struct ksym_worker *worker KSYM_UNUSED,
					const struct ksym_perf_sideband *record,
					const char *comm KSYM_UNUSED)
{
	struct ksym_analysis_run *run = context;

	if (run->tracks_gaps_or_absences || !run->analysis->sideband)
		return note_sideband(run, record);
	return run->analysis->sideband(run, record);
}

static struct ksym_error *add_tables(struct ksym_analysis_run *run, struct ksym_view *shared)
{
	const struct ksym_analysis *analysis = run->analysis;

	*shared = (struct ksym_view){
		.own_columns = analysis->columns,
		.flags = { .aggregates = (run->browsable ? analysis->browser_aggregates : NULL)
						 ?: analysis->aggregates,
			   .lead = analysis->lead,
			   .ties = analysis->ties },
		.graph.style = run->browsable ? KSYM_GRAPH_ABSOLUTE : KSYM_GRAPH_NONE,
		.details = run->details | (run->browsable ? KSYM_BY_THREAD : 0),
	};
	ksym_view_fit_recording(shared, ksym_replay_header(run->replay));
	KSYM_TRY(ksym_view_set_fields(shared));
	for (size_t i = 0; i < KSYM_MAX_ANALYSIS_TABLES; i++)
		KSYM_TRY(add_table(run, i, shared));
	return NULL;
}

struct ksym_error *ksym_analysis_collect(struct ksym_analysis_run *run, struct ksym_replay *replay,
					 struct ksym_profile_opts opts)
{
	const struct ksym_analysis *analysis = run->analysis;
	KSYM_AUTO(ksym_stack_counter_freep) struct ksym_stack_counter *counter = NULL;
	struct ksym_view shared;
	struct ksym_visitor visitor = {
		.order = analysis->order,
		.filter.time = analysis->pairs_events ? NULL : opts.filter.time,
		.context = run,
		.sample = take_sample,
		.emit = run->emit,
		.between = prepare,
		.progress = opts.progress,
	};

	run->replay = replay;
	run->asks_for_code = opts.filter.dsos || opts.filter.symbols;
	KSYM_TRY(prepare(run));
	if (!opts.view) {
		KSYM_TRY(add_tables(run, &shared));
		opts.view = &shared;
		opts.max_depth =
			run->keeps_chains || ksym_view_needs_chains(&shared) ? KSYM_WHOLE_CHAIN : 0;
	}
	run->counted_view = opts.view;
	run->counts_by_leaf = !opts.max_depth && !opts.details && !opts.view->details;
	/* The browser's status line counts the samples by their leaves. */
	visitor.is_lazy = analysis->is_lazy && !run->browsable;
	visitor.ignores_kernel = visitor.is_lazy && run->ignores_kernel;
	run->chain_depth = KSYM_MAX(analysis->max_depth, opts.max_depth);
	visitor.max_depth = analysis->finds_chains ? 0 : run->chain_depth;

	KSYM_TRY(ksym_replay_scan(replay, &visitor));
	KSYM_TRY(ksym_replay_matcher(replay, &opts.filter, &run->matcher));
	run->is_filtered = !ksym_matcher_wants_all(&run->matcher);
	if (analysis->pairs_events)
		KSYM_TRY(ksym_gaps_find(&run->gaps, replay));
	visitor.sideband = analysis->sideband || notes_gaps(run) ? take_sideband : NULL;
	KSYM_TRY(ksym_stack_counter_new(replay, &opts, &counter));
	run->counter = counter;
	KSYM_TRY(ksym_replay_run(replay, &visitor));
	warn_of_missing_cpus(run);
	if (analysis->finish)
		KSYM_TRY(analysis->finish(run));
	return ksym_stack_counter_take(counter, &run->profile);
}

void *ksym_analysis_find_thread(struct ksym_analysis_run *run, int32_t tid)
{
	void *state = ksym_map_get(&run->threads, (uint32_t)tid);

	if (!state) {
		state = ksym_arena_alloc(&run->arena, run->analysis->thread_size);
		if (!state || !ksym_map_put(&run->threads, (uint32_t)tid, state))
			return NULL;
	}
	run->recent_threads[(uint32_t)tid % ARRAY_SIZE(run->recent_threads)] =
		(struct ksym_recent_thread){ tid, state };
	return state;
}

bool ksym_analysis_wants_cpu(const struct ksym_analysis_run *run, const struct ksym_sample *sample)
{
	enum ksym_mode mode = ksym_mode_of(sample->fields.misc);
	bool is_guest = mode == KSYM_MODE_GUEST_KERNEL || mode == KSYM_MODE_GUEST_USER;

	return !(is_guest ? run->matcher.no_guest : run->matcher.no_host) &&
	       ksym_intervals_want(&run->matcher.cpus, (uint32_t)sample->fields.cpu);
}

struct ksym_error *ksym_analysis_wants(struct ksym_analysis_run *run,
				       const struct ksym_sample *sample, bool *out)
{
	const struct ksym_perf_sample *fields = &sample->fields;

	*out = !run->is_filtered;
	if (run->is_filtered && ksym_analysis_wants_cpu(run, sample) &&
	    ksym_intervals_want(&run->matcher.times, fields->time) &&
	    ksym_matcher_wants_task(&run->matcher, fields->pid, fields->tid, sample->comm))
		KSYM_TRY(ksym_matcher_wants_code(&run->matcher, sample->leaf, out));
	if (*out && !run->any_wanted)
		run->any_wanted = true;
	return NULL;
}

void ksym_analysis_run_free(struct ksym_analysis_run *run)
{
	ksym_matcher_free(&run->matcher);
	ksym_vec_free(&run->formats);
	ksym_gaps_free(&run->gaps);
	ksym_map_free(&run->absences);
	ksym_map_free(&run->threads);
	ksym_arena_free(&run->arena);
	ksym_vec_free(&run->tables);
	ksym_profile_free(run->profile);
}
