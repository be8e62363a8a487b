// SPDX-License-Identifier: MIT
#include "analysis/durations.h"

#include <math.h>

#define HIGH_UNIT 0x1p32

struct ksym_tally_entry *ksym_tally_insert(struct ksym_tally *tally, uint64_t hash,
					   struct ksym_tally_key key)
{
	struct ksym_tally_entry *entry = malloc(sizeof(*entry));

	if (!entry || !ksym_index_add(&tally->index, hash, entry)) {
		free(entry);
		return NULL;
	}
	*entry = (struct ksym_tally_entry){ key, .minimum = UINT64_MAX };
	return entry;
}

void ksym_tally_free(struct ksym_tally *tally)
{
	struct ksym_tally_entry *entry;

	ksym_map_for_each(entry, &tally->index)
		free(entry);
	ksym_index_free(&tally->index);
}

void ksym_tally_put_cells(const struct ksym_tally_entry *entry, union ksym_cell *cells)
{
	cells[KSYM_DURATION_MINIMUM].number = entry->minimum;
	cells[KSYM_DURATION_MAXIMUM].number = entry->maximum;
	cells[KSYM_DURATION_UNTIMED].number = entry->untimed;
	cells[KSYM_DURATION_SQUARES_HIGH].number =
		(uint64_t)fmin(entry->squares / HIGH_UNIT, 0x1p63);
	cells[KSYM_DURATION_SQUARES_LOW].number = (uint64_t)fmod(entry->squares, HIGH_UNIT);
}

uint64_t ksym_duration_mean(const uint64_t *measures)
{
	uint64_t count = measures[KSYM_MEASURE_SAMPLES] -
			 measures[KSYM_MEASURE_CELLS + KSYM_DURATION_UNTIMED];

	return count ? measures[KSYM_MEASURE_PERIOD] / count : 0;
}

uint64_t ksym_duration_minimum(const uint64_t *measures)
{
	uint64_t minimum = measures[KSYM_MEASURE_CELLS + KSYM_DURATION_MINIMUM];

	return minimum == UINT64_MAX ? 0 : minimum;
}

struct ksym_duration_stats ksym_duration_stats_of(const uint64_t *measures)
{
	const uint64_t *cells = measures + KSYM_MEASURE_CELLS;
	double count = (double)(measures[KSYM_MEASURE_SAMPLES] - cells[KSYM_DURATION_UNTIMED]);
	double squares = (double)cells[KSYM_DURATION_SQUARES_HIGH] * HIGH_UNIT +
			 (double)cells[KSYM_DURATION_SQUARES_LOW];
	struct ksym_duration_stats stats = { (double)measures[KSYM_MEASURE_PERIOD] };

	if (count < 1)
		return stats;
	stats.minimum = (double)cells[KSYM_DURATION_MINIMUM];
	stats.maximum = (double)cells[KSYM_DURATION_MAXIMUM];
	stats.mean = stats.total / count;
	if (count > 1 && stats.mean > 0) {
		double variance = fmax(squares - stats.total * stats.mean, 0) / (count - 1);

		stats.error_percent = 100 * sqrt(variance / count) / stats.mean;
	}
	return stats;
}
