// SPDX-License-Identifier: MIT
/* The Gecko profile format. The Firefox Profiler upgrades old versions, so one is enough. */
#include "analysis/stack_functions.h"
#include "analysis/tracks.h"
#include "base/escape.h"
#include "base/json.h"
#include "output/export/export.h"

enum {
	GECKO_VERSION = 24,
	NSEC_PER_MSEC = 1000000,
};

struct writer {
	const struct ksym_export *job;
	struct ksym_tracks tracks;
	bool has_several_events;
	struct ksym_function_set functions;
	struct ksym_stack_functions stack_functions;
	struct ksym_bytes *strings; /* by function: its entry in a string table */
};

/* The tables of one track. The maps give row numbers, from 1. */
struct tables {
	struct ksym_function_ids functions; /* by row of the frame table, and of the string table */
	struct ksym_map frame_rows, stack_rows, rows_by_stack;
	struct ksym_function_ids path; /* of the stack that is being added */
	struct ksym_buf stacks, samples;
};

static void writer_free(struct writer *writer)
{
	ksym_tracks_free(&writer->tracks);
	ksym_function_set_free(&writer->functions);
	ksym_stack_functions_free(&writer->stack_functions);
	free(writer->strings);
}

static void tables_free(struct tables *tables)
{
	ksym_vec_free(&tables->functions);
	ksym_map_free(&tables->frame_rows);
	ksym_map_free(&tables->stack_rows);
	ksym_map_free(&tables->rows_by_stack);
	ksym_vec_free(&tables->path);
	ksym_buf_free(&tables->stacks);
	ksym_buf_free(&tables->samples);
}

/* Replaces `*row`, which is 0 for the root, by the row of that stack plus one function. */
static struct ksym_error *push_frame(struct tables *tables, uint32_t function, uintptr_t *row)
{
	uint64_t key = (uint64_t)*row << 32 | function;
	uintptr_t prefix = *row, frame;

	*row = (uintptr_t)ksym_map_get(&tables->stack_rows, key);
	if (*row)
		return NULL;

	frame = (uintptr_t)ksym_map_get(&tables->frame_rows, function);
	if (!frame) {
		KSYM_TRY_ALLOC(ksym_vec_push(&tables->functions, function));
		frame = tables->functions.len;
		KSYM_TRY_ALLOC(ksym_map_put(&tables->frame_rows, function, (void *)frame));
	}
	*row = tables->stack_rows.index.count + 1;
	KSYM_TRY_ALLOC(ksym_map_put(&tables->stack_rows, key, (void *)*row));

	ksym_json_open(&tables->stacks, NULL, '[');
	ksym_json_number_if(&tables->stacks, NULL, prefix - 1, prefix);
	ksym_json_number(&tables->stacks, NULL, frame - 1);
	ksym_buf_putc(&tables->stacks, ']');
	return NULL;
}

static struct ksym_error *find_row(const struct writer *writer, struct tables *tables,
				   const struct ksym_stack *stack, uintptr_t *row)
{
	*row = (uintptr_t)ksym_map_get(&tables->rows_by_stack, (uintptr_t)stack);
	if (*row)
		return NULL;
	tables->path.len = 0;
	KSYM_TRY_ALLOC(ksym_stack_functions_list(&writer->stack_functions, stack, &tables->path));
	ksym_vec_for_each(function, &tables->path)
		KSYM_TRY(push_frame(tables, *function, row));
	KSYM_TRY_ALLOC(ksym_map_put(&tables->rows_by_stack, (uintptr_t)stack, (void *)*row));
	return NULL;
}

static void put_milliseconds(struct ksym_buf *out, const char *key, uint64_t nanoseconds)
{
	ksym_json_number(out, key, nanoseconds / NSEC_PER_MSEC);
	ksym_buf_putc(out, '.');
	ksym_buf_put_decimal(out, nanoseconds % NSEC_PER_MSEC, 6, '0');
}

static struct ksym_error *fill_tables(const struct writer *writer, const struct ksym_track *track,
				      struct tables *tables)
{
	struct ksym_cursor samples =
		ksym_cursor_make(track->samples.data, track->samples.len, false);

