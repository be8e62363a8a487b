/* SPDX-License-Identifier: MIT */
/* The events that `ksym trace` opens, to record them or to show them live. */
#ifndef KSYM_CLI_TRACE_EVENTS_H
#define KSYM_CLI_TRACE_EVENTS_H

#include "analysis/syscall/trace.h"
#include "cli/record_args.h"

/* Adds the entries and exits of system calls, as the first events. */
struct ksym_error *trace_events_add_calls(struct record_args *args);

/*
 * Once the flags are parsed: has the kernel leave out the calls that `trace` does not need, and
 * those of ksym itself. With `wants_strings`, it adds the events for paths, or says why it cannot.
 */
struct ksym_error *trace_events_complete(struct record_args *args, const struct ksym_trace *trace,
					 bool has_workload, bool wants_strings);

/* Before the events start: lists the descriptors of `pids`, or with NULL those of a workload. */
struct ksym_error *trace_open_files_read(struct ksym_open_files *files, const char *pids);
/* Once they have started: drops those that have changed, which may have happened unseen. */
void trace_open_files_confirm(struct ksym_open_files *files);

#endif
