/* SPDX-License-Identifier: MIT */
/* Records that wait, with the chunks that hold them, until no earlier one can come. */
#ifndef KSYM_REPLAY_REORDER_BUFFER_H
#define KSYM_REPLAY_REORDER_BUFFER_H

#include "replay/ordered_output.h"
#include "replay/pass.h"

struct ksym_held_chunk {
	struct ksym_perf_chunk chunk;
	uint64_t last_sort_time;
};

struct ksym_reorder_buffer {
	struct ksym_pass *pass;
	/* Optional: runs beside each delivery, and may add to the batch. */
	struct ksym_error *(*refill)(struct ksym_reorder_buffer *batch);

	struct ksym_queue queue;
	KSYM_VEC(struct ksym_held_chunk) held;
	KSYM_VEC(struct ksym_queued) due;	/* during a delivery */
	KSYM_VEC(struct ksym_perf_chunk) spent; /* no record of these is left in the queue */
	struct ksym_group_reads counters;
	struct ksym_ordered_output output;
};

static inline bool ksym_reorder_buffer_wants(const struct ksym_reorder_buffer *batch, uint32_t type)
{
	return type == PERF_RECORD_SAMPLE ||
	       (batch->pass->visitor->sideband && type < KSYM_PERF_RECORD_FIRST_USER_TYPE);
}

/* Takes over a chunk whose wanted records are all in the queue. */
struct ksym_error *ksym_reorder_buffer_hold(struct ksym_reorder_buffer *batch,
					    struct ksym_perf_chunk *chunk, uint64_t last_sort_time);
/* Visits the records up to that moment. Chunks with no later one go by the next delivery. */
struct ksym_error *ksym_reorder_buffer_deliver(struct ksym_reorder_buffer *batch, uint64_t up_to);
void ksym_reorder_buffer_free(struct ksym_reorder_buffer *batch);

#endif
