/* SPDX-License-Identifier: MIT */
/*
 * Most samples repeat an earlier one. Each worker remembers where the recent ones were counted,
 * by a fingerprint of their setting and addresses, so that a repeat needs no decoding or locating.
 */
#ifndef KSYM_TIMELINE_REPEATS_H
#define KSYM_TIMELINE_REPEATS_H

#include "timeline/replay.h"

/* Visits or counts each sample of a chunk. */
struct ksym_error *ksym_repeats_visit(const struct ksym_replay *replay,
				      struct ksym_replay_worker *worker,
				      const struct ksym_perf_chunk *chunk,
				      const struct ksym_chunk_plan *plan);
/* Adds what is still held back to the visitor's counts, and frees the worker's table. */
void ksym_repeats_finish(const struct ksym_replay *replay, struct ksym_replay_worker *worker);

#endif
