/* SPDX-License-Identifier: MIT */
/* Records that wait, with the chunks that hold them, until no earlier one can come. */
#ifndef KSYM_REPLAY_REORDER_BUFFER_H
#define KSYM_REPLAY_REORDER_BUFFER_H

#include "base/ordered_output.h"
#include "perfdata/record.h"
#include "replay/internal.h"
#include "replay/queue.h"
#include "replay/replay.h"

/*
 * group_reads.c: with leader sampling (-e '{a,b}:S'), a sample holds each counter's running total.
 * It stands for one sample of each counter that has advanced, whose period is the difference.
 */

struct ksym_counter_delta {
	const struct ksym_perf_event *event;
	uint64_t id, period;
};

/* All zeros is empty. */
struct ksym_group_reads {
	struct ksym_map totals;
	struct ksym_arena arena;
	KSYM_VEC(struct ksym_counter_delta) deltas;
	KSYM_VEC(size_t) ends; /* of each record's deltas */
};

/* Computes the deltas of the next records in time order, replacing those of the last call. */
struct ksym_error *ksym_group_reads_advance(struct ksym_group_reads *group_reads,
					    const struct ksym_perf_header *header,
					    const struct ksym_queued *records, size_t count);
const struct ksym_counter_delta *ksym_group_reads_deltas(const struct ksym_group_reads *group_reads,
							 size_t record, size_t *count);
void ksym_group_reads_free(struct ksym_group_reads *group_reads);

struct ksym_held_chunk {
	struct ksym_perf_chunk chunk;
	uint64_t last_sort_time;
};

struct ksym_reorder_buffer {
	struct ksym_pass *pass;
	/* Optional: runs in parallel with each delivery, and may queue more records. */
	struct ksym_error *(*refill)(struct ksym_reorder_buffer *buffer);

	struct ksym_queued_records due; /* during a delivery */
	struct ksym_group_reads group_reads;

	char padding[128]; /* `refill` writes the rest while workers read the above */
	struct ksym_queue queue;
	KSYM_VEC(struct ksym_held_chunk) held;
	KSYM_VEC(struct ksym_perf_chunk) spent; /* no record of these is left in the queue */
	struct ksym_ordered_output output;
	struct ksym_buf unwritten; /* with `refill`: a serial visitor's text of the last delivery */
};

static inline bool ksym_reorder_buffer_wants(const struct ksym_reorder_buffer *buffer,
					     uint32_t type)
{
	return type == PERF_RECORD_SAMPLE ||
	       (buffer->pass->visitor->sideband && type < KSYM_PERF_RECORD_FIRST_USER_TYPE);
}

/* Takes over a chunk whose wanted records are all in the queue. */
struct ksym_error *ksym_reorder_buffer_hold(struct ksym_reorder_buffer *buffer,
					    struct ksym_perf_chunk *chunk, uint64_t last_sort_time);
/*
 * Visits the records up to a sort time. The next delivery releases the chunks that are done. With
 * `refill`, it may also be the one to emit the text, unless `up_to` is UINT64_MAX.
 */
struct ksym_error *ksym_reorder_buffer_deliver(struct ksym_reorder_buffer *buffer, uint64_t up_to);
void ksym_reorder_buffer_free(struct ksym_reorder_buffer *buffer);

#endif
