/* SPDX-License-Identifier: MIT */
/*
 * What the counters read on each CPU or thread, and the totals that follow. The readings may come
 * from the kernel or from a recording.
 */
#ifndef KSYM_STAT_COUNTS_H
#define KSYM_STAT_COUNTS_H

#include "base/arena.h"
#include "stat/topology.h"

/* What each total covers. The numbers are those of perf's recordings. */
enum ksym_aggregation {
	KSYM_PER_CPU,
	KSYM_AGGREGATE_ALL,
	KSYM_PER_SOCKET,
	KSYM_PER_DIE,
	KSYM_PER_CLUSTER,
	KSYM_PER_CACHE,
	KSYM_PER_CORE,
	KSYM_PER_THREAD,
	KSYM_PER_NODE = 9,
	KSYM_AGGREGATIONS,
};

struct ksym_stat_value {
	uint64_t count, enabled, running;
};

/* One event on one CPU or thread; the other of the two is -1. */
struct ksym_stat_reading {
	int cpu, tid;
	int fd;				/* borrowed; or -1 */
	struct ksym_stat_value now;	/* since the start */
	struct ksym_stat_value before;	/* at the start of the interval */
	struct ksym_stat_value carried; /* the part of `now` from before its CPU went offline */
	uint64_t last_seen;		/* the clock behind a tool event */
	bool is_stored;			/* in a recording: a STAT record has given it */
};

struct ksym_stat_counter {
	const char *name, *unit;
	const char *cgroup; /* or NULL */
	double scale;	    /* to the unit */
	struct perf_event_attr attr;
	KSYM_VEC(struct ksym_stat_reading) readings; /* by CPU, then thread */

	size_t merged_into; /* the counter that shows its counts; or its own index */
	uint32_t core_type; /* on a hybrid CPU, the type of its core PMU; else 0 */
	size_t sibling;	    /* the same event on the next core PMU, in a ring; or its own index */
	bool is_supported;
	bool is_hidden;	  /* it gets no row */
	bool is_snapshot; /* a level, such as a cache's occupancy: an interval takes no difference
			   */
	bool per_package; /* all CPUs of a die read the same counter */
};

/* The mean of some values, and their spread. All zeros is empty. */
struct ksym_spread {
	double count, mean, squares;
};

void ksym_spread_add(struct ksym_spread *spread, double value);
/* The standard error of the mean. */
double ksym_spread_error(const struct ksym_spread *spread);

struct ksym_stat_total {
	double count; /* scaled for multiplexing, but not to the unit */
	double error; /* of the mean of several runs */
	double time;  /* the nanoseconds that `count` stands for */
	uint64_t enabled, running;
	unsigned int readings;
};

/* The CPUs or the thread of a total. */
struct ksym_stat_aggregate {
	int key[4];
	char label[64]; /* such as "S0-D0-C3" */
};

struct ksym_stat_thread {
	int tid;
	char comm[17];
};

/* Starts as all zeros, with `aggregation` set. */
struct ksym_counts {
	enum ksym_aggregation aggregation;
	bool no_scaling;
	KSYM_VEC(struct ksym_stat_counter) counters;
	struct ksym_topology cpus;
	KSYM_VEC(struct ksym_stat_thread) threads;

	KSYM_VEC(struct ksym_stat_aggregate) aggregates;
	struct ksym_stat_total *totals; /* see ksym_counts_total() */
	double elapsed;			/* the nanoseconds that the totals cover */

	struct ksym_stat_runs *runs; /* in the same order as `totals` */
	struct ksym_spread run_time;
	struct ksym_arena arena;
};

static inline struct ksym_stat_total *ksym_counts_total(const struct ksym_counts *counts,
							size_t counter, size_t aggregate)
{
	return &counts->totals[counter * counts->aggregates.len + aggregate];
}

/* Appends a counter with the unit that its attributes imply. NULL when memory is short. */
struct ksym_stat_counter *ksym_counts_add(struct ksym_counts *counts, const char *name,
					  const struct perf_event_attr *attr);
/* Makes two counters the same event on two core PMUs. */
void ksym_counts_join_siblings(struct ksym_counts *counts, size_t first, size_t later);
struct ksym_stat_reading *ksym_stat_reading_find(const struct ksym_stat_counter *counter, int cpu,
						 int tid);
int ksym_stat_readings_compare(const void *a, const void *b);
/* Whether an earlier CPU has read the same counter of a `per_package` event. */
bool ksym_stat_reading_is_repeat(const struct ksym_counts *counts,
				 const struct ksym_stat_counter *counter,
				 const struct ksym_stat_reading *reading);

/* Makes the aggregates, once the counters, CPUs and threads are there. */
struct ksym_error *ksym_counts_arrange(struct ksym_counts *counts);
/* Sets the totals from the readings: of the whole run, or of the interval, which it ends. */
void ksym_counts_sum(struct ksym_counts *counts, bool of_interval, uint64_t elapsed);
/* Keeps the totals of a run. After the last, the other sets the totals to their means. */
void ksym_counts_keep_run(struct ksym_counts *counts);
void ksym_counts_average(struct ksym_counts *counts);
void ksym_counts_free(struct ksym_counts *counts);

#endif
