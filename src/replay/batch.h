/* SPDX-License-Identifier: MIT */
/* A run of records in time order, and the visit of each. */
#ifndef KSYM_REPLAY_BATCH_H
#define KSYM_REPLAY_BATCH_H

#include "replay/internal.h"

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

KSYM_DEFINE_VEC(ksym_perf_chunks, struct ksym_perf_chunk);

/* All zeros is empty. */
struct ksym_batch {
	struct ksym_queued_records records;
	struct ksym_perf_chunks spent; /* no later batch has a record in these */
	const struct ksym_group_reads *group_reads;
	bool has_stacks; /* some samples hold a copy of the stack */
	bool is_direct;	 /* the visitor is lazy, and its filter wants every record */
};

static inline bool ksym_pass_wants_record(const struct ksym_pass *pass, uint32_t type)
{
	return type == PERF_RECORD_SAMPLE ||
	       (pass->visitor->sideband && type < KSYM_PERF_RECORD_FIRST_USER_TYPE);
}

/* Before a batch is visited. All batches of a pass share `group_reads`, and take their turns. */
struct ksym_error *ksym_batch_prepare(struct ksym_batch *batch, const struct ksym_pass *pass,
				      struct ksym_group_reads *group_reads);
/* Visits the records from `first` to just before `end`. Workers may do so at once. */
struct ksym_error *ksym_batch_visit(const struct ksym_batch *batch, const struct ksym_pass *pass,
				    struct ksym_pass_worker *worker, size_t first, size_t end);
void ksym_batch_free(struct ksym_batch *batch);

/* Leaves the vector empty. */
void ksym_chunks_release(struct ksym_perf_chunks *chunks);

#endif
