/* SPDX-License-Identifier: MIT */
/* The tables of `sched latency` and the lines of `sched timehist`, in perf's layout or as JSON. */
#ifndef KSYM_OUTPUT_SCHED_H
#define KSYM_OUTPUT_SCHED_H

#include "analysis/sched.h"

/* sched.c */
struct ksym_error *ksym_sched_write_latency(const struct ksym_analysis_run *run, bool raw_addresses,
					    struct ksym_buf *out);
/* Appends nothing unless the table was requested. */
struct ksym_error *ksym_sched_write_summary(const struct ksym_analysis_run *run, bool raw_addresses,
					    struct ksym_buf *out);

/* sched_lines.c. The first two are for `put_line`; the text has a heading before its first line. */
void ksym_sched_put_line(const struct ksym_analysis_run *run, const struct ksym_sched_line *line,
			 struct ksym_buf *out);
void ksym_sched_put_line_json(const struct ksym_analysis_run *run,
			      const struct ksym_sched_line *line, struct ksym_buf *out);

enum {
	KSYM_SCHED_NAME_WIDTH = 30
};

/* "comm[tid]", or "comm[tid/pid]" for a thread that is not its process's first. */
void ksym_sched_put_thread(struct ksym_buf *out, const struct ksym_thread_key *thread);
/* Milliseconds with three decimals and a blank. The whole ones take at least `width` columns. */
void ksym_sched_put_duration(struct ksym_buf *out, uint64_t nanoseconds, unsigned int width);
/* Seconds with six decimals, in at least `width` columns. */
void ksym_sched_put_time(struct ksym_buf *out, uint64_t nanoseconds, unsigned int width);

#endif
