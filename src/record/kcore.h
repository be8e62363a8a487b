/* SPDX-License-Identifier: MIT */
/* A copy of the running kernel's code, in the place where perf looks for it. */
#ifndef KSYM_RECORD_KCORE_H
#define KSYM_RECORD_KCORE_H

#include "event/system.h"

/* Makes DIR/kcore_dir, with kallsyms, modules, and the parts of /proc/kcore that hold code. */
struct ksym_error *ksym_kcore_copy(const struct ksym_system *system, const char *directory);

#endif
