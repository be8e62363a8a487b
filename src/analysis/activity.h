/* SPDX-License-Identifier: MIT */
/* The samples of each folded stack over time, counted in slices of equal length. */
#ifndef KSYM_ANALYSIS_ACTIVITY_H
#define KSYM_ANALYSIS_ACTIVITY_H

#include "analysis/folded_stacks.h"

/* One stack's samples in one slice. */
struct ksym_activity_cell {
	uint32_t slice;
	struct ksym_count count;
};

/* Where a folded stack's samples lie in the activity's arrays. */
struct ksym_activity_stack {
	size_t start;
	atomic_size_t end;
	uint64_t mean_period;
};

/* The cells of one stack, and the space to find them in. */
struct ksym_activity_cells {
	struct ksym_activity_cell *at;
	struct ksym_count *by_slice;
};

/* All zeros is empty. */
struct ksym_activity {
	struct ksym_sample_log *logs; /* one for each job, to give to the replay */
	unsigned int jobs;

	uint64_t slice_ms; /* a power of ten */
	uint32_t slices;   /* from the first sample's to the last one's; 0 without time stamps */

	struct ksym_activity_stack *stacks; /* by index */
	uint32_t *sample_slices;	    /* by sample */
	/* By sample: its period minus its stack's mean. With a fixed period, it is never touched.
	 */
	uint64_t *deviations;
	atomic_bool has_deviations;

	struct ksym_activity_cells *cells; /* one for each job */
};

struct ksym_error *ksym_activity_init(struct ksym_activity *activity, unsigned int jobs);
void ksym_activity_free(struct ksym_activity *activity);

/*
 * Groups the logged samples by stack, and empties the logs. `fold` was made with `keeps_origins`,
 * and its subject is the profile whose samples were logged.
 */
struct ksym_error *ksym_activity_count(struct ksym_activity *activity,
				       const struct ksym_folded_stacks *fold);

/*
 * Fills the worker's `cells` for the stack of that index, by slice, and gives their number. Needs
 * `slices`.
 */
size_t ksym_activity_find_cells(const struct ksym_activity *activity, unsigned int worker,
				uint32_t stack);

#endif
