// SPDX-License-Identifier: MIT
#include "analysis/activity.h"

#define NSEC_PER_MSEC UINT64_C(1000000)

/* These limits keep a page small. docs/flamegraph.md states them. */
enum {
	WANTED_SLICES = 4000,	    /* more than a screen has pixels */
	WANTED_SLICE_MS = 100,	    /* short enough to single out a spike of a second */
	MOST_SLICES = 1000000,	    /* 27 hours, at WANTED_SLICE_MS */
	MOST_EXTRA_CELLS = 2000000, /* besides one for each stack */
};

/* A sample on its way into a cell. */
struct timed_sample {
	uint64_t period;
	uint32_t slice;
};

/* The logged samples, grouped by folded stack. */
struct grouped_samples {
	struct timed_sample *at;
	size_t *ends;	      /* by stack: where its samples end */
	uint64_t first_slice; /* counted from time 0 */
};

static void grouped_samples_free(struct grouped_samples *grouped)
{
	free(grouped->at);
	free(grouped->ends);
}

struct ksym_error *ksym_activity_init(struct ksym_activity *activity, unsigned int jobs)
{
	KSYM_TRY_ALLOC(activity->logs = calloc(jobs, sizeof(*activity->logs)));
	activity->jobs = jobs;
	return NULL;
}

void ksym_activity_free(struct ksym_activity *activity)
{
	for (unsigned int i = 0; i < activity->jobs; i++)
		ksym_vec_free(&activity->logs[i].samples);
	free(activity->logs);
	ksym_vec_free(&activity->cells);
}

static const struct ksym_folded_stack *stack_of(const struct ksym_folded_stacks *fold,
						const struct ksym_logged_sample *sample)
{
	return ksym_map_get(&fold->origins, (uintptr_t)sample->count);
}

/* The times of the first and the last sample that was folded. `first` is above `last` for none. */
static struct ksym_interval find_span(const struct ksym_activity *activity,
				      const struct ksym_folded_stacks *fold)
{
	struct ksym_interval span = { UINT64_MAX, 0 };

	for (unsigned int i = 0; i < activity->jobs; i++) {
		ksym_vec_for_each(sample, &activity->logs[i].samples) {
			if ((sample->time < span.first || sample->time > span.last) &&
			    stack_of(fold, sample)) {
				span.first = KSYM_MIN(span.first, sample->time);
				span.last = KSYM_MAX(span.last, sample->time);
			}
		}
	}
	return span;
}

static uint64_t choose_slice_ms(struct ksym_interval span)
{
	uint64_t length_ms = (span.last - span.first) / NSEC_PER_MSEC, slice_ms = 1;

	while (length_ms / slice_ms >= (slice_ms < WANTED_SLICE_MS ? WANTED_SLICES : MOST_SLICES))
		slice_ms *= 10;
	return slice_ms;
}

/* A counting sort. A stack's count says how much room its samples need at most. */
static struct ksym_error *group_by_stack(struct ksym_activity *activity,
					 const struct ksym_folded_stacks *fold,
					 struct grouped_samples *grouped)
{
	uint64_t slice_ns = activity->slice_ms * NSEC_PER_MSEC;
	size_t total = 0;

	KSYM_TRY_ALLOC(grouped->ends = calloc(fold->stacks.len, sizeof(*grouped->ends)));
	ksym_vec_for_each(stack, &fold->stacks) {
		grouped->ends[(*stack)->index] = total;
		total += (*stack)->counts[KSYM_FOLD_SUBJECT].samples;
	}
	KSYM_TRY_ALLOC(grouped->at = calloc(total + 1, sizeof(*grouped->at)));

	for (unsigned int i = 0; i < activity->jobs; i++) {
		ksym_vec_for_each(sample, &activity->logs[i].samples) {
			const struct ksym_folded_stack *stack = stack_of(fold, sample);
			uint64_t slice = sample->time / slice_ns - grouped->first_slice;

			if (stack)
				grouped->at[grouped->ends[stack->index]++] =
					(struct timed_sample){ sample->period, (uint32_t)slice };
		}
		ksym_vec_free(&activity->logs[i].samples);
	}
	return NULL;
}

static int compare_slices(const void *left, const void *right)
{
	const struct ksym_activity_cell *a = left, *b = right;

	return KSYM_COMPARE(a->slice, b->slice);
}

static struct ksym_error *make_cells(struct ksym_activity *activity,
				     const struct ksym_folded_stacks *fold,
				     const struct grouped_samples *grouped)
{
	/* By slice: 1 + the index of its latest cell. */
	KSYM_AUTO(ksym_freep) size_t *latest = calloc(activity->slices, sizeof(*latest));
	__auto_type cells = &activity->cells;
	size_t start = 0;

	KSYM_TRY_ALLOC(latest);
	for (uint32_t stack = 0; stack < fold->stacks.len; stack++) {
		size_t first_cell = cells->len;

		for (size_t i = start; i < grouped->ends[stack]; i++) {
			struct ksym_activity_cell empty = { stack, grouped->at[i].slice };

			if (latest[empty.slice] <= first_cell) {
				KSYM_TRY_ALLOC(ksym_vec_push(cells, empty));
				latest[empty.slice] = cells->len;
			}
			ksym_count_add(&cells->at[latest[empty.slice] - 1].count,
				       (struct ksym_count){ 1, grouped->at[i].period });
		}
		if (cells->len > first_cell + 1)
			ksym_sort(cells->at + first_cell, cells->len - first_cell,
				  sizeof(*cells->at), compare_slices);
		start += fold->stacks.at[stack]->counts[KSYM_FOLD_SUBJECT].samples;
	}
	return NULL;
}

/* Makes the slices ten times as long. */
static void merge_slices(struct ksym_activity *activity)
{
	struct ksym_activity_cell *last = activity->cells.at;

	last->slice /= 10;
	for (size_t i = 1; i < activity->cells.len; i++) {
		struct ksym_activity_cell cell = activity->cells.at[i];

		cell.slice /= 10;
		if (cell.stack == last->stack && cell.slice == last->slice)
			ksym_count_add(&last->count, cell.count);
		else
			*++last = cell;
	}
	activity->cells.len = (size_t)(last + 1 - activity->cells.at);
	activity->slices = (activity->slices + 9) / 10;
	activity->slice_ms *= 10;
}

struct ksym_error *ksym_activity_count(struct ksym_activity *activity,
				       const struct ksym_folded_stacks *fold)
{
	KSYM_AUTO(grouped_samples_free) struct grouped_samples grouped = { 0 };
	struct ksym_interval span = find_span(activity, fold);
	uint64_t slice_ns;

	if (span.first > span.last)
		return NULL;
	activity->slice_ms = choose_slice_ms(span);
	slice_ns = activity->slice_ms * NSEC_PER_MSEC;
	grouped.first_slice = span.first / slice_ns;
	activity->slices = (uint32_t)(span.last / slice_ns - grouped.first_slice + 1);

	KSYM_TRY(group_by_stack(activity, fold, &grouped));
	KSYM_TRY(make_cells(activity, fold, &grouped));
	while (activity->cells.len > fold->stacks.len + MOST_EXTRA_CELLS)
		merge_slices(activity);
	return NULL;
}
