// SPDX-License-Identifier: MIT
/* The Gecko profile format. The Firefox Profiler upgrades old versions, so one is enough. */
#include "analysis/function_set.h"
#include "base/json.h"
#include "output/export/export.h"
#include "perfdata/off_cpu.h"
#include "replay/off_cpu.h"

enum {
	GECKO_VERSION = 24,
	NSEC_PER_MSEC = 1000000,
	STEPS_IN_A_RECORDING =
		20000, /* about the most samples that one thread gets for its waits */
	MOST_STEPS = 1 << 24,
};

/* One thread's samples of one event. The maps give row numbers in its tables, from 1. */
struct track {
	const struct ksym_perf_event *event;
	int32_t pid, tid;
	const char *comm;	      /* of its latest sample */
	KSYM_VEC(uint32_t) functions; /* by row of the frame table, and of the string table */
	struct ksym_map frame_rows, stack_rows;
	struct ksym_buf stacks, samples;
	uint64_t last_time,
		leftover; /* for timed samples: nanoseconds that no step has taken yet */
};

struct writer {
	const struct ksym_export *job;
	struct ksym_function_set functions;
	KSYM_VEC(struct track *) tracks;
	struct ksym_index index;
	uint64_t first_time, last_time;
	uint64_t interval, steps; /* `interval` is 0 until there is a sample */
	struct ksym_buf out, text;
};

static void writer_free(struct writer *writer)
{
	ksym_vec_for_each(track, &writer->tracks) {
		ksym_vec_free(&(*track)->functions);
		ksym_map_free(&(*track)->frame_rows);
		ksym_map_free(&(*track)->stack_rows);
		ksym_buf_free(&(*track)->stacks);
		ksym_buf_free(&(*track)->samples);
	}
	ksym_vec_free(&writer->tracks);
	ksym_index_free(&writer->index);
	ksym_function_set_free(&writer->functions);
	ksym_buf_free(&writer->out);
	ksym_buf_free(&writer->text);
}

static uint64_t hash_track(const struct ksym_perf_event *event, int32_t pid, int32_t tid)
{
	return ksym_hash_mix(event->index, (uint64_t)(uint32_t)pid << 32 | (uint32_t)tid);
}

static struct track *find_track(const struct writer *writer, const struct ksym_perf_event *event,
				int32_t pid, int32_t tid)
{
	struct track *track;

	ksym_index_for_each(track, &writer->index, hash_track(event, pid, tid)) {
		if (track->event == event && track->pid == pid && track->tid == tid)
			break;
	}
	return track;
}

static struct track *add_track(struct writer *writer, const struct ksym_perf_event *event,
			       const struct ksym_perf_sample *fields)
{
	const struct track empty = { event, fields->pid, fields->tid };
	struct track *track = ksym_arena_copy(&writer->functions.arena, &empty, sizeof(empty));

	if (!track || !ksym_vec_push(&writer->tracks, track) ||
	    !ksym_index_add(&writer->index, hash_track(empty.event, empty.pid, empty.tid), track))
		return NULL;
	return track;
}

/* Replaces `*stack`, which is 0 for the root, by the row of that stack plus one function. */
static struct ksym_error *push_frame(struct track *track, uint32_t function, uintptr_t *stack)
{
	uint64_t key = (uint64_t)*stack << 32 | function;
	uintptr_t prefix = *stack, frame;

	*stack = (uintptr_t)ksym_map_get(&track->stack_rows, key);
	if (*stack)
		return NULL;

	frame = (uintptr_t)ksym_map_get(&track->frame_rows, function);
	if (!frame) {
		KSYM_TRY_ALLOC(ksym_vec_push(&track->functions, function));
		frame = track->functions.len;
		KSYM_TRY_ALLOC(ksym_map_put(&track->frame_rows, function, (void *)frame));
	}
	*stack = track->stack_rows.index.count + 1;
	KSYM_TRY_ALLOC(ksym_map_put(&track->stack_rows, key, (void *)*stack));

