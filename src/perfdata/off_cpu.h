/* SPDX-License-Identifier: MIT */
/* The events that `ksym record --off-cpu` and `perf record --off-cpu` add to a recording. */
#ifndef KSYM_PERFDATA_OFF_CPU_H
#define KSYM_PERFDATA_OFF_CPU_H

#include "perfdata/header.h"

#define KSYM_OFF_CPU_EVENT "offcpu-time"
#define KSYM_WALL_CLOCK_EVENT "wall-clock"

/* ksym's events are plain tracepoints with this in `config2`, which the kernel and perf ignore. */
#define KSYM_OFF_CPU_MARK UINT64_C(0x7570632d66666f) /* "off-cpu" */

static inline bool ksym_event_is_for_off_cpu(const struct ksym_perf_event *event)
{
	return event->attr.config2 == KSYM_OFF_CPU_MARK && event->attr.type == PERF_TYPE_TRACEPOINT;
}

static inline bool ksym_event_is_perfs_off_cpu(const struct ksym_perf_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE &&
	       event->attr.config == PERF_COUNT_SW_BPF_OUTPUT &&
	       (ksym_starts_with(event->name, KSYM_OFF_CPU_EVENT) ||
		ksym_streq(event->name, KSYM_WALL_CLOCK_EVENT));
}

/* A recent perf puts the call chain of a wait into the raw data, with no flag for it. */
static inline bool ksym_event_has_chains(const struct ksym_perf_event *event)
{
	return (event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) ||
	       ((event->attr.sample_type & PERF_SAMPLE_RAW) && ksym_event_is_perfs_off_cpu(event));
}

/* Whether the periods of its samples are nanoseconds of waits, each of another length. */
static inline bool ksym_event_times_waits(const struct ksym_perf_event *event)
{
	return ksym_event_is_perfs_off_cpu(event) || ksym_streq(event->name, KSYM_OFF_CPU_EVENT) ||
	       ksym_streq(event->name, KSYM_WALL_CLOCK_EVENT);
}

/* perf ends a recording with a total for each stack. Their times serve only to sort them last. */
#define KSYM_FIRST_TIME_OF_TOTAL ((uint64_t)UINT32_MAX << 32)

static inline bool ksym_is_time_of_total(uint64_t time)
{
	return time >= KSYM_FIRST_TIME_OF_TOTAL;
}

#endif
