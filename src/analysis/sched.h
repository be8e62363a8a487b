/* SPDX-License-Identifier: MIT */
/* How long each thread ran, slept and waited for a CPU, from the scheduler's tracepoints. */
#ifndef KSYM_ANALYSIS_SCHED_H
#define KSYM_ANALYSIS_SCHED_H

#include "analysis/row_cache.h"
#include "analysis/thread_key.h"
#include "replay/scheduler.h"
#include "table/rows.h"

/* The state of both is a struct ksym_sched. A row's period is its delay, or its time off the CPU.
 */
extern const struct ksym_analysis ksym_sched_latency_analysis, ksym_sched_timehist_analysis;

enum ksym_sched_table {
	KSYM_SCHED_BY_THREAD,
	KSYM_SCHED_BY_NAME, /* only in `latency` */
};

enum ksym_sched_cell {
	KSYM_SCHED_THREAD, /* a struct ksym_thread_key, like the next */
	KSYM_SCHED_NAME,
	/* From each wait. */
	KSYM_SCHED_DELAYS,
	KSYM_SCHED_DELAY,
	KSYM_SCHED_MAX_DELAY,
	KSYM_SCHED_MAX_DELAY_START,
	KSYM_SCHED_MAX_DELAY_END,
	KSYM_SCHED_SLEEP,
	KSYM_SCHED_IO_WAIT,
	KSYM_SCHED_PREEMPTED,
	/* Once from each thread. */
	KSYM_SCHED_THREADS,
	KSYM_SCHED_HIGHEST_TID,
	KSYM_SCHED_RUNTIME,
	KSYM_SCHED_RUNS,
	KSYM_SCHED_MIN_RUN,
	KSYM_SCHED_MAX_RUN,
	KSYM_SCHED_RUN_ERROR, /* the standard error of the mean run */
	KSYM_SCHED_MIGRATIONS,
	KSYM_SCHED_CELLS,
};

extern const struct ksym_column ksym_sched_columns[];

/* In place of a duration. */
#define KSYM_SCHED_UNSEEN UINT64_MAX	 /* it began before the recording, or did not happen */
#define KSYM_SCHED_LOST (UINT64_MAX - 1) /* records of it were lost */

/* One line of `timehist`. */
struct ksym_sched_line {
	enum ksym_sched_line_kind {
		KSYM_SCHED_SWITCH,
		KSYM_SCHED_WAKEUP,
		KSYM_SCHED_MIGRATION,
		KSYM_SCHED_LOSS,
	} kind;
	uint64_t time;
	int32_t cpu;
	const struct ksym_thread_key *thread; /* that was running; NULL for a loss */
	const struct ksym_thread_key *other;  /* the next, the woken or the migrated thread */

	/* Of a switch: the run that it ends, and the wait before that. */
	uint64_t wait, delay, before_migration, run;
	int32_t first_prio, prio;
	char state;
	struct ksym_frame *const *frames; /* without the scheduler's own */
	uint32_t depth;

	int32_t from_cpu, to_cpu;
	uint64_t lost;
};

struct ksym_sched_cpu {
	int32_t number;
	uint64_t idle;
	uint64_t idle_since; /* 0 unless it is idle now */
	bool has_switched;
};

/* The caller sets the members above `scheduler`, and zeroes the rest. */
struct ksym_sched {
	struct ksym_intervals prios; /* the wanted priorities; empty: all */
	/* Optional: appends a line of `timehist`, which the members below it choose. */
	void (*put_line)(const struct ksym_analysis_run *run, const struct ksym_sched_line *line,
			 struct ksym_buf *out);
	unsigned int max_stack;
	bool wakeups, migrations;
	bool next, state, prio, before_migration, cpu_visual, raw_addresses;

	struct ksym_scheduler scheduler;
	struct ksym_map families; /* each thread's pid and parent, by tid */
	struct ksym_strings names;
	struct ksym_row_cache cache;
	struct ksym_map cpus;
	struct ksym_sched_cpu *recent_cpus[256]; /* by number, modulo the size */
	uint32_t cpu_count;	     /* by the header, or by the samples if that is more */
	struct ksym_interval window; /* from the first switch to the last */
	uint64_t lines, switches;    /* that the filters have wanted so far */
	bool wants_all;		     /* no filter is set, and every CPU was recorded */
	bool has_idle_task;
	bool has_runtimes;	     /* the kernel's own, from sched:sched_stat_runtime */
	bool misses_runtimes;	     /* those that other tasks or CPUs account for */
	struct ksym_worker *worker;  /* NULL until the first sample */
	struct ksym_frame *no_frame; /* for a wait without a stack */
	struct ksym_buf held_lines;  /* of side-band records, until the next sample */
};