	ksym_json_open(&track->stacks, NULL, '[');
	ksym_json_number_if(&track->stacks, NULL, prefix - 1, prefix);
	ksym_json_number(&track->stacks, NULL, frame - 1);
	ksym_buf_putc(&track->stacks, ']');
	return NULL;
}

static struct ksym_error *find_stack(struct writer *writer, struct track *track,
				     const struct ksym_sample *sample, uintptr_t *stack)
{
	uint32_t depth, mark;
	struct ksym_frame *const *frames = ksym_sample_frames(sample, &depth);

	if (sample->cut) {
		KSYM_TRY(ksym_function_set_of_mark(&writer->functions, KSYM_CUT_MARK, &mark));
		KSYM_TRY(push_frame(track, mark, stack));
	}
	while (depth--) {
		const struct ksym_function_chain *chain;

		KSYM_TRY(ksym_function_set_of_frame(&writer->functions, frames[depth], &chain));
		for (uint32_t level = chain->count; level--;)
			KSYM_TRY(push_frame(track, chain->ids[level], stack));
	}
	if (!sample->wait || !sample->wait->state)
		return NULL;
	KSYM_TRY(ksym_function_set_of_wait(&writer->functions, sample->wait->state, &mark));
	return push_frame(track, mark, stack);
}

static void put_milliseconds(struct ksym_buf *out, const char *key, uint64_t nanoseconds)
{
	ksym_json_number(out, key, nanoseconds / NSEC_PER_MSEC);
	ksym_buf_putc(out, '.');
	ksym_buf_put_decimal(out, nanoseconds % NSEC_PER_MSEC, 6, '0');
}

static void put_sample(const struct writer *writer, struct track *track, uintptr_t stack,
		       uint64_t time)
{
	ksym_json_open(&track->samples, NULL, '[');
	ksym_json_number(&track->samples, NULL, stack - 1);
	put_milliseconds(&track->samples, NULL, time - writer->first_time);
	ksym_buf_puts(&track->samples, ",0]");
}

/* The format has no weights, so a stretch of time becomes a sample at each step of the interval. */
static struct ksym_error *put_steps(struct writer *writer, struct track *track, uintptr_t stack,
				    const struct ksym_perf_sample *fields)
{
	uint64_t length = ksym_add_saturated(track->leftover, fields->period);
	uint64_t count = length / writer->interval;

	writer->steps += KSYM_MIN(count, (uint64_t)MOST_STEPS + 1);
	if (writer->steps > MOST_STEPS)
		return ksym_error_new(
			"%s: its waits would take more than %d samples in this format; "
			"choose threads with --comms, --pid or --tid",
			ksym_replay_path(writer->job->replay), MOST_STEPS);
	track->leftover = length % writer->interval;
	while (count--) {
		uint64_t before_end =
			KSYM_MIN(count * writer->interval + track->leftover, fields->time);

		track->last_time = KSYM_MAX(track->last_time, writer->first_time);
		track->last_time = KSYM_MAX(track->last_time, fields->time - before_end);
		put_sample(writer, track, stack, track->last_time);
	}
	return NULL;
}

static void start_profile(struct writer *writer, const struct ksym_perf_sample *first)
{
	const struct ksym_perf_header *header = ksym_replay_header(writer->job->replay);
	uint64_t span = header->last_sample_time - header->first_sample_time;

	writer->first_time = ksym_replay_off_cpu_start(writer->job->replay) ?: first->time;
	if (!ksym_event_times_waits(first->event))
		writer->interval = ksym_event_interval(first->event) ?: NSEC_PER_MSEC;
	else if (ksym_is_time_of_total(header->last_sample_time))
		writer->interval = NSEC_PER_MSEC;
	else
		writer->interval =
			(span / STEPS_IN_A_RECORDING / NSEC_PER_MSEC + 1) * NSEC_PER_MSEC;
}

