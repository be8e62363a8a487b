/* SPDX-License-Identifier: MIT */
/*
 * Turns a replay's scheduler events into samples of off-CPU time, for any visitor. Each has the
 * stack of a switch out, the time of the switch in, and the nanoseconds between them as its period.
 */
#ifndef KSYM_REPLAY_OFF_CPU_H
#define KSYM_REPLAY_OFF_CPU_H

#include "replay/scheduler.h"

/* What a sample of off-CPU time stands for. */
struct ksym_wait_share {
	enum ksym_wait_state state;	  /* 0 unless waits are split by state */
	uint64_t times[KSYM_WAIT_STATES]; /* nanoseconds in each state; their sum is the period */
	struct ksym_waker waker;
};

enum ksym_off_cpu_mode {
	KSYM_OFF_CPU_AS_RECORDED, /* beside the other events, if `record --off-cpu` was used */
	KSYM_OFF_CPU_NEVER,	  /* switches are samples like any other */
	KSYM_OFF_CPU_ONLY,
	KSYM_OFF_CPU_WALL_CLOCK, /* one event, with the time on the CPU too */
};

struct ksym_off_cpu_opts {
	enum ksym_off_cpu_mode mode;
	bool by_state;		 /* a wait gives two samples: before its wake-up, and after */
	bool names_waking_code;	 /* fill in the wakers' `frame` */
	bool prefers_wall_clock; /* in place of KSYM_OFF_CPU_AS_RECORDED, where that weighs */
};

/*
 * Before the first run. Renames the event that will carry the samples to "offcpu-time" or
 * "wall-clock". Fails if the mode needs events that the recording lacks.
 */
struct ksym_error *ksym_replay_weigh_off_cpu(struct ksym_replay *replay,
					     struct ksym_off_cpu_opts opts);
/* The event whose samples will have a `wait`, or NULL. */
const struct ksym_perf_event *ksym_replay_off_cpu_event(const struct ksym_replay *replay);
/* Whether the visitor gets this event's samples at all. */
bool ksym_replay_shows_event(const struct ksym_replay *replay, const struct ksym_perf_event *event);

/* The time of the first recorded sample, once a run has passed it. No wait starts earlier. */
uint64_t ksym_replay_off_cpu_start(const struct ksym_replay *replay);

/* What ksym_replay_run() does once samples are weighed. The visitor gets no side-band records. */
struct ksym_error *ksym_off_cpu_run(struct ksym_replay *replay, const struct ksym_visitor *outer);

#endif
