/* SPDX-License-Identifier: MIT */
/*
 * An analysis turns a recording's samples into rows with columns of its own, as kmem does with
 * allocations. Its result is a profile, which text, JSON, the browser and flame graphs can show.
 */
#ifndef KSYM_ANALYSIS_ANALYSIS_H
#define KSYM_ANALYSIS_ANALYSIS_H

#include "table/stack_counter.h"

enum {
	KSYM_MAX_EVENT_SETS = 2,
	KSYM_MAX_ANALYSIS_TABLES = 4,
};

struct ksym_analysis_run;

struct ksym_analysis {
	/* What `ksym NAME record` opens, with a period of 1 and raw data. The first is the default.
	 */
	struct {
		const char *events; /* as for -e */
		bool needs_chains;
	} event_sets[KSYM_MAX_EVENT_SETS];

	const struct ksym_column *columns; /* those with a cell first; the last has no name */
	const char *aggregates, *ties;	   /* as in struct ksym_field_flags, for every table */
	struct ksym_table_spec {
		const char *name, *columns, *default_order;
	} tables[KSYM_MAX_ANALYSIS_TABLES];

	enum ksym_order order;
	unsigned int max_depth; /* frames that `sample` reads, even if no table shows call chains */

	/* First, and whenever a pipe may have brought more events. It sets each table's `event`. */
	struct ksym_error *(*prepare)(struct ksym_analysis_run *run);
	/*
	 * Gets every sample in the time range, whatever the other filters say: one thread may end
	 * what another began. It may add any number of rows to the counter, at once or later.
	 */
	struct ksym_error *(*sample)(struct ksym_analysis_run *run, struct ksym_worker *worker,
				     const struct ksym_sample *sample);
	struct ksym_error *(*finish)(struct ksym_analysis_run *run); /* optional */
};

/* It must not move. The caller sets the members above `replay`, and zeroes the rest. */
struct ksym_analysis_run {
	const struct ksym_analysis *analysis;
	void *state; /* the analysis's own */
	struct ksym_table_request {
		bool wanted;
		const char *order; /* the user's sort keys, or NULL */
		size_t max_rows;
		const struct ksym_perf_event *event; /* of its rows; NULL if it was not recorded */
	} requests[KSYM_MAX_ANALYSIS_TABLES];
	bool browsable; /* also count by thread and call chain */

	struct ksym_replay *replay;
	struct ksym_stack_counter *counter; /* takes the rows */
	struct ksym_matcher matcher;
	struct ksym_view views[KSYM_MAX_ANALYSIS_TABLES];
	struct ksym_tables tables; /* those that are wanted and were recorded */
	struct ksym_profile *profile;
};

/* Replays the recording. Of `opts`, it uses the filter and the progress. */
struct ksym_error *ksym_analysis_collect(struct ksym_analysis_run *run, struct ksym_replay *replay,
					 struct ksym_profile_opts opts);
void ksym_analysis_run_free(struct ksym_analysis_run *run);

/* Fails unless each key of a list is a column of a table: before the replay, of any table. */
struct ksym_error *ksym_analysis_check_order(const struct ksym_analysis_run *run, const char *keys);

/* Whether the user's filters want a row for this sample, whose leaf is named. */
bool ksym_analysis_wants(const struct ksym_analysis_run *run, const struct ksym_sample *sample);

#endif
