// SPDX-License-Identifier: MIT
#include "analysis/activity.h"

#include "base/parallel.h"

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

struct counting {
	struct ksym_activity *activity;
	const struct ksym_folded_stacks *fold;
	uint64_t first_slice;
	atomic_size_t samples, cells;
};

struct ksym_error *ksym_activity_init(struct ksym_activity *activity, unsigned int jobs)
{
	KSYM_TRY_ALLOC(activity->logs = calloc(jobs, sizeof(*activity->logs)));
	KSYM_TRY_ALLOC(activity->cells = calloc(jobs, sizeof(*activity->cells)));
	activity->jobs = jobs;
	return NULL;
}

void ksym_activity_free(struct ksym_activity *activity)
{
	for (unsigned int i = 0; i < activity->jobs; i++) {
		ksym_buf_free(&activity->logs[i].bytes);
		free(activity->cells[i].at);
		free(activity->cells[i].by_slice);
	}
	free(activity->logs);
	free(activity->stacks);
	free(activity->sample_slices);
	free(activity->deviations);
	free(activity->cells);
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
static struct ksym_error *reserve_samples(void *context, unsigned int worker KSYM_UNUSED,
					  size_t first, size_t end)
{
	struct counting *counting = context;
	struct ksym_folded_stack *const *stacks = counting->fold->stacks.at;
	size_t start = 0;

	for (size_t i = first; i < end; i++)
		start += stacks[i]->counts[KSYM_FOLD_SUBJECT].samples;
	start = atomic_fetch_add(&counting->samples, start);
	for (size_t i = first; i < end; i++) {
		struct ksym_count count = stacks[i]->counts[KSYM_FOLD_SUBJECT];

		counting->activity->stacks[i] = (struct ksym_activity_stack){
			start, start, count.samples ? count.period / count.samples : 0
		};
		start += count.samples;
	}
	return NULL;
}

static struct ksym_error *make_room(struct counting *counting)
{
	struct ksym_activity *activity = counting->activity;
	size_t stacks = counting->fold->stacks.len;

	KSYM_TRY_ALLOC(activity->stacks = calloc(stacks, sizeof(*activity->stacks)));
	KSYM_TRY(ksym_parallel_ranges(activity->jobs, stacks, reserve_samples, counting));
	activity->sample_slices = calloc(counting->samples + 1, sizeof(*activity->sample_slices));
	activity->deviations = calloc(counting->samples + 1, sizeof(*activity->deviations));
	KSYM_TRY_ALLOC(activity->sample_slices && activity->deviations);
	for (unsigned int i = 0; i < activity->jobs; i++) {
		struct ksym_activity_cells *cells = &activity->cells[i];

		cells->at = calloc(activity->slices, sizeof(*cells->at));
		cells->by_slice = calloc(activity->slices, sizeof(*cells->by_slice));
		KSYM_TRY_ALLOC(cells->at && cells->by_slice);
	}
	return NULL;
}

static void place_sample(struct ksym_activity *activity, struct ksym_activity_stack *stack,
			 uint32_t slice, uint64_t period)
{
	size_t place = atomic_fetch_add_explicit(&stack->end, 1, memory_order_relaxed);

	activity->sample_slices[place] = slice;
	if (period == stack->mean_period)
		return;
	activity->deviations[place] = period - stack->mean_period;
	if (!activity->has_deviations)
		activity->has_deviations = true;
}

/* A counting sort by stack. The fold lacks the stacks of events that it left out. */
static struct ksym_error *place_log(void *context, unsigned int worker KSYM_UNUSED, size_t index)
{
	const struct counting *counting = context;
	struct ksym_activity *activity = counting->activity;
	struct ksym_sample_log_reader reader = ksym_sample_log_open(&activity->logs[index]);
	struct ksym_logged_sample samples[BATCH];
	const struct ksym_folded_stack *stacks[BATCH];

	for (size_t count; (count = ksym_sample_log_read(&reader, samples, BATCH));) {
		for (size_t i = 0; i < count; i++)
			stacks[i] = ksym_fold_find_origin(counting->fold, samples[i].count);
		for (size_t i = 0; i < count; i++) {
			if (stacks[i])
				__builtin_prefetch(&activity->stacks[stacks[i]->index]);
		}
		for (size_t i = 0; i < count; i++) {
			uint64_t slice = samples[i].ms / activity->slice_ms - counting->first_slice;

			if (stacks[i])
				place_sample(activity, &activity->stacks[stacks[i]->index],
					     (uint32_t)slice, samples[i].period);
		}
	}
	ksym_buf_free(&activity->logs[index].bytes);
	return NULL;
}

/* Adds a stack's samples to `by_slice`, and lists their slices in `at`, in any order. */
static size_t add_up(const struct ksym_activity *activity, const struct ksym_activity_stack *stack,
		     const struct ksym_activity_cells *cells)
{
	bool has_deviations = activity->has_deviations;
	size_t count = 0;

	for (size_t i = stack->start, end = stack->end; i < end; i++) {
		struct ksym_count *sum = &cells->by_slice[activity->sample_slices[i]];

		if (!sum->samples++)
			cells->at[count++].slice = activity->sample_slices[i];
		sum->period += stack->mean_period + (has_deviations ? activity->deviations[i] : 0);
	}
	return count;
}

/* Moves the sums of the listed slices from `by_slice` to `at`. */
static void take_sums(const struct ksym_activity_cells *cells, size_t count)
{
	for (struct ksym_activity_cell *cell = cells->at; count--; cell++) {
		cell->count = cells->by_slice[cell->slice];
		cells->by_slice[cell->slice] = (struct ksym_count){ 0 };
	}
}

static int compare_slices(const void *left, const void *right)
{
	const struct ksym_activity_cell *a = left, *b = right;

	return KSYM_COMPARE(a->slice, b->slice);
}

size_t ksym_activity_find_cells(const struct ksym_activity *activity, unsigned int worker,
				uint32_t stack)
{
	const struct ksym_activity_cells *cells = &activity->cells[worker];
	size_t count = add_up(activity, &activity->stacks[stack], cells);

	if (count <= activity->slices / SORT_BELOW) {
		ksym_sort(cells->at, count, sizeof(*cells->at), compare_slices);
	} else {
		for (uint32_t slice = 0, found = 0; found < count; slice++) {
			cells->at[found].slice = slice;
			found += cells->by_slice[slice].samples > 0;
		}
	}
	take_sums(cells, count);
	return count;
}

static struct ksym_error *count_cells(void *context, unsigned int worker, size_t first, size_t end)
{
	struct counting *counting = context;
	const struct ksym_activity *activity = counting->activity;
	size_t total = 0;

	for (size_t i = first; i < end; i++) {
		size_t count = add_up(activity, &activity->stacks[i], &activity->cells[worker]);

		take_sums(&activity->cells[worker], count);
		total += count;
	}
	counting->cells += total;
	return NULL;
}

/* Makes the slices ten times as long until the cells are few enough. */
static struct ksym_error *merge_slices(struct counting *counting)
{
	struct ksym_activity *activity = counting->activity;
	size_t stacks = counting->fold->stacks.len, samples = counting->samples;

	while (samples > stacks + MOST_EXTRA_CELLS) {
		counting->cells = 0;
		KSYM_TRY(ksym_parallel_ranges(activity->jobs, stacks, count_cells, counting));
		if (counting->cells <= stacks + MOST_EXTRA_CELLS)
			break;
		for (size_t i = 0; i < samples; i++)
			activity->sample_slices[i] /= 10;
		activity->slices = (activity->slices + 9) / 10;
		activity->slice_ms *= 10;
	}
	return NULL;
}

struct ksym_error *ksym_activity_count(struct ksym_activity *activity,
				       const struct ksym_folded_stacks *fold)
{
	struct ksym_interval span = find_span(activity);
	struct counting counting = { activity, fold };

	if (span.first > span.last)
		return NULL;
	activity->slice_ms = choose_slice_ms(span.last - span.first);
	counting.first_slice = span.first / activity->slice_ms;
	activity->slices = (uint32_t)(span.last / activity->slice_ms - counting.first_slice + 1);

	KSYM_TRY(make_room(&counting));
	KSYM_TRY(ksym_parallel_for(activity->jobs, activity->jobs, place_log, &counting));
	return merge_slices(&counting);
}
