// SPDX-License-Identifier: MIT
/* Fills in page.html. profile.js describes the data. */
#include "base/json.h"
#include "base/parallel.h"
#include "output/flame/flame.h"
#include "perfdata/off_cpu.h"
#include "space/reason.h"
#include "table/diff.h"

static const char page[] = {
#include "page_html.inc"
	0
};

static const char style[] = {
#include "page_style.inc"
	0
};

static const char script[] = {
#include "page_script.inc"
	0
};

static void put_text(struct ksym_buf *out, const char *key, const char *text)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf printable = { 0 };

	ksym_buf_put_printable(&printable, text);
	ksym_json_string(out, key, ksym_buf_string(&printable));
	out->failed |= printable.failed;
}

static void put_kinds_and_reasons(struct ksym_buf *out)
{
	ksym_json_open(out, "kinds", '[');
	for (size_t kind = 0; kind < KSYM_CODE_KINDS; kind++) {
		ksym_json_open(out, NULL, '{');
		ksym_json_string(out, "title", ksym_code_styles[kind].title);
		ksym_json_number(out, "colour", ksym_code_styles[kind].colour);
		ksym_buf_putc(out, '}');
	}
	ksym_buf_putc(out, ']');

	ksym_json_open(out, "reasons", '[');
	for (enum ksym_reason reason = 0; reason < (int)KSYM_REASON_COUNT; reason++) {
		ksym_json_open(out, NULL, '{');
		ksym_json_string(out, "name", ksym_reason_name(reason));
		ksym_json_string(out, "text", ksym_reason_text(reason));
		ksym_buf_putc(out, '}');
	}
	ksym_buf_putc(out, ']');
}

static void put_comparison(struct ksym_buf *out)
{
	ksym_json_open(out, "comparison", '{');
	ksym_json_number(out, "rise", KSYM_FLAME_RISE);
	ksym_json_number(out, "fall", KSYM_FLAME_FALL);
	ksym_json_number(out, "noise", KSYM_FLAME_NOISE);
	ksym_buf_printf(out, ",\"standardErrors\":%g}", KSYM_NOISE_STANDARD_ERRORS);
}

static void put_waits(struct ksym_buf *out, const struct ksym_folded_stacks *fold)
{
	ksym_vec_for_each(each, &fold->events) {
		if (!ksym_event_times_waits(each->event))
			continue;
		ksym_json_open(out, "waits", '{');
		ksym_json_number(out, "event", each->event->index);
		ksym_json_bool(out, "isWallClock",
			       ksym_streq(each->event->name, KSYM_WALL_CLOCK_EVENT));
		ksym_json_number(out, "firstKind", KSYM_CODE_SLEEPING);
		ksym_json_number(out, "on", KSYM_FLAME_ON_CPU);
		ksym_json_number(out, "mixed", KSYM_FLAME_MIXED);
		ksym_json_number(out, "off", KSYM_FLAME_OFF_CPU);
		ksym_buf_putc(out, '}');
		return;
	}
}

static void put_advice(struct ksym_buf *out, const struct ksym_function *function)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf advice = { 0 };
	const char *as_caller = ksym_flame_caller_advice(function);

	ksym_flame_put_advice(&advice, function);
	if (advice.len)
		put_text(out, NULL, ksym_buf_string(&advice));
	if (as_caller)
		put_text(out, NULL, as_caller);
	out->failed |= advice.failed;
}

static void put_functions(struct ksym_buf *out, const struct ksym_function_set *functions)
{
	ksym_json_open(out, "functions", '[');
	ksym_vec_for_each(function, &functions->list) {
		ksym_json_open(out, NULL, '[');
		ksym_json_string(out, NULL, (*function)->name);
		ksym_json_string(out, NULL, (*function)->object);
		ksym_json_number(out, NULL, (*function)->kind);
		ksym_json_number(out, NULL, (*function)->reason);
		ksym_json_number(out, NULL, (*function)->inlined);
		put_advice(out, *function);
		ksym_buf_putc(out, ']');
	}
	ksym_buf_putc(out, ']');
}

/* Writes a list that has some numbers for each stack. `format` gives those of a range of stacks. */
static struct ksym_error *write_list(struct ksym_buf *out, const char *key, ksym_format_fn *format,
				     const struct ksym_flame *flame,
				     const struct ksym_text_sink *sink)
{
	ksym_json_open(out, key, '[');
	KSYM_TRY(ksym_text_flush(sink, out));
	KSYM_TRY(ksym_parallel_emit(flame->fold->jobs, ksym_range_count(flame->fold->stacks.len),
				    format, (void *)flame, sink));
	ksym_buf_putc(out, ']');
	return NULL;
}

static struct ksym_error *put_stacks(void *context, unsigned int worker KSYM_UNUSED, size_t range,
				     struct ksym_buf *out)
{
	const struct ksym_folded_stacks *fold = ((const struct ksym_flame *)context)->fold;
	size_t first = range * KSYM_ITEMS_PER_TASK, end = ksym_range_end(first, fold->stacks.len);

