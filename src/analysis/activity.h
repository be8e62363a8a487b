/* SPDX-License-Identifier: MIT */
/* The samples of each folded stack over time, counted in slices of equal length. */
#ifndef KSYM_ANALYSIS_ACTIVITY_H
#define KSYM_ANALYSIS_ACTIVITY_H

#include "analysis/folded_stacks.h"

/* One stack's samples in one slice. */
struct ksym_activity_cell {
	uint32_t stack; /* its index among the folded stacks */
	uint32_t slice;
	struct ksym_count count;
};

/* All zeros is empty. */
struct ksym_activity {
	struct ksym_sample_log *logs; /* one for each job, to give to the replay */
	unsigned int jobs;

	uint64_t slice_ms; /* a power of ten */
	uint32_t slices;   /* from the first sample's to the last one's; 0 without time stamps */
	KSYM_VEC(struct ksym_activity_cell) cells; /* by stack, then by slice */
};

struct ksym_error *ksym_activity_init(struct ksym_activity *activity, unsigned int jobs);
void ksym_activity_free(struct ksym_activity *activity);

/*
 * Turns the logs into cells, and empties them. `fold` was made with `keeps_origins`, and its
 * subject is the profile whose samples were logged.
 */
struct ksym_error *ksym_activity_count(struct ksym_activity *activity,
				       const struct ksym_folded_stacks *fold);

#endif
