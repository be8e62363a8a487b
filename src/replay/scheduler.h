/* SPDX-License-Identifier: MIT */
/*
 * Follows each thread on and off the CPU, through a recording's scheduler events. Give it the
 * samples and side-band records of a KSYM_ORDER_SERIAL visitor. It reads sched:sched_switch,
 * sched_waking, sched_wakeup and sched_wakeup_new, and the records of --switch-events. Without
 * sched_switch, samples of context-switches with a period of 1 serve as the switches out.
 */
#ifndef KSYM_REPLAY_SCHEDULER_H
#define KSYM_REPLAY_SCHEDULER_H

#include "replay/gaps.h"

enum ksym_wait_state {
	KSYM_ON_CPU,
	KSYM_WAIT_SLEEPING,	   /* S, I, T, t or P */
	KSYM_WAIT_UNINTERRUPTIBLE, /* D */
	KSYM_WAIT_RUNNABLE,
	KSYM_WAIT_BLOCKED, /* sleeping or uninterruptible: the recording does not say which */
	KSYM_WAIT_STATES,
};

/* "on-cpu", "sleeping", "uninterruptible", "runnable", "blocked". */
extern const char *const ksym_wait_state_names[KSYM_WAIT_STATES];

struct ksym_waker {
	enum ksym_waker_kind {
		KSYM_WAKER_NONE, /* not recorded, or the thread was preempted */
		KSYM_WAKER_THREAD,
		KSYM_WAKER_HARDIRQ,
		KSYM_WAKER_SOFTIRQ,
	} kind;
	int32_t pid, tid;	  /* of a thread, like `comm` */
	const char *comm;	  /* as in struct ksym_sample */
	struct ksym_frame *frame; /* the first caller outside the wake-up code, or NULL */
};

/* The thread's name, "[hardirq]" or "[softirq]"; NULL for none. */
static inline const char *ksym_waker_name(const struct ksym_waker *waker)
{
	if (waker->kind == KSYM_WAKER_HARDIRQ || waker->kind == KSYM_WAKER_SOFTIRQ)
		return waker->kind == KSYM_WAKER_HARDIRQ ? "[hardirq]" : "[softirq]";
	return waker->comm;
}

/* A thread's time off the CPU. A time is 0 if it is unknown. */
struct ksym_wait {
	uint64_t start; /* the switch out */
	uint64_t woken; /* when it became runnable: `start` if preempted, and never before that */
	uint64_t end;	/* the switch in */
	enum ksym_wait_state state; /* at the switch out */
	char letter;		    /* the same as ps shows it; 'R' if preempted, '?' if unknown */
	struct ksym_waker waker;
};

enum {
	KSYM_TASK_COMM_LEN = 16
};

struct ksym_sched_thread {
	int32_t kernel_tid; /* as in tracepoint fields; 0 for a CPU's idle task */
	/* As in its samples; they differ from the above in a pid namespace. `pid` may be -1. */
	int32_t pid, tid;
	const char *comm; /* of its latest switch out, as in struct ksym_sample; or NULL */
	char name[KSYM_TASK_COMM_LEN +
		  1]; /* by the latest tracepoint, or empty; padded with NULs */
	int32_t prio, cpu;

	bool is_running, is_dead;
	/* It has records of its own. A recording of some tasks names others too, but misses their
	 * runs. */
	bool is_followed;
	uint64_t switched_in; /* while it runs; 0 if unknown */
	/* The current wait. While the thread runs, that before: all zeros if it was not seen. */
	struct ksym_wait wait;

	/* Private. */
	int32_t queued_on; /* with `is_blind`: the CPU that it is known to wait for, or -1 */
	uint64_t last_switched_in, early_waking;
	struct ksym_waker early_waker;

	void *user;	/* for the caller, NULL at first */
	uint64_t own[]; /* `thread_size` bytes for the caller, zero at first */
};

/* What one record did. Its threads stay valid until the next record is given. */
struct ksym_sched_step {
	uint64_t time;
	/* Left the CPU, and has a new `wait`. If it `is_dead`, this is the last of it. */
	struct ksym_sched_thread *out;
	uint64_t ran_since;		/* only with `out`: its switch in; 0 if that is unknown */
	struct ksym_wait previous_wait; /* only with `out`: its wait before that */
	int32_t former_tid; /* only with `out`: its kernel_tid before an execve() in this run, or 0
			     */
	/* Came onto the CPU. After lost records, its wait's `start` and `woken` are 0. */
	struct ksym_sched_thread *in;
	struct ksym_sched_thread *woken; /* the target of any wake-up event */
};

