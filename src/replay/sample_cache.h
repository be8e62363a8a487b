/* SPDX-License-Identifier: MIT */
/*
 * Most samples repeat an earlier one. Each worker remembers where the recent ones were counted,
 * by a fingerprint of their setting and addresses, so that a repeat needs no decoding or locating.
 */
#ifndef KSYM_REPLAY_SAMPLE_CACHE_H
#define KSYM_REPLAY_SAMPLE_CACHE_H

#include "replay/pass.h"

/* Visits or counts each sample of a chunk. */
struct ksym_error *ksym_sample_cache_visit(const struct ksym_pass *pass,
					   struct ksym_pass_worker *worker,
					   const struct ksym_perf_chunk *chunk,
					   const struct ksym_chunk_plan *plan);
/* Adds what is still held back to the visitor's counts, and frees the worker's table. */
void ksym_sample_cache_finish(const struct ksym_pass *pass, struct ksym_pass_worker *worker);

#endif
