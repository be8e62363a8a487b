/* SPDX-License-Identifier: MIT */
/*
 * A thread that follows the kernel's code as it comes and goes, on all CPUs, whatever is being
 * recorded. It makes a piece for each module load and unload.
 */
#ifndef KSYM_CAPTURE_WATCH_H
#define KSYM_CAPTURE_WATCH_H

#include "capture/kernel_cache.h"
#include "capture/sampling.h"
#include "kernel/snapshot.h"
#include "perfdata/header.h"

struct ksym_watch;

/*
 * Starts to queue events; do this before the first snapshot is taken. The kernel tells an event
 * on a task only of that task's own BPF programs, so with `symbols` it watches for all of them.
 */
struct ksym_error *ksym_watch_new(const struct ksym_system *system,
				  const struct ksym_sampling *sampling, bool symbols,
				  struct ksym_notes *notes, struct ksym_watch **out);
void ksym_watch_free(struct ksym_watch *watch);

/* Whether it had the privilege for `symbols`. */
bool ksym_watch_has_symbols(const struct ksym_watch *watch);

/* Starts the thread, which rings `bell` when it has made a piece. */
struct ksym_error *ksym_watch_start(struct ksym_watch *watch, const struct ksym_snapshot *first,
				    const struct ksym_perf_header *header, int bell);
/*
 * Moves the records that are ready to `out`, and never waits for more. True if no piece is owed
 * for anything that happened before the call.
 */
bool ksym_watch_take(struct ksym_watch *watch, struct ksym_buf *out);
/* Makes the pieces that are owed, and ends the thread. */
void ksym_watch_stop(struct ksym_watch *watch);
/* Once it has stopped: the modules that were loaded at any time. */
const struct ksym_seen_modules *ksym_watch_modules(const struct ksym_watch *watch);

#endif