	ksym_buf_puts(out, first ? ",\n" : "");
	for (size_t index = first; index < end; index++) {
		const struct ksym_folded_stack *stack = fold->stacks.at[index];
		uint32_t shared =
			ksym_fold_shared_depth(index ? fold->stacks.at[index - 1] : NULL, stack);

		ksym_fold_prefetch(fold, index, end);
		ksym_json_number(out, NULL, stack->event);
		ksym_json_number(out, NULL, stack->pid < 0 ? 0 : (uint64_t)stack->pid + 1);
		for (int side = 0; side < (fold->compares ? KSYM_FOLD_SIDES : 1); side++) {
			ksym_json_number(out, NULL, stack->counts[side].samples);
			ksym_json_number(out, NULL, stack->counts[side].period);
		}
		ksym_json_number(out, NULL, shared);
		ksym_json_number(out, NULL, stack->depth - shared);
		for (uint32_t i = shared; i < stack->depth; i++)
			ksym_json_number(out, NULL, stack->ids[i]);
	}
	return NULL;
}

/* Periods are left out where the page can work them out from the stack's mean. */
static void put_cells(struct ksym_buf *out, const struct ksym_activity_cell *cells, size_t count,
		      struct ksym_count total)
{
	uint64_t mean = count ? total.period / total.samples : 0;
	bool has_periods = count && total.period % total.samples;

	for (size_t i = 0; i < count && !has_periods; i++)
		has_periods = cells[i].count.period != mean * cells[i].count.samples;
	ksym_json_number(out, NULL, 2 * count + has_periods);
	for (size_t i = 0; i < count; i++) {
		ksym_json_number(out, NULL, cells[i].slice - (i ? cells[i - 1].slice : 0));
		ksym_json_number(out, NULL, cells[i].count.samples);
		if (has_periods)
			ksym_json_number(out, NULL, cells[i].count.period);
	}
}

static struct ksym_error *put_stack_cells(void *context, unsigned int worker, size_t range,
					  struct ksym_buf *out)
{
	const struct ksym_flame *flame = context;
	const struct ksym_folded_stacks *fold = flame->fold;
	size_t first = range * KSYM_ITEMS_PER_TASK, end = ksym_range_end(first, fold->stacks.len);

	ksym_buf_puts(out, first ? ",\n" : "");
	for (size_t index = first; index < end; index++) {
		size_t count = ksym_activity_find_cells(flame->activity, worker, (uint32_t)index);

		ksym_fold_prefetch(fold, index, end);
		put_cells(out, flame->activity->cells[worker].at, count,
			  fold->stacks.at[index]->counts[KSYM_FOLD_SUBJECT]);
	}
	return NULL;
}

static struct ksym_error *put_activity(struct ksym_buf *out, const struct ksym_flame *flame,
				       const struct ksym_text_sink *sink)
{
	struct ksym_activity *activity = flame->activity;

	ksym_json_open(out, "activity", '{');
	ksym_json_number(out, "sliceMs", activity->slice_ms);
	ksym_json_number(out, "slices", activity->slices);
	KSYM_TRY(write_list(out, "cells", put_stack_cells, flame, sink));
	ksym_buf_putc(out, '}');
	return NULL;
}

static struct ksym_error *put_data(struct ksym_buf *out, const struct ksym_flame *flame,
				   const struct ksym_text_sink *sink)
{
	ksym_buf_putc(out, '{');
	ksym_json_bool(out, "inverted", flame->inverted);
	ksym_json_bool(out, "filtered", flame->filtered);
	if (flame->in_bytes)
		ksym_json_bool(out, "inBytes", true);
	put_kinds_and_reasons(out);
	if (flame->fold->compares)
		put_comparison(out);

	ksym_json_open(out, "events", '[');
	ksym_vec_for_each(event, &flame->fold->events)
		put_text(out, NULL, event->name);
	ksym_buf_putc(out, ']');

	put_waits(out, flame->fold);
	put_functions(out, &flame->fold->functions);
	KSYM_TRY(write_list(out, "stacks", put_stacks, flame, sink));
	if (flame->activity->slices > 1)
		KSYM_TRY(put_activity(out, flame, sink));
	ksym_buf_putc(out, '}');
	return NULL;
}

struct ksym_error *ksym_flame_write_page(const struct ksym_flame *flame,
					 const struct ksym_text_sink *sink)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };
	const char *rest = page;

	for (const char *slot; (slot = strstr(rest, "{{")); rest = strstr(slot, "}}") + 2) {
		ksym_buf_put(&out, rest, (size_t)(slot - rest));
		if (ksym_starts_with(slot, "{{title}}"))
			ksym_flame_put_markup(&out, flame->title);
		else if (ksym_starts_with(slot, "{{subtitle}}"))
			ksym_flame_put_markup(&out, flame->subtitle);
		else if (ksym_starts_with(slot, "{{style}}"))
			ksym_buf_puts(&out, style);
		else if (ksym_starts_with(slot, "{{script}}"))
			ksym_buf_puts(&out, script);
		else
			KSYM_TRY(put_data(&out, flame, sink));
	}
	ksym_buf_puts(&out, rest);
	return ksym_text_flush(sink, &out);
}
