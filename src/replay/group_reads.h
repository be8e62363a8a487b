/* SPDX-License-Identifier: MIT */
/*
 * With leader sampling (-e '{a,b}:S'), a sample holds each counter's running total. It stands for
 * one sample of each counter that has advanced, whose period is the difference.
 */
#ifndef KSYM_REPLAY_GROUP_READS_H
#define KSYM_REPLAY_GROUP_READS_H

#include "perfdata/record.h"
#include "replay/queue.h"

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

static inline bool ksym_event_reads_counters(const struct ksym_perf_event *event)
{
	return (event->attr.sample_type & PERF_SAMPLE_READ) &&
	       (event->attr.read_format & PERF_FORMAT_ID);
}

/* Computes the deltas of the next records in time order, replacing those of the last call. */
struct ksym_error *ksym_group_reads_advance(struct ksym_group_reads *group_reads,
					    const struct ksym_perf_header *header,
					    const struct ksym_queued *records, size_t count);
const struct ksym_counter_delta *ksym_group_reads_deltas(const struct ksym_group_reads *group_reads,
							 size_t record, size_t *count);
void ksym_group_reads_free(struct ksym_group_reads *group_reads);

#endif
