// SPDX-License-Identifier: MIT
#include "analysis/activity.h"

/* These limits keep a page small. docs/flamegraph.md states them. */
enum {
	WANTED_SLICES = 4000,	    /* more than a screen has pixels */
	WANTED_SLICE_MS = 100,	    /* short enough to single out a spike of a second */
	MOST_SLICES = 1000000,	    /* 27 hours, at WANTED_SLICE_MS */
	MOST_EXTRA_CELLS = 2000000, /* besides one for each stack */
};

enum {
	BATCH = 64,	  /* samples, whose cache misses overlap */
	SORT_BELOW = 128, /* sort cells if fewer than one in so many slices has one; else scan */
};

struct ksym_error *ksym_activity_init(struct ksym_activity *activity, unsigned int jobs)
{
	KSYM_TRY_ALLOC(activity->logs = calloc(jobs, sizeof(*activity->logs)));
	activity->jobs = jobs;
	return NULL;
}

void ksym_activity_free(struct ksym_activity *activity)
{
	for (unsigned int i = 0; i < activity->jobs; i++)
		ksym_buf_free(&activity->logs[i].bytes);
	free(activity->logs);
	free(activity->stacks);
	free(activity->sample_slices);
	free(activity->deviations);
	free(activity->cells);
	free(activity->by_slice);
}

/* The milliseconds of the first and the last sample. `first` is above `last` for none. */
static struct ksym_interval find_span(const struct ksym_activity *activity)
{
	struct ksym_interval span = { UINT64_MAX, 0 };

	for (unsigned int i = 0; i < activity->jobs; i++) {
		const struct ksym_sample_log *log = &activity->logs[i];

		if (log->bytes.len) {
			span.first = KSYM_MIN(span.first, log->earliest_ms);
			span.last = KSYM_MAX(span.last, log->latest_ms);
		}
	}
	return span;
}

static uint64_t choose_slice_ms(uint64_t length_ms)
{
	uint64_t slice_ms = 1;

	while (length_ms / slice_ms >= (slice_ms < WANTED_SLICE_MS ? WANTED_SLICES : MOST_SLICES))
		slice_ms *= 10;
	return slice_ms;
}

/* A stack's count says how much room its samples need at most. */
static struct ksym_error *make_room(struct ksym_activity *activity,
				    const struct ksym_folded_stacks *fold, size_t *total)
{
	KSYM_TRY_ALLOC(activity->stacks = calloc(fold->stacks.len, sizeof(*activity->stacks)));
	*total = 0;
	ksym_vec_for_each(stack, &fold->stacks) {
		struct ksym_count count = (*stack)->counts[KSYM_FOLD_SUBJECT];

		activity->stacks[(*stack)->index] = (struct ksym_activity_stack){
			*total, *total, count.samples ? count.period / count.samples : 0
		};
		*total += count.samples;
	}
	activity->sample_slices = calloc(*total + 1, sizeof(*activity->sample_slices));
	activity->deviations = calloc(*total + 1, sizeof(*activity->deviations));
	activity->cells = calloc(activity->slices, sizeof(*activity->cells));
	activity->by_slice = calloc(activity->slices, sizeof(*activity->by_slice));
	KSYM_TRY_ALLOC(activity->sample_slices && activity->deviations && activity->cells &&
		       activity->by_slice);
	return NULL;
}

static void place_sample(struct ksym_activity *activity, struct ksym_activity_stack *stack,
			 uint32_t slice, uint64_t period)
{
	if (period != stack->mean_period) {
		activity->deviations[stack->end] = period - stack->mean_period;
		activity->has_deviations = true;
	}
	activity->sample_slices[stack->end++] = slice;
}

