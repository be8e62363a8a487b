// SPDX-License-Identifier: MIT
#include "table/sample_reader.h"

#include "replay/trace_fields.h"
#include "table/memory_keys.h"

struct event_format {
	struct ksym_tracepoint *tracepoint;	 /* or NULL */
	const struct ksym_trace_field *fields[]; /* by cell; NULL if the event lacks the field */
};

/* In a key EVENT.FIELD, EVENT is a part of the event's name, or its number as %1, %2... */
static bool key_means_event(const char *key, const struct ksym_perf_event *event)
{
	const char *dot = strrchr(key, '.');

	if (dot && key[0] == '%')
		return strtoul(key + 1, NULL, 10) == event->index + 1UL;
	return !dot || memmem(event->name, strlen(event->name), key, (size_t)(dot - key));
}

static struct ksym_error *find_format(struct ksym_sample_reader *reader,
				      const struct ksym_perf_event *event,
				      struct event_format **out)
{
	const struct ksym_fields *cells = &reader->view->cells;
	struct event_format *format = *out = ksym_map_get(&reader->formats, event->index);

	if (format)
		return NULL;
	format = ksym_arena_alloc(&reader->arena,
				  sizeof(*format) + cells->len * sizeof(format->fields[0]));
	KSYM_TRY_ALLOC(format);
	KSYM_TRY(ksym_tracepoints_get(ksym_replay_tracepoints(reader->replay), event,
				      &format->tracepoint));

	ksym_fields_for_each(key, cells) {
		if (format->tracepoint && key->column == &ksym_tracepoint_column &&
		    key_means_event(key->name, event))
			format->fields[key->cell] = ksym_tracepoint_field_named(
				format->tracepoint, ksym_field_title(reader->view, key));
	}
	KSYM_TRY_ALLOC(ksym_map_put(&reader->formats, event->index, format));
	*out = format;
	return NULL;
}

/* Once for a sample, however many of its columns show a code address. */
static struct ksym_error *count_code_fields(struct ksym_sample_reader *reader,
					    const struct ksym_tracepoint *tracepoint)
{
	if (reader->has_counted)
		return NULL;
	reader->has_counted = true;
	return ksym_worker_count_code_fields(reader->worker, reader->sample, tracepoint);
}

static struct ksym_error *print_trace(struct ksym_sample_reader *reader,
				      struct ksym_tracepoint *tracepoint, const char **out)
{
	if (!reader->has_trace) {
		reader->has_trace = true;
		reader->trace.len = 0;
		KSYM_TRY(ksym_worker_print_trace(reader->worker, reader->sample, tracepoint,
						 &reader->trace));
	}
	*out = ksym_buf_string(&reader->trace);
	KSYM_TRY_ALLOC(!reader->trace.failed);
	return NULL;
}

struct ksym_error *ksym_sample_reader_trace(struct ksym_sample_reader *reader, const char **out)
{
	struct event_format *format;

	*out = "N/A";
	KSYM_TRY(find_format(reader, reader->sample->fields.event, &format));
	if (!format->tracepoint)
		return NULL;
	KSYM_TRY(count_code_fields(reader, format->tracepoint));
	return print_trace(reader, format->tracepoint, out);
}

/* Prefers the field's NAME=VALUE in the trace text, which names flags and constants. */
static void put_field(const struct ksym_trace_field *field, const char *trace,
		      struct ksym_bytes raw, struct ksym_buf *out)
{
	size_t name_len = strlen(field->name);

	for (; *trace && !field->is_string; trace += strspn(trace, " ")) {
		size_t len = strcspn(trace, " ");

		if (len > name_len + 1 && ksym_starts_with(trace, field->name) &&
		    trace[name_len] == '=') {
			ksym_buf_put(out, trace + name_len + 1, len - name_len - 1);
			return;
		}
		trace += len;
	}
	ksym_trace_put_field(field, raw, out);
}

