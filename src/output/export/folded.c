// SPDX-License-Identifier: MIT
/* `export --format folded`: one stack a line, with its count. */
#include "analysis/folded_stacks.h"
#include "base/escape.h"
#include "base/parallel.h"
#include "output/export/export.h"
#include "perfdata/off_cpu.h"

struct writer {
	const struct ksym_export *job;
	struct ksym_folded_stacks *fold;
	/* By function. The text is that of a frame after the root, with the leading semicolon. */
	atomic_bool *needs_object;
	struct ksym_bytes *texts;
};

static void writer_free(struct writer *writer)
{
	free(writer->needs_object);
	free(writer->texts);
}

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
static struct ksym_error *find_ambiguous(void *context, unsigned int worker KSYM_UNUSED,
					 size_t first, size_t end)
{
	const struct writer *writer = context;
	const struct ksym_folded_stacks *fold = writer->fold;
	struct ksym_function *const *functions = fold->functions.list.at;

	for (size_t i = first ?: 1; i < end; i++) {
		const struct ksym_folded_stack *a = fold->stacks.at[i - 1], *b = fold->stacks.at[i];
		uint32_t depth = ksym_fold_shared_depth(a, b);

		ksym_fold_prefetch(fold, i, end);
		if (a->event == b->event && depth < a->depth && depth < b->depth &&
		    ksym_streq(functions[a->ids[depth]]->name, functions[b->ids[depth]]->name))
			writer->needs_object[a->ids[depth]] = writer->needs_object[b->ids[depth]] =
				true;
	}
	return NULL;
}

static struct ksym_error *format_frames(struct writer *writer)
{
	struct ksym_folded_stacks *fold = writer->fold;

	writer->needs_object = calloc(fold->functions.list.len, sizeof(*writer->needs_object));
	writer->texts = calloc(fold->functions.list.len, sizeof(*writer->texts));
	KSYM_TRY_ALLOC(writer->needs_object && writer->texts);
	KSYM_TRY(ksym_parallel_ranges(fold->jobs, fold->stacks.len, find_ambiguous, writer));
	ksym_vec_for_each(each, &fold->functions.list) {
		const struct ksym_function *function = *each;
		bool with_object = writer->needs_object[function->id] && *function->object;
		char *text = ksym_arena_printf(&fold->arena, with_object ? ";%s (in %s)" : ";%s",
					       function->name, function->object);

		KSYM_TRY_ALLOC(text);
		escape_frame(text + 1, false);
		writer->texts[function->id] = (struct ksym_bytes){ (uint8_t *)text, strlen(text) };
	}
	return NULL;
}

static struct ksym_error *put_stacks(void *context, unsigned int worker KSYM_UNUSED, size_t range,
				     struct ksym_buf *out)
{
	const struct writer *writer = context;
	const struct ksym_folded_stacks *fold = writer->fold;
	bool several_events = fold->stacks.at[0]->event != (*ksym_vec_last(&fold->stacks))->event;
	size_t first = range * KSYM_ITEMS_PER_TASK, end = ksym_range_end(first, fold->stacks.len);

	for (size_t index = first; index < end; index++) {
		const struct ksym_folded_stack *stack = fold->stacks.at[index];
		const struct ksym_fold_event *event = &fold->events.at[stack->event];
		struct ksym_count count = stack->counts[KSYM_FOLD_SUBJECT];
		bool by_period = writer->job->periods || ksym_event_times_waits(event->event);

		ksym_fold_prefetch(fold, index, end);
		if (several_events) {
			put_root(out, event->name);
			ksym_buf_putc(out, ';');
		}
		put_root(out, fold->functions.list.at[stack->ids[0]]->name);
		for (uint32_t i = 1; i < stack->depth; i++)
			ksym_buf_put(out, writer->texts[stack->ids[i]].data,
				     writer->texts[stack->ids[i]].size);
		ksym_buf_putc(out, ' ');
		ksym_buf_put_decimal(out, by_period ? count.period : count.samples, 0, ' ');
		ksym_buf_putc(out, '\n');
	}
	return NULL;
}

static struct ksym_error *write_stacks(const struct ksym_export *job,
				       struct ksym_folded_stacks *fold)
{
	KSYM_AUTO(writer_free) struct writer writer = { job, fold };

	KSYM_TRY(format_frames(&writer));
	return ksym_parallel_emit(fold->jobs, ksym_range_count(fold->stacks.len), put_stacks,
				  &writer, &job->sink);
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