/* A counting sort by stack. The fold lacks the stacks of events that it left out. */
static void place_log(struct ksym_activity *activity, const struct ksym_folded_stacks *fold,
		      const struct ksym_sample_log *log, uint64_t first_slice)
{
	struct ksym_sample_log_reader reader = ksym_sample_log_open(log);
	struct ksym_logged_sample samples[BATCH];
	const struct ksym_folded_stack *stacks[BATCH];

	for (size_t count; (count = ksym_sample_log_read(&reader, samples, BATCH));) {
		for (size_t i = 0; i < count; i++)
			ksym_map_prefetch(&fold->origins, samples[i].count);
		for (size_t i = 0; i < count; i++) {
			stacks[i] = ksym_map_get(&fold->origins, samples[i].count);
			if (stacks[i])
				__builtin_prefetch(&stacks[i]->index);
		}
		for (size_t i = 0; i < count; i++) {
			uint64_t slice = samples[i].ms / activity->slice_ms - first_slice;

			if (stacks[i])
				place_sample(activity, &activity->stacks[stacks[i]->index],
					     (uint32_t)slice, samples[i].period);
		}
	}
}

/* Adds a stack's samples to `by_slice`, and lists their slices in `cells`, in any order. */
static size_t add_up(struct ksym_activity *activity, const struct ksym_activity_stack *stack)
{
	size_t count = 0;

	for (size_t i = stack->start; i < stack->end; i++) {
		struct ksym_count *sum = &activity->by_slice[activity->sample_slices[i]];

		if (!sum->samples++)
			activity->cells[count++].slice = activity->sample_slices[i];
		sum->period += stack->mean_period;
		if (activity->has_deviations)
			sum->period += activity->deviations[i];
	}
	return count;
}

/* Moves the sums of the listed slices from `by_slice` to `cells`. */
static void take_sums(struct ksym_activity *activity, size_t count)
{
	for (struct ksym_activity_cell *cell = activity->cells; count--; cell++) {
		cell->count = activity->by_slice[cell->slice];
		activity->by_slice[cell->slice] = (struct ksym_count){ 0 };
	}
}

static int compare_slices(const void *left, const void *right)
{
	const struct ksym_activity_cell *a = left, *b = right;

	return KSYM_COMPARE(a->slice, b->slice);
}

size_t ksym_activity_find_cells(struct ksym_activity *activity, uint32_t stack)
{
	size_t count = add_up(activity, &activity->stacks[stack]);

	if (count <= activity->slices / SORT_BELOW) {
		ksym_sort(activity->cells, count, sizeof(*activity->cells), compare_slices);
	} else {
		for (uint32_t slice = 0, found = 0; found < count; slice++) {
			activity->cells[found].slice = slice;
			found += activity->by_slice[slice].samples > 0;
		}
	}
	take_sums(activity, count);
	return count;
}

static bool has_too_many_cells(struct ksym_activity *activity, size_t stacks, size_t samples)
{
	size_t most = stacks + MOST_EXTRA_CELLS, cells = 0;

	for (size_t i = 0; samples > most && cells <= most && i < stacks; i++) {
		size_t count = add_up(activity, &activity->stacks[i]);

		take_sums(activity, count);
		cells += count;
	}
	return cells > most;
}

/* Makes the slices ten times as long. */
static void merge_slices(struct ksym_activity *activity, size_t samples)
{
	for (size_t i = 0; i < samples; i++)
		activity->sample_slices[i] /= 10;
	activity->slices = (activity->slices + 9) / 10;
	activity->slice_ms *= 10;
}

struct ksym_error *ksym_activity_count(struct ksym_activity *activity,
				       const struct ksym_folded_stacks *fold)
{
	struct ksym_interval span = find_span(activity);
	uint64_t first_slice;
	size_t samples;

	if (span.first > span.last)
		return NULL;
	activity->slice_ms = choose_slice_ms(span.last - span.first);
	first_slice = span.first / activity->slice_ms;
	activity->slices = (uint32_t)(span.last / activity->slice_ms - first_slice + 1);

	KSYM_TRY(make_room(activity, fold, &samples));
	for (unsigned int i = 0; i < activity->jobs; i++) {
		place_log(activity, fold, &activity->logs[i], first_slice);
		ksym_buf_free(&activity->logs[i].bytes);
	}
	while (has_too_many_cells(activity, fold->stacks.len, samples))
		merge_slices(activity, samples);
	return NULL;
}
