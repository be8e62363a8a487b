/* SPDX-License-Identifier: MIT */
/* Records that wait, with the chunks that hold them, until no earlier one can come. */
#ifndef KSYM_TIMELINE_BATCH_H
#define KSYM_TIMELINE_BATCH_H

#include "timeline/replay.h"
#include "timeline/turns.h"

struct ksym_held_chunk {
	struct ksym_perf_chunk chunk;
	uint64_t last_moment;
};

struct ksym_batch {
	struct ksym_replay *replay;
	/* Optional: runs beside each delivery, and may add to the batch. */
	struct ksym_error *(*refill)(struct ksym_batch *batch);

	struct ksym_queue queue;
	KSYM_VEC(struct ksym_held_chunk) held;
	KSYM_VEC(struct ksym_queued) due;	/* during a delivery */
	KSYM_VEC(struct ksym_perf_chunk) spent; /* no record of these is left in the queue */
	struct ksym_counters counters;
	struct ksym_turns turns;
};

static inline bool ksym_batch_wants(const struct ksym_batch *batch, uint32_t type)
{
	return type == PERF_RECORD_SAMPLE ||
	       (batch->replay->visitor->sideband && type < KSYM_PERF_RECORD_FIRST_USER_TYPE);
}

/* Takes over a chunk whose wanted records are all in the queue. */
struct ksym_error *ksym_batch_hold(struct ksym_batch *batch, struct ksym_perf_chunk *chunk,
				   uint64_t last_moment);
/* Visits the records up to that moment. Chunks with no later one go by the next delivery. */
struct ksym_error *ksym_batch_deliver(struct ksym_batch *batch, uint64_t up_to);
void ksym_batch_free(struct ksym_batch *batch);

#endif
