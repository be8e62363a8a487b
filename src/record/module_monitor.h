/* SPDX-License-Identifier: MIT */
/*
 * A thread that follows the kernel's code as it comes and goes, on all CPUs, whatever is being
 * recorded. It makes a piece for each module load and unload.
 */
#ifndef KSYM_RECORD_MODULE_MONITOR_H
#define KSYM_RECORD_MODULE_MONITOR_H

#include "event/sampling.h"
#include "kernel/snapshot/snapshot.h"
#include "perfdata/header.h"
#include "record/kernel_cache.h"

struct ksym_module_monitor;

/*
 * Starts to queue events; do this before the first snapshot is taken. The kernel tells an event
 * on a task only of that task's own BPF programs, so with `symbols` it watches for all of them.
 */
struct ksym_error *ksym_module_monitor_new(const struct ksym_system *system,
					   const struct ksym_sampling *sampling, bool symbols,
					   struct ksym_log *log, struct ksym_module_monitor **out);
void ksym_module_monitor_free(struct ksym_module_monitor *monitor);

/* Whether it had the privilege for `symbols`. */
bool ksym_module_monitor_has_symbols(const struct ksym_module_monitor *monitor);

/* Starts the thread, which rings `bell` when it has made a piece. */
struct ksym_error *ksym_module_monitor_start(struct ksym_module_monitor *monitor,
					     const struct ksym_snapshot *first,
					     const struct ksym_perf_header *header, int event_fd);
/*
 * Moves the records that are ready to `out`, and never waits for more. True if no piece is owed
 * for anything that happened before the call.
 */
bool ksym_module_monitor_take(struct ksym_module_monitor *monitor, struct ksym_buf *out);
/* Makes the pieces that are owed, and ends the thread. */
void ksym_module_monitor_stop(struct ksym_module_monitor *monitor);
/* Once it has stopped: the modules that were loaded at any time. */
const struct ksym_seen_modules *
ksym_module_monitor_modules(const struct ksym_module_monitor *monitor);

#endif
