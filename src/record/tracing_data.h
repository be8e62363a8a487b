/* SPDX-License-Identifier: MIT */
/* Makes perf's "tracing data", which perfdata/tracing.h reads. */
#ifndef KSYM_RECORD_TRACING_DATA_H
#define KSYM_RECORD_TRACING_DATA_H

#include "base/buf.h"
#include "base/error.h"

/* Appends what a recording needs to decode these tracepoints. `root` is tracefs. */
struct ksym_error *ksym_tracing_data(const char *root, const char *const *tracepoints, size_t count,
				     struct ksym_buf *out);

#endif
