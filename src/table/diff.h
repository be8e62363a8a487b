/* SPDX-License-Identifier: MIT */
/* The tables of several recordings, paired row by row with those of the first. */
#ifndef KSYM_TABLE_DIFF_H
#define KSYM_TABLE_DIFF_H

#include "table/rows.h"

struct ksym_diff_opts {
	enum ksym_diff_method {
		KSYM_DIFF_DELTA_ABS, /* of percentages; the largest change first */
		KSYM_DIFF_DELTA,     /* the same; the largest rise first */
		KSYM_DIFF_RATIO,     /* of periods */
		KSYM_DIFF_WEIGHTED,  /* period * weight - baseline's period * its weight */
	} method;
	uint64_t baseline_weight, weight;
	/* The recording whose change orders the rows; 0: the baseline's share orders them. */
	unsigned int order;
	bool baseline_only; /* leave out rows that the baseline lacks */
};

struct ksym_diff_row {
	const struct ksym_row *keys;	/* any one of `sides` */
	const struct ksym_row *sides[]; /* by recording; NULL where it has no such row */
};

struct ksym_diff {
	struct ksym_diff_opts opts;
	/* By recording, of one event each and with one view. They outlive the comparison. */
	struct ksym_rows *const *tables;
	size_t table_count;

	KSYM_VEC(struct ksym_diff_row *) rows;
	struct ksym_arena arena;
};

/* Fills in `rows` from `tables`. Call ksym_diff_free() after a failure too. */
struct ksym_error *ksym_diff_pair_rows(struct ksym_diff *diff);
void ksym_diff_free(struct ksym_diff *diff);

struct ksym_count ksym_diff_count(const struct ksym_diff_row *row, size_t side);

/* Of the samples of the baseline and of recording `side`: the percentages in rows that both have.
 */
void ksym_diff_overlap(const struct ksym_diff *diff, size_t side, double *of_baseline,
		       double *of_side);

/* Chance alone moves a row further than this many standard errors once in a hundred times. */
#define KSYM_NOISE_STANDARD_ERRORS 2.576

/* Whether two shares, from 0 to 1, of so many samples in all are within noise of each other. */
bool ksym_shares_are_alike(double before, double after, uint64_t samples_before,
			   uint64_t samples_after);

struct ksym_change {
	bool defined; /* false if both rows are missing, or for a ratio to zero */
	bool is_noise;
	double value;
};

/* The change from the baseline to recording `side`. */
struct ksym_change ksym_diff_change(const struct ksym_diff *diff, const struct ksym_diff_row *row,
				    size_t side);

/* Whether an event is cpu-clock or task-clock, whose periods are nanoseconds. */
bool ksym_counts_time(const struct perf_event_attr *attr);

/*
 * The event of `other` that measures what `event` of `baseline` does, or NULL: the one of that
 * name, else the same counter under another name, or the other of cpu-clock and task-clock.
 */
const struct ksym_perf_event *ksym_diff_pair_event(const struct ksym_perf_header *baseline,
						   const struct ksym_perf_event *event,
						   const struct ksym_perf_header *other);

#endif
