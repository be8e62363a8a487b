/* SPDX-License-Identifier: MIT */
/* Records that wait, with the chunks that hold them, until no earlier one can come. */
#ifndef KSYM_REPLAY_REORDER_BUFFER_H
#define KSYM_REPLAY_REORDER_BUFFER_H

#include "base/ordered_output.h"
#include "replay/batch.h"

struct ksym_held_chunk {
	struct ksym_perf_chunk chunk;
	uint64_t last_sort_time;
};

struct ksym_reorder_buffer {
	struct ksym_pass *pass;
	/* Optional: runs in parallel with each delivery, and may queue more records. */
	struct ksym_error *(*refill)(struct ksym_reorder_buffer *buffer);

	struct ksym_batch due; /* of the latest delivery */
	struct ksym_group_reads group_reads;

	char padding[128]; /* `refill` writes the rest while workers read the above */
	struct ksym_queue queue;
	KSYM_VEC(struct ksym_held_chunk) held;
	struct ksym_perf_chunks stale; /* spent by the delivery before that */
	struct ksym_ordered_output output;
};

/* Takes over a chunk whose wanted records are all in the queue. */
struct ksym_error *ksym_reorder_buffer_hold(struct ksym_reorder_buffer *buffer,
					    struct ksym_perf_chunk *chunk, uint64_t last_sort_time);
/* Moves the records up to a sort time into a batch, which has no spent chunks. */
struct ksym_error *ksym_reorder_buffer_take(struct ksym_reorder_buffer *buffer, uint64_t up_to,
					    struct ksym_batch *out);
/* Visits those records instead. The next delivery releases the chunks that are done. */
struct ksym_error *ksym_reorder_buffer_deliver(struct ksym_reorder_buffer *buffer, uint64_t up_to);
void ksym_reorder_buffer_free(struct ksym_reorder_buffer *buffer);

#endif
