/* SPDX-License-Identifier: MIT */
/*
 * An analysis turns a recording's samples into rows with columns of its own, as kmem does with
 * allocations. Its result is a profile, which every table, the browser and the flame graph can
 * show.
 */
#ifndef KSYM_ANALYSIS_ANALYSIS_H
#define KSYM_ANALYSIS_ANALYSIS_H

#include "table/stack_counter.h"

/* Events that `ksym NAME record` opens, with every sample and its raw data. */
struct ksym_event_set {
	const char *list; /* as for -e */
	bool needs_chains;
};

/* What the functions of an analysis work with. */
struct ksym_analysis_run {
	void *state; /* the analysis's own */
	struct ksym_replay *replay;
	struct ksym_stack_counter *counter; /* takes the rows */

	const struct ksym_analysis *analysis;
	struct ksym_matcher matcher;
};

struct ksym_analysis {
	const struct ksym_event_set
		*event_sets;		   /* the first is the default; the last has no list */
	const struct ksym_column *columns; /* for a view's `own_columns` */
	enum ksym_order order;
	unsigned int max_depth; /* frames that `sample` reads, even if no table shows call chains */

	/* Optional: before the first sample, and whenever a pipe may have brought more events. */
	struct ksym_error *(*prepare)(struct ksym_analysis_run *run);
	/*
	 * Gets every sample in the time range, whatever the other filters say: one thread may end
	 * what another began. It may add any number of rows to the counter, at once or later.
	 */
	struct ksym_error *(*sample)(struct ksym_analysis_run *run, struct ksym_worker *worker,
				     const struct ksym_sample *sample);
	/* Optional: after the last sample. */
	struct ksym_error *(*finish)(struct ksym_analysis_run *run);
};

/* Replays the recording. `opts->view` has the analysis's columns. */
struct ksym_error *ksym_analysis_collect(const struct ksym_analysis *analysis, void *state,
					 struct ksym_replay *replay,
					 const struct ksym_profile_opts *opts,
					 struct ksym_profile **out);

/* Whether the user's filters want a row for this sample, whose leaf is named. */
bool ksym_analysis_wants(const struct ksym_analysis_run *run, const struct ksym_sample *sample);

#endif
