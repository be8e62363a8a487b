/* SPDX-License-Identifier: MIT */
/* `inject -s`: gives the stack of each switch the time that a sched_stat event later reports. */
#ifndef KSYM_INJECT_SCHED_STAT_H
#define KSYM_INJECT_SCHED_STAT_H

#include "inject/edits.h"
#include "replay/replay.h"

/*
 * For each sample of sched_stat_sleep, _blocked, _iowait or _wait, adds a copy of the thread's
 * latest sched_switch sample, with the delay as its period. The samples of both kinds are dropped.
 */
struct ksym_error *ksym_inject_sched_stat(struct ksym_replay *replay,
					  struct ksym_perf_reader *reader,
					  struct ksym_edits *edits);

#endif
