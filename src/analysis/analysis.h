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

/* A kprobe that `ksym NAME record` adds in this group for the length of the recording. */
#define KSYM_ANALYSIS_PROBE_GROUP "ksym_record"

struct ksym_analysis_probe {
	const char *event, *function;
	const char *arguments; /* as in kprobe_events, each with a blank before it */
};

struct ksym_analysis {
	/* What `ksym NAME record` opens, with a period of 1 and raw data. The first is the default.
	 */
	struct {
		const char *events; /* as for -e */
		bool needs_chains;
		/* Optional, and used only where the kernel has kprobes. The last has no event. */
		const struct ksym_analysis_probe *probes;
	} event_sets[KSYM_MAX_EVENT_SETS];

	const struct ksym_column *columns;    /* those with a cell first; the last has no name */
	const char *aggregates, *lead, *ties; /* as in struct ksym_field_flags, for every table */
	struct ksym_table_spec {
		const char *name, *columns, *default_order;
		const char *tie_keys; /* sort keys that are no column, and ask for the order of
					 `ties` */
	} tables[KSYM_MAX_ANALYSIS_TABLES];

	enum ksym_order order;
	size_t thread_size;	/* of its state for each thread: see ksym_analysis_thread() */
	unsigned int max_depth; /* frames that `sample` reads, even if no table shows call chains */

	/* First, and whenever a pipe may have brought more events. It sets each table's `event`. */
	struct ksym_error *(*prepare)(struct ksym_analysis_run *run);
	/*
	 * Gets every sample in the time range, whatever the other filters say: one thread may end
	 * what another began. It may add any number of rows to the counter, at once or later.
	 */
	struct ksym_error *(*sample)(struct ksym_analysis_run *run, struct ksym_worker *worker,
				     const struct ksym_sample *sample);
	/* Optional: the kernel's other records, such as context switches, in order with the
	 * samples. */
	struct ksym_error *(*sideband)(struct ksym_analysis_run *run,
				       const struct ksym_perf_sideband *record);
	struct ksym_error *(*finish)(struct ksym_analysis_run *run); /* optional */
};

/* A run must not move. The caller sets the members above `replay`, and zeroes the rest. */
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
	_Atomic bool any_wanted; /* a sample has passed the filters */
	struct ksym_map threads;
	struct ksym_arena arena; /* for the analysis to use too */
	struct ksym_view views[KSYM_MAX_ANALYSIS_TABLES];
	struct ksym_tables tables; /* those that are wanted and were recorded */
	struct ksym_profile *profile;
};

/* Replays the recording. Without a view in `opts`, it makes the views of the requested tables. */
struct ksym_error *ksym_analysis_collect(struct ksym_analysis_run *run, struct ksym_replay *replay,
					 struct ksym_profile_opts opts);
void ksym_analysis_run_free(struct ksym_analysis_run *run);

/* Fails unless each key of a list is a column of a table: before the replay, of any table. */
struct ksym_error *ksym_analysis_check_order(const struct ksym_analysis_run *run, const char *keys);

/* A thread's state, zeroed at first; NULL when memory is short. Only for KSYM_ORDER_SERIAL. */
void *ksym_analysis_thread(struct ksym_analysis_run *run, int32_t tid);

/* Whether the filters for CPUs, the host and guests want the sample. If not, it is in no total. */
bool ksym_analysis_wants_cpu(const struct ksym_analysis_run *run, const struct ksym_sample *sample);
/* Whether all the filters want a row for this sample, whose leaf is named. */
struct ksym_error *ksym_analysis_wants(struct ksym_analysis_run *run,
				       const struct ksym_sample *sample, bool *out);

#endif