/* Set the first four members, and zero the rest. */
struct ksym_scheduler {
	struct ksym_replay *replay;
	const struct ksym_gaps *gaps;
	size_t thread_size;
	void (*release)(void *own); /* optional: before a thread is freed */

	/* Each is NULL if it was not recorded. */
	const struct ksym_perf_event *switch_event, *waking_event, *wakeup_event, *new_event;
	uint64_t broken_waits; /* their start or end is missing, or records between were lost */
	struct ksym_map threads;
	bool misses_cpus; /* `switch_event` was open on only some */
	bool is_blind;	  /* and no records of --switch-events tell what ran on the others */

	/* Private. */
	struct ksym_switch_fields {
		const struct ksym_trace_field *comm, *pid, *prio, *target_cpu;
		size_t comm_end; /* if `comm` is an array of the usual size; else 0 */
	} prev, next, waking, wakeup, new, migration;
	const struct ksym_perf_event *migration_event;
	const struct ksym_trace_field *prev_state, *flags, *common_pid;
	struct ksym_map by_local_tid, wakeup_frames;
	struct ksym_sched_thread *dead;
	struct ksym_sched_thread
		*recent[64]; /* by kernel_tid: a hash's latency would show in each event */
	struct ksym_known_code {
		const char *name;
		bool is_scheduler;
	} known_code[64];      /* by the ids of recent frames */
	int32_t entered[1024]; /* the kernel_tid that came on last, by CPU modulo the size */
	bool in_namespace, is_per_task, has_old_states, may_shift_states, has_shifted_states;
};

/* Finds the events. Call it first, and from the visitor's `between`. */
struct ksym_error *ksym_scheduler_prepare(struct ksym_scheduler *scheduler);
void ksym_scheduler_free(struct ksym_scheduler *scheduler);

/* A record that is not the scheduler's gives a step without threads. */
struct ksym_error *ksym_scheduler_sample(struct ksym_scheduler *scheduler,
					 const struct ksym_sample *sample,
					 struct ksym_sched_step *step);
struct ksym_error *ksym_scheduler_sideband(struct ksym_scheduler *scheduler,
					   const struct ksym_perf_sideband *record,
					   struct ksym_sched_step *step);

/* A thread of a recent event, or NULL. Never an idle task. */
static inline struct ksym_sched_thread *
ksym_scheduler_recent(const struct ksym_scheduler *scheduler, int32_t kernel_tid)
{
	struct ksym_sched_thread *thread =
		scheduler->recent[(uint32_t)kernel_tid % ARRAY_SIZE(scheduler->recent)];

	return thread && thread->kernel_tid == kernel_tid ? thread : NULL;
}

/* True for a record of a switch that says no more than its sample did, and so may be left out. */
static inline bool ksym_scheduler_is_repeat(const struct ksym_scheduler *scheduler,
					    const struct ksym_perf_sideband *record)
{
	const struct ksym_sched_thread *thread = ksym_scheduler_recent(scheduler, record->tid);

	if (!thread || scheduler->in_namespace ||
	    (scheduler->is_per_task ? record->type != PERF_RECORD_SWITCH || !thread->is_followed
				    : record->type != PERF_RECORD_SWITCH_CPU_WIDE))
		return false;
	if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
		return !thread->is_running && thread->wait.state != KSYM_WAIT_BLOCKED;
	return thread->is_running;
}

/* The thread with a sample's tid, or NULL. */
struct ksym_sched_thread *ksym_scheduler_find(const struct ksym_scheduler *scheduler, int32_t tid);

/* The thread in which a sample was taken, or NULL. It may be exiting, or have changed its tid. */
struct ksym_sched_thread *ksym_scheduler_current(const struct ksym_scheduler *scheduler,
						 const struct ksym_perf_sample *sample);

/* How many frames at the start of a switch's call chain are the scheduler's; never all. */
uint32_t ksym_scheduler_frames(struct ksym_scheduler *scheduler, const struct ksym_sample *sample);
/* Sets `*out`, if NULL, to the first frame of a wake-up's call chain outside the wake-up code. */
struct ksym_error *ksym_scheduler_waking_frame(struct ksym_scheduler *scheduler,
					       const struct ksym_sample *sample,
					       struct ksym_frame **out);

#endif
