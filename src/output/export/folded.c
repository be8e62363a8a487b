// SPDX-License-Identifier: MIT
/* `export --format folded`: one stack a line, with its count. */
#include "analysis/folded_stacks.h"
#include "base/escape.h"
#include "output/export/export.h"
#include "perfdata/off_cpu.h"

/* Whether a reader would take the last word for the count of a differential line. */
static bool is_number(const char *word)
{
	return *word && !word[strspn(word, "0123456789.")];
}

/* Replaces what would split a frame. As in stackcollapse-perf, a root has no blanks. */
static void escape_frame(char *name, bool is_root)
{
	char *last_blank = strrchr(name, ' ');

	if (last_blank && (!last_blank[1] || is_number(last_blank + 1)))
		*last_blank = '_';
	if (is_root && *name == '#') /* starts a comment */
		*name = '_';
	for (; *name; name++) {
		if (*name == ';')
			*name = ':';
		else if (*name == ' ' && is_root)
			*name = '_';
	}
}

static void put_root(struct ksym_buf *out, const char *name)
{
	size_t start = out->len;

	ksym_buf_put_printable(out, name);
	ksym_buf_string(out);
	if (!out->failed)
		escape_frame(out->data + start, true);
}

/* Functions of one name in different objects need their objects if one stack calls both. */
static void find_ambiguous(const struct ksym_folded_stacks *fold, bool *needs_object)
{
	struct ksym_function *const *functions = fold->functions.list.at;

	for (size_t i = 1; i < fold->stacks.len; i++) {
		const struct ksym_folded_stack *a = fold->stacks.at[i - 1], *b = fold->stacks.at[i];
		uint32_t depth = ksym_fold_shared_depth(a, b);

		if (a->event == b->event && depth < a->depth && depth < b->depth &&
		    ksym_streq(functions[a->ids[depth]]->name, functions[b->ids[depth]]->name))
			needs_object[a->ids[depth]] = needs_object[b->ids[depth]] = true;
	}
}

/* Each function's text as a frame after the root, with the leading semicolon. */
static struct ksym_error *format_frames(struct ksym_folded_stacks *fold, struct ksym_bytes **out)
{
	KSYM_AUTO(ksym_freep) bool *needs_object = calloc(fold->functions.list.len, sizeof(bool));

	KSYM_TRY_ALLOC(needs_object && (*out = calloc(fold->functions.list.len, sizeof(**out))));
	find_ambiguous(fold, needs_object);
	ksym_vec_for_each(each, &fold->functions.list) {
		const struct ksym_function *function = *each;
		char *text = ksym_arena_printf(
			&fold->arena,
			needs_object[function->id] && *function->object ? ";%s (in %s)" : ";%s",
			function->name, function->object);

		KSYM_TRY_ALLOC(text);
		escape_frame(text + 1, false);
		(*out)[function->id] = (struct ksym_bytes){ (uint8_t *)text, strlen(text) };
	}
	return NULL;
}

static struct ksym_error *write_stacks(const struct ksym_export *job,
				       struct ksym_folded_stacks *fold)
{
	bool several_events = fold->stacks.at[0]->event != (*ksym_vec_last(&fold->stacks))->event;
	KSYM_AUTO(ksym_freep) struct ksym_bytes *frames = NULL;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };

	KSYM_TRY(format_frames(fold, &frames));
	ksym_vec_for_each(each, &fold->stacks) {
		const struct ksym_folded_stack *stack = *each;
		struct ksym_count count = stack->counts[KSYM_FOLD_SUBJECT];
		bool by_period =
			job->periods || ksym_event_times_waits(fold->events.at[stack->event].event);

		if (several_events) {
			put_root(&out, fold->events.at[stack->event].name);
			ksym_buf_putc(&out, ';');
		}
		put_root(&out, fold->functions.list.at[stack->ids[0]]->name);
		for (uint32_t i = 1; i < stack->depth; i++)
			ksym_buf_put(&out, frames[stack->ids[i]].data, frames[stack->ids[i]].size);
		ksym_buf_putc(&out, ' ');
		ksym_buf_put_decimal(&out, by_period ? count.period : count.samples, 0, ' ');
		ksym_buf_putc(&out, '\n');
		if (out.len >= KSYM_TEXT_PIECE)
			KSYM_TRY(ksym_text_flush(&job->sink, &out));
	}
	return ksym_text_flush(&job->sink, &out);
}

struct ksym_error *ksym_export_folded(const struct ksym_export *job)
{
	KSYM_AUTO(ksym_profile_freep) struct ksym_profile *profile = NULL;
	KSYM_AUTO(ksym_fold_free) struct ksym_folded_stacks fold = { 0 };
	struct ksym_export_filter filter = job->filter;

	fold.functions.inlines = job->filter.inlines;
	fold.functions.names_only = true;
	filter.merges_unmapped = true;
	KSYM_TRY(ksym_export_filter_collect(&filter, job->replay, KSYM_BY_COMM, &profile));
	KSYM_TRY(ksym_fold_make(&fold, &job->filter, profile, NULL));
	return fold.stacks.len ? write_stacks(job, &fold) : NULL;
}