	for (struct ksym_track_sample sample = { 0 }; ksym_track_next(&samples, &sample);) {
		uintptr_t row;

		KSYM_TRY(find_row(writer, tables, sample.stack, &row));
		ksym_json_open(&tables->samples, NULL, '[');
		ksym_json_number(&tables->samples, NULL, row - 1);
		put_milliseconds(&tables->samples, NULL, sample.time - writer->tracks.first_time);
		ksym_buf_puts(&tables->samples, ",0]");
	}
	KSYM_TRY_ALLOC(!tables->stacks.failed && !tables->samples.failed);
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

static void put_meta(const struct writer *writer, struct ksym_buf *out)
{
	const struct ksym_perf_header *header = ksym_replay_header(writer->job->replay);
	const struct ksym_tracks *tracks = &writer->tracks;

	ksym_json_open(out, "meta", '{');
	ksym_json_number(out, "version", GECKO_VERSION);
	put_milliseconds(out, "interval", tracks->interval ?: NSEC_PER_MSEC);
	put_milliseconds(out, "startTime",
			 ksym_wall_time(header, tracks->first_time,
					KSYM_MAX(tracks->last_time, header->last_sample_time)));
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

static void put_names(const struct writer *writer, const struct ksym_track *track,
		      struct ksym_buf *out)
{
	const struct ksym_track *leader =
		ksym_tracks_find(&writer->tracks, track->event, track->pid, track->pid);
	KSYM_AUTO(ksym_buf_free) struct ksym_buf name = { 0 };
	struct ksym_perf_plain_name room;

	ksym_buf_printf(&name, writer->has_several_events ? "%s (%s)" : "%s", track->comm,
			ksym_export_event_name(&writer->job->filter,
					       ksym_replay_header(writer->job->replay),
					       track->event, &room));
	ksym_json_string(out, "name", ksym_buf_string(&name));
	out->failed |= name.failed;
	ksym_json_string(out, "processName", (leader ? leader : track)->comm);
	put_id(out, "pid", track->pid);
	put_id(out, "tid", track->tid);
	ksym_json_string(out, "processType", "default");
	ksym_json_number(out, "registerTime", 0);
	ksym_json_null(out, "unregisterTime");
}

static void put_frames(const struct writer *writer, const struct ksym_function_ids *functions,
		       struct ksym_buf *out)
{
	open_table(out, "frameTable",
		   COLUMNS("location", "relevantForJS", "innerWindowID", "implementation",
			   "optimizations", "line", "column", "category", "subcategory"));
	for (size_t row = 0; row < functions->len; row++) {
		ksym_json_open(out, NULL, '[');
		ksym_json_number(out, NULL, row);
		ksym_buf_puts(out, ",false,0,null,null,null,null");
		ksym_json_number(out, NULL, writer->functions.list.at[functions->at[row]]->kind);
		ksym_buf_puts(out, ",0]");
	}
	ksym_buf_puts(out, "]}");

	ksym_json_open(out, "stringTable", '[');
	ksym_vec_for_each(id, functions) {
		if (id != functions->at)
			ksym_buf_putc(out, ',');
		ksym_buf_put(out, writer->strings[*id].data, writer->strings[*id].size);
	}
	ksym_buf_putc(out, ']');
}

static struct ksym_error *put_track(void *context, unsigned int worker KSYM_UNUSED, size_t index,
				    struct ksym_buf *out)
{
	KSYM_AUTO(tables_free) struct tables tables = { 0 };
	const struct writer *writer = context;
	const struct ksym_track *track = writer->tracks.list.at[index];

	KSYM_TRY(fill_tables(writer, track, &tables));
	ksym_buf_puts(out, index ? ",\n{" : "\n{");
	put_names(writer, track, out);
	put_frames(writer, &tables.functions, out);

	open_table(out, "markers",
		   COLUMNS("name", "startTime", "endTime", "phase", "category", "data"));
	ksym_buf_puts(out, "]}");
	open_table(out, "stackTable", COLUMNS("prefix", "frame"));
	ksym_buf_put(out, tables.stacks.data, tables.stacks.len);
	ksym_buf_puts(out, "]}");
	open_table(out, "samples", COLUMNS("stack", "time", "responsiveness"));
	ksym_buf_put(out, tables.samples.data, tables.samples.len);
	ksym_buf_puts(out, "]}}");
	return NULL;
}

/* The Firefox Profiler takes the library from this form of a name. */
static struct ksym_error *format_strings(struct writer *writer)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf json = { 0 };

	writer->strings = calloc(writer->functions.list.len + 1, sizeof(*writer->strings));
	KSYM_TRY_ALLOC(writer->strings);
	ksym_vec_for_each(each, &writer->functions.list) {
		const struct ksym_function *function = *each;
		struct ksym_bytes *string = &writer->strings[function->id];

		text.len = json.len = 0;
		ksym_buf_printf(&text, *function->object ? "%s (in %s)" : "%s", function->name,
				function->object);
		ksym_buf_put_json(&json, ksym_buf_string(&text));
		KSYM_TRY_ALLOC(!text.failed && !json.failed);
		*string = (struct ksym_bytes){
			ksym_arena_copy(&writer->functions.arena, json.data, json.len), json.len
		};
		KSYM_TRY_ALLOC(string->data);
	}
	return NULL;
}

static struct ksym_error *find_functions(struct writer *writer)
{
	KSYM_AUTO(ksym_stack_parts_free) struct ksym_stack_parts parts = { 0 };
	const struct ksym_export *job = writer->job;

	writer->functions.inlines = job->filter.inlines;
	KSYM_TRY(ksym_function_set_label(&writer->functions, &job->replay, 1));
	KSYM_TRY(ksym_stack_parts_find(&parts, writer->tracks.profile, NULL));
	KSYM_TRY(ksym_stack_functions_add(&writer->stack_functions, &writer->functions, job->replay,
					  &parts));
	return format_strings(writer);
}

struct ksym_error *ksym_export_firefox(const struct ksym_export *job)
{
	KSYM_AUTO(writer_free) struct writer writer = { job };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };

	KSYM_TRY(ksym_tracks_collect(&writer.tracks, &job->filter, job->replay));
	KSYM_TRY(find_functions(&writer));
	ksym_vec_for_each(track, &writer.tracks.list)
		writer.has_several_events |= (*track)->event != writer.tracks.list.at[0]->event;

	ksym_buf_putc(&out, '{');
	put_meta(&writer, &out);
	put_empty_list(&out, "libs");
	put_empty_list(&out, "processes");
	put_empty_list(&out, "pausedRanges");
	ksym_json_open(&out, "threads", '[');
	KSYM_TRY(ksym_text_flush(&job->sink, &out));
	KSYM_TRY(ksym_parallel_emit(ksym_replay_jobs(job->replay), writer.tracks.list.len,
				    put_track, &writer, &job->sink));
	ksym_buf_puts(&out, "]}\n");
	return ksym_text_flush(&job->sink, &out);
}
