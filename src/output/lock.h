/* SPDX-License-Identifier: MIT */
/* The tables of `lock contention` and `lock report`, in perf's layout. */
#ifndef KSYM_OUTPUT_LOCK_H
#define KSYM_OUTPUT_LOCK_H

#include "analysis/lock.h"

struct ksym_error *ksym_lock_write(const struct ksym_analysis_run *run, bool raw_addresses,
				   struct ksym_buf *out);

#endif
