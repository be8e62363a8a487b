/* SPDX-License-Identifier: MIT */
/* What each event of a recording is to `trace`, and which ABI its calls have. */
#ifndef KSYM_ANALYSIS_SYSCALL_EVENTS_H
#define KSYM_ANALYSIS_SYSCALL_EVENTS_H

#include "analysis/syscall/trace.h"

/* The first four index `ksym_trace_tracepoints`. */
enum ksym_traced_kind {
	KSYM_TRACED_ENTRY,
	KSYM_TRACED_EXIT,
	KSYM_TRACED_EXEC_PATH,
	KSYM_TRACED_GETNAME,
	KSYM_TRACED_STRING,
	KSYM_TRACED_LISTED,
	KSYM_TRACED_IGNORED,
};

extern const struct ksym_analysis_tracepoint ksym_trace_tracepoints[];

/* Extends the trace's `kinds` to all events so far. Fails if one that is needed is missing. */
struct ksym_error *ksym_trace_find_events(struct ksym_analysis_run *run);

#endif
