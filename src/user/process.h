/* SPDX-License-Identifier: MIT */
/* Queries about a recorded process that may still run on this machine. */
#ifndef KSYM_USER_PROCESS_H
#define KSYM_USER_PROCESS_H

#include "base/file.h"

/* From /proc/PID/stat. */
struct ksym_process_stat {
	uint64_t start_ticks; /* since the boot */
	uint64_t stack;	      /* where it starts, which an exec changes */
	int32_t parent;
	bool has_execed; /* since its fork */
};

bool ksym_process_stat_read(int32_t pid, struct ksym_process_stat *out);
/* In nanoseconds since 1970, and up to a clock tick early. */
uint64_t ksym_process_started_at(const struct ksym_process_stat *process);
/* Whether the process may run in its parent's address space, as after vfork(). */
bool ksym_process_may_borrow_memory(int32_t pid);

/*
 * Whether a process with this pid runs here, and ran already at `recorded_at` (seconds since
 * 1970, or 0 for now). One that started later has only reused the pid.
 */
bool ksym_process_is_running(int32_t pid, int64_t recorded_at);
/* The pid by which a process knows itself, inside its pid namespace. */
int32_t ksym_process_inner_pid(int32_t pid);

/* A copy of this process's own vdso. Fails with ENOENT if it has none. */
struct ksym_error *ksym_own_vdso(struct ksym_blob *out);

#endif
