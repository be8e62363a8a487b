/* SPDX-License-Identifier: MIT */
/* Relates perf's default clock, which no system call reads, to the time of day. */
#ifndef KSYM_BASE_PERF_CLOCK_H
#define KSYM_BASE_PERF_CLOCK_H

#include "base/util.h"

/*
 * CLOCK_REALTIME minus the time stamps of this boot, in nanoseconds; 0 if the kernel refuses to
 * open an event. The first event of a task makes the kernel wait for RCU, so ask only when it
 * matters.
 */
uint64_t ksym_perf_clock_offset(void);

/* How far off a time of day may be that was worked out from that offset. */
uint64_t ksym_perf_clock_error(uint64_t wall);

/* CLOCK_REALTIME, in nanoseconds. */
uint64_t ksym_wall_now(void);

/* NTP slews the wall clock by at most 500 ppm against perf's default clock. */
#define KSYM_MAX_DRIFT(interval) ((interval) / 2000)

#endif
