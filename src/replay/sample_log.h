/* SPDX-License-Identifier: MIT */
/* When each sample was taken and where it was counted, for a visitor that only counts. */
#ifndef KSYM_REPLAY_SAMPLE_LOG_H
#define KSYM_REPLAY_SAMPLE_LOG_H

#include "base/buf.h"
#include "base/cursor.h"

struct ksym_count;

struct ksym_logged_sample {
	uint64_t count; /* the address of its struct ksym_count */
	uint64_t ms, period;
};

/*
 * Each worker has its own, and appends to it in no particular order. A sample takes about six
 * bytes: each field's difference from the sample before, as a signed LEB128. All zeros is empty.
 */
struct ksym_sample_log {
	struct ksym_buf bytes;
	struct ksym_logged_sample last;
	uint64_t earliest_ms, latest_ms; /* unless it is empty */
	char padding[128];		 /* so that no two workers write to one cache line */
};

/* Leaves out a sample without a time stamp. Gives false when memory is short. */
KSYM_MUST_USE bool ksym_sample_log_add(struct ksym_sample_log *log, const struct ksym_count *count,
				       uint64_t time, uint64_t period);

struct ksym_sample_log_reader {
	struct ksym_cursor in;
	struct ksym_logged_sample last;
};

static inline struct ksym_sample_log_reader ksym_sample_log_open(const struct ksym_sample_log *log)
{
	return (struct ksym_sample_log_reader){ ksym_cursor_make(log->bytes.data, log->bytes.len,
								 false) };
}

/* Reads up to `most` samples, and gives their number: 0 at the end. */
size_t ksym_sample_log_read(struct ksym_sample_log_reader *reader, struct ksym_logged_sample *out,
			    size_t most);

#endif
