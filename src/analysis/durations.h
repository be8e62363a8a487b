/* SPDX-License-Identifier: MIT */
/*
 * Statistics of durations, as the first columns of an analysis. A tally sums them up for one
 * thread, so that the shared table is touched once for each row and not for each event.
 */
#ifndef KSYM_ANALYSIS_DURATIONS_H
#define KSYM_ANALYSIS_DURATIONS_H

#include "table/profile.h"

/* The duration of something whose start or end is not known. */
#define KSYM_UNTIMED UINT64_MAX

/* A row's samples are the count, and its period is the sum. */
enum ksym_duration_cell {
	KSYM_DURATION_MINIMUM,
	KSYM_DURATION_MAXIMUM,
	KSYM_DURATION_UNTIMED,
	KSYM_DURATION_SQUARES_HIGH, /* the sum of squares overflows one cell at four seconds */
	KSYM_DURATION_SQUARES_LOW,
	KSYM_DURATION_CELLS,
};

/* Of the durations that are known; 0 for a row without any. */
uint64_t ksym_duration_mean(const uint64_t *measures);
uint64_t ksym_duration_minimum(const uint64_t *measures);

/* clang-format off */
#define KSYM_DURATION_COLUMNS \
	{ "shortest", "Min", KSYM_TYPE_TIME, KSYM_MINIMUM }, \
	{ "max_ns", "Max", KSYM_TYPE_TIME, KSYM_MAXIMUM }, \
	{ "untimed", "Untimed", KSYM_TYPE_COUNT, KSYM_SUM }, \
	{ "squares_high", "Squares, high", KSYM_TYPE_COUNT, KSYM_SUM }, \
	{ "squares_low", "Squares, low", KSYM_TYPE_COUNT, KSYM_SUM }

/* These have no cells, and so come after those of the analysis. */
#define KSYM_DURATION_TOTALS \
	{ "total_ns", "Total", KSYM_TYPE_TIME, KSYM_SUM, .measure = KSYM_MEASURE_PERIOD }, \
	{ "min_ns", "Min", KSYM_TYPE_TIME, KSYM_MINIMUM, .number = ksym_duration_minimum }, \
	{ "mean_ns", "Mean", KSYM_TYPE_TIME, KSYM_MEAN, .number = ksym_duration_mean }
/* clang-format on */

/* What the analysis tells rows apart by. */
struct ksym_tally_key {
	const void *site, *object;
	uint64_t number;
};

struct ksym_tally_entry {
	struct ksym_tally_key key;
	const struct ksym_stack *stack; /* NULL at first; for the analysis to set */
	struct ksym_count count;
	uint64_t minimum, maximum, untimed;
	double squares;
};

/* All zeros is empty. Its items are of struct ksym_tally_entry. */
struct ksym_tally {
	struct ksym_index index;
};

/* The slow path of ksym_tally_add(). */
struct ksym_tally_entry *ksym_tally_insert(struct ksym_tally *tally, uint64_t hash,
					   struct ksym_tally_key key);

/* Counts a duration, and gives its entry; NULL when memory is short. */
static inline struct ksym_tally_entry *ksym_tally_add(struct ksym_tally *tally, const void *site,
						      const void *object, uint64_t number,
						      uint64_t duration)
{
	uint64_t hash =
		ksym_hash_u64(((uint64_t)(uintptr_t)site << 20) + (uintptr_t)object + number);
	struct ksym_tally_entry *entry;

	ksym_index_for_each(entry, &tally->index, hash) {
		if (entry->key.site == site && entry->key.object == object &&
		    entry->key.number == number)
			break;
	}
	if (unlikely(!entry) &&
	    !(entry = ksym_tally_insert(tally, hash,
					(struct ksym_tally_key){ site, object, number })))
		return NULL;
	entry->count.samples++;
	if (duration == KSYM_UNTIMED) {
		entry->untimed++;
		return entry;
	}
	entry->count.period += duration;
	entry->minimum = KSYM_MIN(entry->minimum, duration);
	entry->maximum = KSYM_MAX(entry->maximum, duration);
	entry->squares += (double)duration * (double)duration;
	return entry;
}

void ksym_tally_free(struct ksym_tally *tally);

/* Fills the first KSYM_DURATION_CELLS cells. */
void ksym_tally_put_cells(const struct ksym_tally_entry *entry, union ksym_cell *cells);

/* In nanoseconds, of the durations that are known. */
struct ksym_duration_stats {
	double total, minimum, maximum, mean;
	double error_percent; /* the standard error of the mean, which perf calls "stddev" */
};

struct ksym_duration_stats ksym_duration_stats_of(const uint64_t *measures);

#endif
