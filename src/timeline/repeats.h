/* SPDX-License-Identifier: MIT */
/*
 * Most samples repeat an earlier one. Each worker remembers where the recent ones were counted,
 * by a fingerprint of all that decides their frames, so that a repeat needs no locating.
 */
#ifndef KSYM_TIMELINE_REPEATS_H
#define KSYM_TIMELINE_REPEATS_H

#include "timeline/replay.h"

enum {
	KSYM_REPEATS_BATCH = 32
};

struct ksym_decoded_sample {
	struct ksym_sample sample;
	uint64_t moment;
};

/* Visits or counts up to KSYM_REPEATS_BATCH samples. A batch lets their cache misses overlap. */
struct ksym_error *ksym_repeats_visit(const struct ksym_replay *replay,
				      struct ksym_replay_worker *worker,
				      struct ksym_decoded_sample *batch, size_t count);
/* Adds what is still held back to the visitor's counts, and frees the worker's table. */
void ksym_repeats_finish(const struct ksym_replay *replay, struct ksym_replay_worker *worker);

#endif