static struct ksym_error *add_sample(void *context, struct ksym_worker *worker KSYM_UNUSED,
				     const struct ksym_sample *sample)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	struct writer *writer = context;
	struct track *track;
	const struct ksym_perf_event *event;
	uintptr_t stack = 0;
	bool is_merged;

	if (!ksym_export_filter_has_event(&writer->job->filter, fields->event))
		return NULL;
	if (ksym_event_times_waits(fields->event) && ksym_is_time_of_total(fields->time)) {
		ksym_warn(
			ksym_replay_symbol_opts(writer->job->replay)->log,
			"%s: the totals of off-CPU time are left out, as they have no place in time; "
			"the other formats keep them",
			ksym_replay_path(writer->job->replay));
		return NULL;
	}
	if (!writer->tracks.len)
		start_profile(writer, fields);
	/* The format requires ascending times, and a record may come late. */
	writer->last_time = KSYM_MAX(writer->last_time, fields->time);

	event = ksym_export_merged_event(&writer->job->filter,
					 ksym_replay_header(writer->job->replay), fields->event,
					 &is_merged);
	track = find_track(writer, event, fields->pid, fields->tid);
	KSYM_TRY_ALLOC(track = track ? track : add_track(writer, event, fields));
	track->comm = sample->comm;
	KSYM_TRY(find_stack(writer, track, sample, &stack));

	if (ksym_event_times_waits(fields->event))
		return put_steps(writer, track, stack, fields);
	put_sample(writer, track, stack, writer->last_time);
	return NULL;
}

/* Opens one of the format's tables, up to the start of its rows. `columns` ends with NULL. */
static void open_table(struct ksym_buf *out, const char *key, const char *const *columns)
{
	ksym_json_open(out, key, '{');
	ksym_json_open(out, "schema", '{');
	for (size_t i = 0; columns[i]; i++)
		ksym_json_number(out, columns[i], i);
	ksym_buf_putc(out, '}');
	ksym_json_open(out, "data", '[');
}

#define COLUMNS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void put_empty_list(struct ksym_buf *out, const char *key)
{
	ksym_json_open(out, key, '[');
	ksym_buf_putc(out, ']');
}

/* An id may be -1. */
static void put_id(struct ksym_buf *out, const char *key, int32_t id)
{
	ksym_buf_printf(out, ",\"%s\":%d", key, id);
}

static void put_meta(struct writer *writer)
{
	const struct ksym_perf_header *header = ksym_replay_header(writer->job->replay);
	struct ksym_buf *out = &writer->out;

	ksym_json_open(out, "meta", '{');
	ksym_json_number(out, "version", GECKO_VERSION);
	put_milliseconds(out, "interval", writer->interval ?: NSEC_PER_MSEC);
	put_milliseconds(out, "startTime",
			 ksym_wall_time(header, writer->first_time,
					KSYM_MAX(writer->last_time, header->last_sample_time)));
	ksym_json_null(out, "shutdownTime");
	ksym_json_string(out, "product", "ksym");
	ksym_json_number(out, "processType", 0);
	ksym_json_number(out, "stackwalk", 1);
	ksym_json_number(out, "debug", 0);
	ksym_json_number(out, "gcpoison", 0);
	ksym_json_number(out, "asyncstack", 0);
	ksym_json_bool(out, "presymbolicated", true);
	put_empty_list(out, "markerSchema");

	ksym_json_open(out, "categories", '[');
	for (size_t kind = 0; kind < KSYM_CODE_KINDS; kind++) {
		ksym_json_open(out, NULL, '{');
		ksym_json_string(out, "name",
				 kind == KSYM_CODE_NONE ? "Other" : ksym_code_styles[kind].title);
		ksym_json_string(out, "color", ksym_code_styles[kind].colour_name);
		ksym_json_open(out, "subcategories", '[');
		ksym_json_string(out, NULL, "Other");
		ksym_buf_puts(out, "]}");
	}
	ksym_buf_puts(out, "]}");
}

static void put_names(struct writer *writer, const struct track *track, bool with_event)
{
	const struct track *leader = find_track(writer, track->event, track->pid, track->pid);
	struct ksym_buf *out = &writer->out;
	struct ksym_perf_plain_name room;

	writer->text.len = 0;
	ksym_buf_printf(&writer->text, with_event ? "%s (%s)" : "%s", track->comm,
			ksym_export_event_name(&writer->job->filter,
					       ksym_replay_header(writer->job->replay),
					       track->event, &room));
	ksym_json_string(out, "name", ksym_buf_string(&writer->text));
	ksym_json_string(out, "processName", (leader ? leader : track)->comm);
	put_id(out, "pid", track->pid);
	put_id(out, "tid", track->tid);
	ksym_json_string(out, "processType", "default");
	ksym_json_number(out, "registerTime", 0);
	ksym_json_null(out, "unregisterTime");
}

