// SPDX-License-Identifier: MIT
#include "table/wait_keys.h"

#include <strings.h>

#include "base/escape.h"
#include "base/json.h"
#include "perfdata/off_cpu.h"
#include "replay/off_cpu.h"
#include "table/sample_reader.h"
#include "table/value.h"

/* Stacks are compared by its bytes, so it has no padding. */
struct waker_cell {
	int32_t kind, tid;
	const char *comm;
};

static struct ksym_value state_of(struct ksym_buf *text, const struct ksym_stack *stack,
				  const char *parent KSYM_UNUSED)
{
	ksym_buf_puts(text, ksym_wait_state_names[stack->wait_state]);
	return (struct ksym_value){ .name = ksym_wait_state_names[stack->wait_state] };
}

static struct ksym_error *read_total(struct ksym_sample_reader *reader,
				     const struct ksym_field *field KSYM_UNUSED,
				     union ksym_cell *out)
{
	const struct ksym_perf_sample *fields = &reader->sample->fields;

	out->number =
		fields->event == ksym_replay_off_cpu_event(reader->replay) ? fields->period : 0;
	return NULL;
}

/* The table of columns starts with the key `state`, and then has one for each state, in order. */
static struct ksym_error *read_state_time(struct ksym_sample_reader *reader,
					  const struct ksym_field *field, union ksym_cell *out)
{
	const struct ksym_wait_share *wait = reader->sample->wait;
	ptrdiff_t state = field->column - ksym_wait_columns - 1;

	if (wait)
		out->number = wait->times[state];
	else
		out->number = 0;
	return !wait && state == KSYM_ON_CPU ? read_total(reader, field, out) : NULL;
}

static struct ksym_error *read_waker(struct ksym_sample_reader *reader,
				     const struct ksym_field *field, union ksym_cell *out)
{
	const struct ksym_wait_share *wait = reader->sample->wait;
	struct ksym_buf *bytes = &reader->fields[field->cell];
	struct waker_cell cell = { 0 };

	if (wait)
		cell = (struct waker_cell){ wait->waker.kind, wait->waker.tid, wait->waker.comm };
	bytes->len = 0;
	ksym_buf_put(bytes, &cell, sizeof(cell));
	KSYM_TRY_ALLOC(!bytes->failed);
	out->object = bytes->data;
	return NULL;
}

static struct ksym_value waker_of(struct ksym_buf *text, union ksym_cell cell)
{
	struct waker_cell waker;
	const char *name;

	memcpy(&waker, cell.object, sizeof(waker));
	name = ksym_waker_name(&(struct ksym_waker){ waker.kind, .comm = waker.comm });
	/* A thread that was not recorded has ":TID" for its name. */
	if (waker.kind != KSYM_WAKER_THREAD || name[0] != ':')
		ksym_buf_put_printable(text, name ?: "-");
	if (waker.kind == KSYM_WAKER_THREAD)
		ksym_buf_printf(text, ":%d", waker.tid);
	return (struct ksym_value){ waker.kind == KSYM_WAKER_THREAD ? waker.tid : -1, name };
}

static void put_waker_json(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,
			   const struct ksym_value *value)
{
	ksym_json_string(out, "waker", value->name);
	ksym_json_number_if(out, "waker_tid", (uint64_t)value->number, value->number >= 0);
}

static struct ksym_error *read_waker_symbol(struct ksym_sample_reader *reader,
					    const struct ksym_field *field KSYM_UNUSED,
					    union ksym_cell *out)
{
	const struct ksym_wait_share *wait = reader->sample->wait;

	out->text = wait && wait->waker.frame ? wait->waker.frame->name ?: "[unknown]" : "-";
	return NULL;
}

#define STATE_TIME(name, title)                                                     \
	{                                                                           \
		name, title, KSYM_TYPE_TIME, KSYM_SUM, .of_sample = read_state_time \
	}

const struct ksym_column ksym_wait_columns[] = {
	{ "state", "State", KSYM_TYPE_STRING, .of_stack = state_of },
	STATE_TIME("on_cpu", "On CPU"),
	STATE_TIME("sleeping", "Sleeping"),
	STATE_TIME("uninterruptible", "Uninterr."),
	STATE_TIME("runnable", "Runnable"),
	STATE_TIME("blocked_time", "Blocked"),
	{ "total_time", "Time", KSYM_TYPE_TIME, KSYM_SUM, .of_sample = read_total },
	{ "waker", "Woken by", KSYM_TYPE_STRING, .of_sample = read_waker,
	  .cell_size = sizeof(struct waker_cell), .of_cell = waker_of, .put_json = put_waker_json },
	{ "waker_symbol", "Woken in", KSYM_TYPE_STRING, .of_sample = read_waker_symbol },
	{ 0 },
};

/* `shortest` is the length of the shortest abbreviation that means no other column. */
static bool lists_key(const char *list, const char *key, size_t shortest)
{
	for (; list && *list; list += strspn(list, "+, ")) {
		size_t len = strcspn(list, "+, ");

		if (len >= shortest && strncasecmp(list, key, len) == 0)
			return true;
		list += len;
	}
	return false;
}

static bool has_key(const struct ksym_field_flags *flags, const char *key, const char *shortest)
{
	return lists_key(flags->sort, key, strlen(shortest)) ||
	       lists_key(flags->fields, key, strlen(shortest));
}

void ksym_wait_keys_set_opts(const struct ksym_field_flags *flags, struct ksym_off_cpu_opts *opts)
{
	opts->by_state = has_key(flags, "state", "st");
	opts->names_waking_code = has_key(flags, "waker_symbol", "waker_");
}

struct ksym_error *ksym_wait_view_make(struct ksym_view *view, const struct ksym_perf_event *event,
				       struct ksym_view *counted)
{
	/* By whether the states are known, then by whether time on the CPU is included. */
	static const char *const aggregates[2][2] = {
		{ "total_time", "total_time,on_cpu,blocked_time" },
		{ "sleeping,uninterruptible,runnable", "on_cpu,sleeping,uninterruptible,runnable" },
	};
	bool has_states = event->attr.type == PERF_TYPE_TRACEPOINT;
	bool is_wall_clock = ksym_streq(event->name, KSYM_WALL_CLOCK_EVENT);

	view->flags.aggregates = has_key(&view->flags, "state", "st")
					 ? "total_time"
					 : aggregates[has_states][is_wall_clock];
	/* With children, a row is mostly a caller, whose own time is zero. */
	if (view->children)
		view->flags.aggregates = NULL;
	view->flags.default_sort =
		has_states && !view->children ? "comm,symbol,waker" : "comm,dso,symbol";
	KSYM_TRY(ksym_view_set_fields(view));
	counted->cells = view->cells;
	counted->key_cells = view->key_cells;
	counted->details = view->details;
	return NULL;
}
