/* SPDX-License-Identifier: MIT */
/*
 * A thread that follows module loads and unloads, and BPF programs, on all CPUs, whatever the
 * target is. It writes a snapshot for each load and unload.
 */
#ifndef KSYM_RECORD_MODULE_MONITOR_H
#define KSYM_RECORD_MODULE_MONITOR_H

#include "event/sampling.h"
#include "kernel/snapshot/snapshot.h"
#include "perfdata/header.h"
#include "record/kernel_cache.h"

struct ksym_module_monitor;

/*
 * Starts to queue events; call it before the first snapshot is taken. A per-task event gets KSYMBOL
 * records only for that task's BPF programs, so with `symbols` the monitor collects all of them.
 */
struct ksym_error *ksym_module_monitor_new(const struct ksym_system *system,
					   const struct ksym_sampling *sampling, bool symbols,
					   struct ksym_log *log, struct ksym_module_monitor **out);
void ksym_module_monitor_free(struct ksym_module_monitor *monitor);

/* Whether it had the privilege for `symbols`. */
bool ksym_module_monitor_has_symbols(const struct ksym_module_monitor *monitor);

/* Starts the thread, which signals `event_fd` when a snapshot is ready. */
struct ksym_error *ksym_module_monitor_start(struct ksym_module_monitor *monitor,
					     const struct ksym_snapshot *first,
					     const struct ksym_perf_header *header, int event_fd);
/*
 * Moves the records that are ready to `out`, without waiting. True if they cover every load and
 * unload before the call.
 */
bool ksym_module_monitor_take(struct ksym_module_monitor *monitor, struct ksym_buf *out);
/* Follows a CPU that has come online, and looks for what happened there meanwhile. */
void ksym_module_monitor_add_cpu(struct ksym_module_monitor *monitor, int cpu);
/* The current time, by the samples' clock. */
struct ksym_error *ksym_module_monitor_now(const struct ksym_module_monitor *monitor,
					   uint64_t *time);
/* Handles the queued loads and unloads, and ends the thread. */
void ksym_module_monitor_stop(struct ksym_module_monitor *monitor);
/* Once it has stopped: the modules that were loaded at any time. */
const struct ksym_seen_modules *
ksym_module_monitor_modules(const struct ksym_module_monitor *monitor);

#endif
