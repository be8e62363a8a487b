/* SPDX-License-Identifier: MIT */
/*
 * A sample's setting is all that decides where it is counted, but for its addresses: its event,
 * its thread, and the address spaces of that moment. Thousands of samples in a row share one.
 */
#ifndef KSYM_REPLAY_SAMPLE_CONTEXT_H
#define KSYM_REPLAY_SAMPLE_CONTEXT_H

#include "replay/pass.h"

struct ksym_sample_context {
	/* It holds for samples that agree in these three, strictly between the two moments. */
	uint64_t event_and_mode, task, cpu;
	uint64_t after, before;

	uint64_t print[2];
	/* False if the samples are filtered out, or differ in more than their addresses. */
	bool is_plain;
};

/* Fills in the moments and what follows them, from one sample. */
struct ksym_error *ksym_sample_context_find(const struct ksym_pass *pass,
					    struct ksym_pass_worker *worker,
					    struct ksym_sample *sample, uint64_t sort_time,
					    struct ksym_sample_context *sample_context);

/* Whether the chain stays within the address spaces that the sample's setting covers. */
bool ksym_sample_context_covers_chain(const struct ksym_perf_sample *fields);

#endif