static void put_frames(struct writer *writer, const struct track *track)
{
	struct ksym_buf *out = &writer->out;

	open_table(out, "frameTable",
		   COLUMNS("location", "relevantForJS", "innerWindowID", "implementation",
			   "optimizations", "line", "column", "category", "subcategory"));
	for (size_t row = 0; row < track->functions.len; row++)
		ksym_buf_printf(out, "%s[%zu,false,0,null,null,null,null,%d,0]", row ? "," : "",
				row, writer->functions.list.at[track->functions.at[row]]->kind);
	ksym_buf_puts(out, "]}");

	/* The Firefox Profiler takes the library from this form of a name. */
	ksym_json_open(out, "stringTable", '[');
	ksym_vec_for_each(id, &track->functions) {
		const struct ksym_function *function = writer->functions.list.at[*id];

		writer->text.len = 0;
		ksym_buf_printf(&writer->text, *function->object ? "%s (in %s)" : "%s",
				function->name, function->object);
		ksym_json_string(out, NULL, ksym_buf_string(&writer->text));
	}
	ksym_buf_putc(out, ']');
}

static struct ksym_error *put_track(struct writer *writer, struct track *track, bool with_event)
{
	const struct ksym_text_sink *sink = &writer->job->sink;
	struct ksym_buf *out = &writer->out;

	ksym_buf_putc(out, '{');
	put_names(writer, track, with_event);
	put_frames(writer, track);
	KSYM_TRY_ALLOC(!writer->text.failed);

	open_table(out, "markers",
		   COLUMNS("name", "startTime", "endTime", "phase", "category", "data"));
	ksym_buf_puts(out, "]}");
	open_table(out, "stackTable", COLUMNS("prefix", "frame"));
	KSYM_TRY(ksym_text_flush(sink, out));
	KSYM_TRY(ksym_text_flush(sink, &track->stacks));
	ksym_buf_puts(out, "]}");
	open_table(out, "samples", COLUMNS("stack", "time", "responsiveness"));
	KSYM_TRY(ksym_text_flush(sink, out));
	KSYM_TRY(ksym_text_flush(sink, &track->samples));
	ksym_buf_puts(out, "]}}");
	return NULL;
}

struct ksym_error *ksym_export_firefox(const struct ksym_export *job)
{
	KSYM_AUTO(writer_free) struct writer writer = { job };
	struct ksym_visitor visitor =
		ksym_export_filter_visitor(&job->filter, KSYM_ORDER_SERIAL, &writer);
	bool several_events = false;

	writer.functions.inlines = job->filter.inlines;
	writer.functions.streams = true;
	ksym_function_set_use(&writer.functions, job->replay);
	visitor.sample = add_sample;
	KSYM_TRY(ksym_replay_run(job->replay, &visitor));
	KSYM_TRY(ksym_export_filter_check_event(&job->filter, job->replay));
	KSYM_TRY(ksym_function_set_label(&writer.functions, &job->replay, 1));
	ksym_vec_for_each(track, &writer.tracks)
		several_events |= (*track)->event != writer.tracks.at[0]->event;

	ksym_buf_putc(&writer.out, '{');
	put_meta(&writer);
	put_empty_list(&writer.out, "libs");
	put_empty_list(&writer.out, "processes");
	put_empty_list(&writer.out, "pausedRanges");
	ksym_json_open(&writer.out, "threads", '[');
	for (size_t i = 0; i < writer.tracks.len; i++) {
		ksym_buf_puts(&writer.out, i ? ",\n" : "\n");
		KSYM_TRY(put_track(&writer, writer.tracks.at[i], several_events));
	}
	ksym_buf_puts(&writer.out, "]}\n");
	return ksym_text_flush(&job->sink, &writer.out);
}