void ksym_sched_free(struct ksym_sched *sched);

/* The slow path of ksym_sched_time_in_range(). */
uint64_t ksym_sched_sum_ranges(const struct ksym_intervals *ranges, uint64_t from, uint64_t to);

/* How much of the time between the two lies in the ranges of --time. */
static inline uint64_t ksym_sched_time_in_range(const struct ksym_analysis_run *run, uint64_t from,
						uint64_t to)
{
	return likely(!run->matcher.times.len)
		       ? to - from
		       : ksym_sched_sum_ranges(&run->matcher.times, from, to);
}

/* sched_thread.c: each thread's identity and totals. Private to the analysis. */

struct ksym_sched_task {
	struct ksym_thread_key key;
	char name[KSYM_TASK_COMM_LEN + 1]; /* as the tracepoints give it; padded with NULs */
	int32_t kernel_tid;
	bool has_ended;
	bool is_wanted; /* by the filters for tasks */
	bool was_counted;
	bool is_followed; /* as in struct ksym_sched_thread */
	/* A wait that counts once the thread turns out to be followed. Its `end` is 0 for none. */
	struct ksym_wait first_wait;
	const struct ksym_stack
		*stack; /* of its latest switch out; NULL if the filters drop that */
	const struct ksym_stack *no_stack;
	int32_t first_prio;
	uint64_t left_at, migrated_at;
	uint64_t accounted_at; /* the latest sched_stat_runtime of this run, or 0 */
	int32_t accounted_on;  /* the CPU that it ran on then */

	uint64_t runtime, runs, run_total, first_run, min_run, max_run, migrations;
	double run_squares; /* the sum of the squared distances from the first run */
};

/* `name` may be empty. Each CPU has its own idle task, whose `kernel_tid` is 0. */
struct ksym_error *ksym_sched_task_find(struct ksym_analysis_run *run, int32_t kernel_tid,
					int32_t cpu, struct ksym_bytes name,
					struct ksym_sched_task **out);
/* The slow path of ksym_sched_task_of(). */
struct ksym_error *ksym_sched_task_update(struct ksym_analysis_run *run,
					  struct ksym_sched_thread *thread, int32_t cpu);

/* The task that ksym_sched_task_of() last gave for the thread, unless that is no longer its own. */
static inline struct ksym_sched_task *ksym_sched_last_task(const struct ksym_sched_thread *thread)
{
	struct ksym_sched_task *task = thread->user;

	return task && !task->has_ended && task->kernel_tid == thread->kernel_tid ? task : NULL;
}

/* A thread outside the recorder's pid namespace has the tid 0, and keeps the kernel's. */
static inline bool ksym_sched_has_other_ids(const struct ksym_sched_thread *thread,
					    const struct ksym_sched_task *task)
{
	return (thread->tid != task->key.tid || thread->pid != task->key.pid) && thread->tid > 0 &&
	       thread->pid > 0;
}

/* As ksym_sched_task_find(), and takes over the ids that the scheduler has found. */
static inline struct ksym_error *ksym_sched_task_of(struct ksym_analysis_run *run,
						    struct ksym_sched_thread *thread, int32_t cpu,
						    struct ksym_sched_task **out)
{
	*out = ksym_sched_last_task(thread);
	if (likely(*out && memcmp((*out)->name, thread->name, KSYM_TASK_COMM_LEN) == 0 &&
		   !ksym_sched_has_other_ids(thread, *out)))
		return NULL;
	KSYM_TRY(ksym_sched_task_update(run, thread, cpu));
	*out = thread->user;
	return NULL;
}

/* From a FORK or COMM record. */
struct ksym_error *ksym_sched_note_family(struct ksym_analysis_run *run,
					  const struct ksym_perf_sideband *record);

void ksym_sched_task_add_run(struct ksym_sched_task *task, uint64_t length);
struct ksym_error *ksym_sched_task_add_wait(struct ksym_analysis_run *run,
					    struct ksym_sched_task *task,
					    const struct ksym_wait *wait);
/* Counts the task's `first_wait` if it is followed, or else drops that. */
struct ksym_error *ksym_sched_task_settle(struct ksym_analysis_run *run,
					  struct ksym_sched_task *task, bool is_followed);
/* Counts the thread's totals. Its tid is then free for another thread. */
struct ksym_error *ksym_sched_task_end(struct ksym_analysis_run *run, int32_t kernel_tid);
struct ksym_error *ksym_sched_end_tasks(struct ksym_analysis_run *run);

#endif
