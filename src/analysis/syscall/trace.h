/* SPDX-License-Identifier: MIT */
/* `trace`: pairs the entries and exits of system calls, lists them, and sums them up. */
#ifndef KSYM_ANALYSIS_SYSCALL_TRACE_H
#define KSYM_ANALYSIS_SYSCALL_TRACE_H

#include "analysis/analysis.h"
#include "analysis/syscall/enums.h"
#include "analysis/syscall/tasks.h"

/* What ksym's recorder calls the events that carry strings. */
#define KSYM_STRINGS_EVENT "syscall_strings"
#define KSYM_PARTIAL_STRINGS_EVENT "syscall_strings_partial" /* if it left some calls out */
#define KSYM_EXEC_PATH_EVENT "syscall_exec_path"

/* On x86, the registers of the first two arguments of a 64-bit call: si and di. */
#define KSYM_X86_ARG_REGS (UINT64_C(3) << 4)

enum ksym_trace_table {
	KSYM_TRACE_CALLS,
	KSYM_TRACE_ERRORS,
	KSYM_TRACE_TOTAL_CALLS, /* these two are of all threads together */
	KSYM_TRACE_TOTAL_ERRORS,
};

enum ksym_trace_cell {
	KSYM_TRACE_SYSCALL = KSYM_DURATION_CELLS,
	KSYM_TRACE_NUMBER,
	KSYM_TRACE_ABI,
	KSYM_TRACE_ERRNO,
	KSYM_TRACE_FAILURES,
	KSYM_TRACE_CELLS,
};

struct ksym_trace;

/* Each appends to the trace's `text`. */
struct ksym_trace_lines {
	/* A call that has ended or, with `is_running`, the entry of one that has not. */
	void (*put_call)(struct ksym_trace *trace, const struct ksym_call *call, bool is_running);
	/* A tracepoint, or with a NULL `tracepoint` a page fault. */
	struct ksym_error *(*put_event)(struct ksym_trace *trace, struct ksym_worker *worker,
					const struct ksym_sample *sample,
					struct ksym_tracepoint *tracepoint);
};

/* The state of a run. The caller sets the members above `text`, and zeroes the rest. */
struct ksym_trace {
	KSYM_VEC(const char *) call_patterns, event_patterns; /* shell patterns; none: all */
	bool excludes_calls; /* `call_patterns` are the calls to leave out */
	bool no_calls;	     /* only other events are wanted */
	bool failures_only;
	uint64_t min_duration;
	unsigned int min_depth, max_depth; /* of call chains; 0: any */
	bool kernel_frames;

	const struct ksym_trace_lines *lines; /* NULL: only the tables are wanted */
	bool full_times, shows_cpu, hides_comm;
	unsigned int max_summary; /* rows of a thread, in text; 0: all */
	bool is_live;		  /* a call that blocks gets its line while it does */
	struct ksym_open_files open_files;
	uint64_t max_lines;    /* 0: any number */
	void (*on_full)(void); /* optional: runs once there are that many */

	struct ksym_buf text, scratch;
	uint64_t first_time, line_count;
	const struct ksym_abi *abi;
	bool is_x86_64, is_big_endian, has_strings, is_full;
	bool misses_calls;	 /* some were not recorded, and may have closed descriptors */
	KSYM_VEC(uint8_t) kinds; /* of each event */
	const struct ksym_perf_event *entry_event, *exit_event;
	struct ksym_map syscalls;
	struct ksym_trace_enums enums;
	struct ksym_traced_tasks tasks;
	struct ksym_traced_thread *entered; /* last, if nothing has been listed since */
};

extern const struct ksym_analysis ksym_trace_analysis;

bool ksym_trace_selects(const struct ksym_trace *trace, const char *call);
void ksym_trace_free(struct ksym_trace *trace);

#endif