struct ksym_error *ksym_sample_reader_field(struct ksym_sample_reader *reader,
					    const struct ksym_field *field, union ksym_cell *out)
{
	struct ksym_buf *text = &reader->fields[field->cell];
	struct event_format *format;
	const struct ksym_trace_field *found;
	struct ksym_data_result data = { 0 };
	const char *trace;

	text->len = 0;
	KSYM_TRY(find_format(reader, reader->sample->fields.event, &format));
	found = format->fields[field->cell];
	if (found && !found->code)
		KSYM_TRY(ksym_worker_field_variable(reader->worker, reader->sample, found, &data));
	if (data.symbol) {
		ksym_data_put(text, &data, KSYM_DATA_OWNER | KSYM_DATA_CPU);
	} else if (found && found->code) {
		KSYM_TRY(count_code_fields(reader, format->tracepoint));
		KSYM_TRY(ksym_worker_put_code_field(reader->worker, reader->sample, found, text));
	} else if (found) {
		KSYM_TRY(print_trace(reader, format->tracepoint, &trace));
		put_field(found, trace, reader->sample->fields.raw, text);
	}
	out->text = ksym_buf_string(text);
	KSYM_TRY_ALLOC(!text->failed);
	return NULL;
}

struct ksym_error *ksym_sample_reader_read(struct ksym_sample_reader *reader,
					   struct ksym_worker *worker,
					   const struct ksym_sample *sample, union ksym_cell *cells)
{
	reader->worker = worker;
	reader->sample = sample;
	reader->has_trace = reader->has_counted = false;
	ksym_fields_for_each(field, &reader->view->cells) {
		if (field->column->of_sample)
			KSYM_TRY(field->column->of_sample(reader, field, &cells[field->cell]));
	}
	return NULL;
}

void ksym_sample_reader_free(struct ksym_sample_reader *reader)
{
	ksym_map_free(&reader->formats);
	ksym_arena_free(&reader->arena);
	ksym_buf_free(&reader->trace);
	for (size_t i = 0; i < ARRAY_SIZE(reader->fields); i++)
		ksym_buf_free(&reader->fields[i]);
}

static struct ksym_error *refuse_key(const char *name, const char *path)
{
	static const char *const only_in_perf[] = {
		"cache",    "cgroup_id", "comm_nodigit", "dso_size", "dtlb",	     "ipc_lbr",
		"ipc_null", "memory",	 "simd",	 "socket",   "symbol_iaddr", "transaction",
		"typecln",  "typeoff",	 "weight1",	 "weight2",  "weight3",
	};

	for (size_t i = 0; i < ARRAY_SIZE(only_in_perf); i++) {
		if (ksym_streq(only_in_perf[i], name))
			return ksym_error_new("ksym does not support perf's sort key '%s'", name);
	}
	if (ksym_streq(name, "latency") || ksym_streq(name, "parallelism"))
		return ksym_error_new(
			"'%s' is a key of 'report' for recordings made with --latency", name);
	return ksym_error_new(
		"'%s' is neither a sort key that ksym knows nor a field of a tracepoint in %s",
		name, path);
}

struct ksym_error *ksym_view_check_tracepoints(const struct ksym_view *view,
					       struct ksym_replay *replay)
{
	KSYM_AUTO(ksym_sample_reader_free) struct ksym_sample_reader reader = { replay, view };

	ksym_fields_for_each(cell, &view->cells)
		KSYM_TRY(ksym_check_memory_fields(ksym_replay_header(replay),
						  ksym_replay_path(replay), cell->column->needs,
						  cell->name, NULL));
	ksym_fields_for_each(key, &view->keys) {
		bool exists = key->column != &ksym_tracepoint_column;

		ksym_vec_for_each(event, &ksym_replay_header(replay)->events) {
			struct event_format *format;

			if (exists)
				break;
			KSYM_TRY(find_format(&reader, *event, &format));
			exists = format->fields[key->cell];
		}
		if (!exists)
			return refuse_key(key->name, ksym_replay_path(replay));
	}
	return NULL;
}
