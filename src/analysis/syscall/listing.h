/* SPDX-License-Identifier: MIT */
/* What becomes of the calls that trace.c has paired: lines in time order, and rows. */
#ifndef KSYM_ANALYSIS_SYSCALL_LISTING_H
#define KSYM_ANALYSIS_SYSCALL_LISTING_H

#include "analysis/syscall/trace.h"

extern const struct ksym_column ksym_trace_columns[];

/* Sets the stack of the thread's call if the filters want it, and else clears it. */
struct ksym_error *ksym_trace_filter_call(struct ksym_analysis_run *run, struct ksym_worker *worker,
					  const struct ksym_sample *sample,
					  struct ksym_traced_thread *thread);

/* The thread has entered a call. */
void ksym_trace_list_entry(struct ksym_trace *trace, struct ksym_traced_thread *thread);
/* Its call is over, with or without an exit. Unless it `counts`, it only gets a line. */
struct ksym_error *ksym_trace_list_call(struct ksym_analysis_run *run,
					struct ksym_traced_thread *thread, bool counts);
struct ksym_error *ksym_trace_list_event(struct ksym_analysis_run *run, struct ksym_worker *worker,
					 const struct ksym_sample *sample);
/* Between two batches of samples: emits the lines so far. */
struct ksym_error *ksym_trace_flush(struct ksym_analysis_run *run);

/* Adds the thread's tally to the tables, under its last name. */
struct ksym_error *ksym_trace_add_rows(struct ksym_analysis_run *run,
				       const struct ksym_traced_thread *thread);

#endif
