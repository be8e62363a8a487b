/* SPDX-License-Identifier: MIT */
/* Gives the kernels a recording's sampled addresses, when they have a file to test against them. */
#ifndef KSYM_REPLAY_KERNEL_SAMPLES_H
#define KSYM_REPLAY_KERNEL_SAMPLES_H

#include "kernel/kernel.h"
#include "perfdata/record.h"

/* Ignores any record but a sample in a kernel. `time` is for one without a time stamp. */
struct ksym_error *ksym_kernel_samples_add_record(struct ksym_kernel_samples *samples,
						  const struct ksym_perf_header *header,
						  const struct ksym_perf_record *record,
						  uint64_t time);

struct ksym_replay;

/* At the end of the first pass: reads the file again for its samples, if a kernel asks for them. */
struct ksym_error *ksym_collect_kernel_samples(struct ksym_replay *replay);

/* The same for a pipe, whose first samples must be held back until the files have been tested. */
struct ksym_pipe_samples {
	enum {
		KSYM_PIPE_UNASKED,
		KSYM_PIPE_HOLDING,
		KSYM_PIPE_ADDING,
		KSYM_PIPE_DONE
	} state;
	uint64_t earliest; /* the sort time of the first sample in a kernel, once there is one */
	size_t added, next_test;
	uint64_t deadline; /* for live output, by ksym_now_ns() */
};

struct ksym_error *ksym_pipe_samples_add(struct ksym_replay *replay, struct ksym_pipe_samples *pipe,
					 const struct ksym_perf_record *record, uint64_t sort_time);
/* Before the samples up to a time are visited. Do not visit them while the state is HOLDING. */
struct ksym_error *ksym_pipe_samples_update(struct ksym_replay *replay,
					    struct ksym_pipe_samples *pipe, uint64_t up_to,
					    bool can_hold);

#endif
