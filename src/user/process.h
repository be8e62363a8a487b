/* SPDX-License-Identifier: MIT */
/* What this machine can still tell of a recorded process. */
#ifndef KSYM_USER_PROCESS_H
#define KSYM_USER_PROCESS_H

#include "base/file.h"

/*
 * Whether a process with this pid runs here, and ran already at `recorded_at` (seconds since
 * 1970, or 0 for now). One that started later only has the recorded process's number.
 */
bool ksym_process_lives_on(int32_t pid, int64_t recorded_at);
/* The pid by which a process knows itself, inside its pid namespace. */
int32_t ksym_process_inner_pid(int32_t pid);

/* A copy of this process's own vdso. Fails with ENOENT if it has none. */
struct ksym_error *ksym_own_vdso(struct ksym_blob *out);

#endif
