/* SPDX-License-Identifier: MIT */
/*
 * With leader sampling (-e '{a,b}:S'), a sample holds each counter's running total. It stands for
 * one sample of each counter that has moved, whose period is the distance.
 */
#ifndef KSYM_TIMELINE_COUNTERS_H
#define KSYM_TIMELINE_COUNTERS_H

#include "perfdata/record.h"
#include "timeline/queue.h"

struct ksym_counter_step {
	const struct ksym_perf_event *event;
	uint64_t id, period;
};

/* All zeros is empty. */
struct ksym_counters {
	struct ksym_map totals;
	struct ksym_arena arena;
	KSYM_VEC(struct ksym_counter_step) steps;
	KSYM_VEC(size_t) ends; /* of each record's steps */
};

static inline bool ksym_event_reads_counters(const struct ksym_perf_event *event)
{
	return (event->attr.sample_type & PERF_SAMPLE_READ) &&
	       (event->attr.read_format & PERF_FORMAT_ID);
}

/* Takes the next records in time order, and forgets the steps of those before. */
struct ksym_error *ksym_counters_advance(struct ksym_counters *counters,
					 const struct ksym_perf_header *header,
					 const struct ksym_queued *records, size_t count);
const struct ksym_counter_step *ksym_counters_steps(const struct ksym_counters *counters,
						    size_t record, size_t *count);
void ksym_counters_free(struct ksym_counters *counters);

#endif
