/* SPDX-License-Identifier: MIT */
/* Counts events while a workload runs, or on running tasks, CPUs or cgroups. */
#ifndef KSYM_STAT_STAT_H
#define KSYM_STAT_STAT_H

#include "event/fds.h"
#include "record/control.h"
#include "stat/counts.h"

enum {
	KSYM_STAT_WAIT_FOR_CONTROL = -1 /* as a delay */
};

struct ksym_stat_options {
	struct ksym_events *events;
	size_t first_optional;	/* from here on, an event that the machine lacks gets no row */
	const char *pmu_filter; /* of several PMUs with an event, only this one counts; or NULL */
	const char *cgroups;	/* names or patterns: each event counts in each; or NULL */
	bool no_inherit, all_user, all_kernel;

	struct ksym_target_spec target;
	bool all_threads;      /* every thread of the machine, one by one */
	char *const *workload; /* or NULL */
	bool stdout_is_taken;  /* the workload writes to standard error instead */

	enum ksym_aggregation aggregation;
	unsigned int cache_level; /* for KSYM_PER_CACHE; 0: the last */
	bool no_scaling, no_merge, hybrid_merge;

	int delay_ms;
	unsigned int interval_ms, interval_count, timeout_ms; /* 0: none */
	const char *control;				      /* or NULL */

	struct ksym_log *log;
	void *context;
	/* The events are open, and about to count. */
	struct ksym_error *(*on_open)(void *context);
	/* The totals are those of the interval that ended `time` nanoseconds after the start. */
	struct ksym_error *(*on_interval)(void *context, uint64_t time);
	void (*on_switch)(void *context, bool enabled);
};

struct ksym_stat_result {
	int status; /* the workload's, as waitpid() gives it; 0 if ksym ended it, but by a timeout
		     */
	bool has_cpu_times;
	uint64_t user_time, system_time;
};

struct ksym_stat;

/* The options must outlast it. */
struct ksym_error *ksym_stat_new(const struct ksym_stat_options *options, struct ksym_stat **out);
void ksym_stat_free(struct ksym_stat *stat);
KSYM_DEFINE_CLEANUP(struct ksym_stat, ksym_stat_free);

/*
 * Counts once, and leaves the totals of the whole run. It may be called again. The error's code is
 * EOPNOTSUPP if no event can be counted.
 */
struct ksym_error *ksym_stat_run(struct ksym_stat *stat, struct ksym_stat_result *out);
/* Ends the run, and the workload. Safe in a signal handler. */
void ksym_stat_stop(struct ksym_stat *stat);
/* Complete from the first `on_open` on. */
struct ksym_counts *ksym_stat_counts(struct ksym_stat *stat);

/* Whether there are events, and all belong to PMUs that count only whole CPUs or sockets. */
bool ksym_events_need_cpus(const struct ksym_events *events);

#endif
