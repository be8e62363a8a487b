/* SPDX-License-Identifier: MIT */
/* The state of counting, which the files of stat/ share. */
#ifndef KSYM_STAT_INTERNAL_H
#define KSYM_STAT_INTERNAL_H

#include <sys/resource.h>

#include "event/hotplug.h"
#include "event/tool.h"
#include "record/workload.h"
#include "stat/stat.h"

/* Each event has the counter of the same index. */
struct ksym_stat {
	const struct ksym_stat_options *options;
	struct ksym_counts counts;
	struct ksym_target target;
	struct ksym_event_fds fds;
	struct ksym_hotplug hotplug; /* if the target is CPU-wide */
	struct ksym_workload workload;
	struct ksym_control control;
	struct rlimit descriptor_limit; /* as ksym found it */
	size_t events_per_cgroup;
	bool is_arranged;

	int event_fd;	   /* readable once `wants_stop` is set */
	int child_signals; /* a signalfd for SIGCHLD */
	atomic_bool wants_stop;
	bool is_enabled;
	uint64_t enabled_at;		/* when `elapsed` was last brought up to date */
	uint64_t elapsed;		/* the time for which the counters were enabled */
	struct ksym_stat_result result; /* its CPU times are there once the workload has ended */
};

static inline bool ksym_event_is_uncore(const struct ksym_event *event)
{
	return event->pmu && !event->pmu->is_core && event->pmu->cpus.len;
}

static inline bool ksym_stat_is_optional(const struct ksym_stat *stat, size_t index)
{
	return index % stat->events_per_cgroup >= stat->options->first_optional;
}

/* plan.c: from events to counters. */

/* Repeats the events for each cgroup, mends the groups, and makes the counters. */
struct ksym_error *ksym_stat_plan(struct ksym_stat *stat);
/* Once it is known which events open: names, merges and hides counters, and makes aggregates. */
struct ksym_error *ksym_stat_arrange(struct ksym_stat *stat);

/* cgroups.c */

/* Repeats all events for each cgroup that a list of names and regular expressions gives. */
struct ksym_error *ksym_events_for_each_cgroup(struct ksym_events *events, const char *list);
struct ksym_error *ksym_events_check_cgroups(const struct ksym_events *events);

/* counters.c: the kernel's counters. */

/*
 * Closes the counters, but for one of each tracepoint, which it returns. The kernel takes tens of
 * milliseconds to unregister a tracepoint once its last counter is closed.
 */
struct ksym_event_fds ksym_stat_close(struct ksym_stat *stat);
struct ksym_error *ksym_stat_open(struct ksym_stat *stat);
/* With `before_exec`, those that the exec will enable are left alone. */
void ksym_stat_enable(struct ksym_stat *stat, bool enable, bool before_exec);
struct ksym_error *ksym_stat_read(struct ksym_stat *stat);
/* Replaces the counters of a CPU that has been offline. Their readings go on from where they were.
 */
struct ksym_error *ksym_stat_reopen_cpu(struct ksym_stat *stat, int cpu);

/* tool_counters.c: the tool events. */

struct ksym_error *ksym_tool_counter_open(struct ksym_stat *stat,
					  struct ksym_stat_counter *counter);
/* Updates the tool events. With `counted`, what their clocks gained since the last call counts. */
void ksym_tool_counters_update(struct ksym_stat *stat, bool counted);

#endif
