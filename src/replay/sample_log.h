/* SPDX-License-Identifier: MIT */
/* When each sample was taken and where it was counted, for a visitor that only counts. */
#ifndef KSYM_REPLAY_SAMPLE_LOG_H
#define KSYM_REPLAY_SAMPLE_LOG_H

#include "base/vec.h"

struct ksym_count;

struct ksym_logged_sample {
	const struct ksym_count *count;
	uint64_t time, period;
};

/* Each worker has its own, and appends to it in no particular order. */
struct ksym_sample_log {
	KSYM_VEC(struct ksym_logged_sample) samples;
	char padding[128]; /* so that no two workers write to one cache line */
};

/* Leaves out a sample without a time stamp. Gives false when memory is short. */
static inline KSYM_MUST_USE bool ksym_sample_log_add(struct ksym_sample_log *log,
						     struct ksym_logged_sample sample)
{
	return !sample.time || sample.time == UINT64_MAX || ksym_vec_push(&log->samples, sample);
}

#endif
