// SPDX-License-Identifier: MIT
#include "table/labeler.h"

#include "base/escape.h"

struct event_format {
	struct ksym_tracepoint *tracepoint;	 /* or NULL */
	const struct ksym_trace_field *fields[]; /* by key; NULL if the event lacks it */
};

struct worker_state {
	struct ksym_map formats; /* by event */
	struct ksym_arena arena;
	struct ksym_buf trace, field;
};

struct ksym_labeler {
	struct ksym_replay *replay;
	const struct ksym_view *view;
	bool needs_trace;
	unsigned int jobs;
	struct worker_state workers[];
};

/* Whether EVENT in a key EVENT.FIELD means this event: by a part of its name, or as %1, %2... */
static bool key_means_event(const char *key, const struct ksym_perf_event *event)
{
	const char *dot = strrchr(key, '.');

	if (dot && key[0] == '%')
		return strtoul(key + 1, NULL, 10) == event->index + 1UL;
	return !dot || memmem(event->name, strlen(event->name), key, (size_t)(dot - key));
}

static struct ksym_error *find_format(const struct ksym_labeler *labeler,
				      struct worker_state *state,
				      const struct ksym_perf_event *event,
				      struct event_format **out)
{
	const struct ksym_fields *keys = &labeler->view->keys;
	struct event_format *format = ksym_map_get(&state->formats, event->index);

	*out = format;
	if (format)
		return NULL;
	format = ksym_arena_alloc(&state->arena,
				  sizeof(*format) + keys->len * sizeof(format->fields[0]));
	KSYM_TRY_ALLOC(format);
	KSYM_TRY(ksym_tracepoints_get(ksym_replay_tracepoints(labeler->replay), event,
				      &format->tracepoint));

	for (size_t i = 0; format->tracepoint && i < keys->len; i++) {
		const struct ksym_field *key = &keys->at[i];

		if (key->kind == KSYM_SORT_TRACEPOINT && key_means_event(key->name, event))
			format->fields[i] = ksym_tracepoint_field_named(
				format->tracepoint, ksym_field_title(labeler->view, key));
	}
	KSYM_TRY_ALLOC(ksym_map_put(&state->formats, event->index, format));
	*out = format;
	return NULL;
}

/* As the trace text shows it, with names for addresses and flags; or else its plain value. */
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

static struct ksym_error *make_label(void *context, struct ksym_worker *worker,
				     const struct ksym_sample *sample, struct ksym_buf *out)
{
	struct ksym_labeler *labeler = context;
	struct worker_state *state = &labeler->workers[worker->number];
	const struct ksym_view *view = labeler->view;
	uint64_t time = sample->fields.time;
	struct event_format *format;

	KSYM_TRY(find_format(labeler, state, sample->fields.event, &format));
	state->trace.len = 0;
	if (labeler->needs_trace && format->tracepoint)
		KSYM_TRY(
			ksym_worker_print_trace(worker, sample, format->tracepoint, &state->trace));

	/* A line for each key: escaping leaves no line break within one. */
	for (size_t i = 0; i < view->keys.len; i++) {
		enum ksym_field_kind kind = view->keys.at[i].kind;
		const char *trace = ksym_buf_string(&state->trace);

		if (kind == KSYM_SORT_TIME) {
			ksym_buf_put_decimal(out, time - time % view->time_quantum, 0, ' ');
		} else if (kind == KSYM_SORT_TRACE) {
			ksym_buf_put_printable(out, format->tracepoint ? trace : "N/A");
		} else if (format->fields[i]) {
			state->field.len = 0;
			put_field(format->fields[i], trace, sample->fields.raw, &state->field);
			ksym_buf_put_printable(out, ksym_buf_string(&state->field));
		}
		if (ksym_field_is_in_label(kind))
			ksym_buf_putc(out, '\n');
	}
	KSYM_TRY_ALLOC(!state->trace.failed && !state->field.failed);
	return NULL;
}

static struct ksym_error *check_tracepoint_key(struct ksym_labeler *labeler,
					       const struct ksym_field *key)
{
	ksym_vec_for_each(event, &ksym_replay_header(labeler->replay)->events) {
		struct event_format *format;

		KSYM_TRY(find_format(labeler, &labeler->workers[0], *event, &format));
		if (format->fields[key->key])
			return NULL;
	}
	return ksym_error_new(
		"'%s' is neither a sort key that ksym knows nor a field of a tracepoint in %s",
		key->name, ksym_replay_path(labeler->replay));
}

static unsigned int details_for(enum ksym_field_kind kind)
{
	switch (kind) {
	case KSYM_SORT_PID:
		return KSYM_BY_TID | KSYM_BY_COMM;
	case KSYM_SORT_COMM:
		return KSYM_BY_COMM;
	case KSYM_SORT_TGID:
		return KSYM_BY_PID;
	case KSYM_SORT_CPU:
		return KSYM_BY_CPU;
	default:
		return 0;
	}
}

struct ksym_error *ksym_labeler_new(struct ksym_replay *replay, const struct ksym_view *view,
				    struct ksym_labeler **out, struct ksym_profile_opts *opts)
{
	unsigned int jobs = ksym_replay_jobs(replay);
	KSYM_AUTO(ksym_labeler_freep)
	struct ksym_labeler *labeler =
		calloc(1, sizeof(*labeler) + jobs * sizeof(labeler->workers[0]));

	KSYM_TRY_ALLOC(labeler);
	*labeler = (struct ksym_labeler){ replay, view, .jobs = jobs };
	for (const struct ksym_field *key = view->keys.at; key < view->keys.at + view->keys.len;
	     key++) {
		opts->details |= details_for(key->kind);
		if (ksym_field_is_in_label(key->kind))
			opts->label = make_label;
		if (key->kind == KSYM_SORT_TRACEPOINT)
			KSYM_TRY(check_tracepoint_key(labeler, key));
		labeler->needs_trace |=
			key->kind == KSYM_SORT_TRACE || key->kind == KSYM_SORT_TRACEPOINT;
	}

	opts->context = labeler;
	*out = KSYM_TAKE(labeler);
	return NULL;
}

struct ksym_error *ksym_labeler_check_view(const struct ksym_view *counted, unsigned int details,
					   const struct ksym_view *view)
{
	const struct ksym_field *line = counted->keys.at, *end = line + counted->keys.len;

	for (const struct ksym_field *key = view->keys.at; key < view->keys.at + view->keys.len;
	     key++) {
		bool known = !(details_for(key->kind) & ~details);

		/* A label's lines are found by their order. */
		if (ksym_field_is_in_label(key->kind)) {
			while (line < end && !ksym_field_is_in_label(line->kind))
				line++;
			known = line < end && ksym_streq(line++->name, key->name);
		}
		if (!known)
			return ksym_error_new("the samples were not counted by '%s'; if that is a "
					      "key, start with it in --sort",
					      key->name);
	}
	return NULL;
}

void ksym_labeler_free(struct ksym_labeler *labeler)
{
	for (unsigned int i = 0; labeler && i < labeler->jobs; i++) {
		ksym_map_free(&labeler->workers[i].formats);
		ksym_arena_free(&labeler->workers[i].arena);
		ksym_buf_free(&labeler->workers[i].trace);
		ksym_buf_free(&labeler->workers[i].field);
	}
	free(labeler);
}
