/* SPDX-License-Identifier: MIT */
/* The output of `trace`: a line for each call, and the summary, in perf's layouts. */
#ifndef KSYM_OUTPUT_TRACE_H
#define KSYM_OUTPUT_TRACE_H

#include "analysis/syscall/trace.h"

extern const struct ksym_trace_lines ksym_trace_text_lines, ksym_trace_json_lines;

/* Appends the tables that the run has, if any. */
struct ksym_error *ksym_trace_write_summary(const struct ksym_analysis_run *run, bool raw_addresses,
					    struct ksym_buf *out);

#endif
