// SPDX-License-Identifier: MIT
#include "replay/group_reads.h"

static struct ksym_error *add_step(struct ksym_group_reads *counters,
				   const struct ksym_perf_header *header,
				   const struct ksym_perf_sample *sample, uint64_t id,
				   uint64_t value)
{
	struct ksym_counter_delta step = { ksym_map_get(&header->events_by_id, id), id };
	/* An inherited counter reports each thread's total apart. */
	uint64_t key = sample->event->attr.inherit ? ksym_hash_mix(id, (uint32_t)sample->tid) : id;
	uint64_t *total = ksym_map_get(&counters->totals, key);

	if (!total) {
		total = ksym_arena_alloc(&counters->arena, sizeof(*total));
		KSYM_TRY_ALLOC(total && ksym_map_put(&counters->totals, key, total));
	}
	/* A lower total is that of a new thread with a reused id. */
	step.period = value >= *total ? value - *total : value;
	*total = value;
	if (step.event && step.period)
		KSYM_TRY_ALLOC(ksym_vec_push(&counters->steps, step));
	return NULL;
}

static struct ksym_error *add_steps(struct ksym_group_reads *counters,
				    const struct ksym_perf_header *header,
				    const struct ksym_perf_sample *sample)
{
	const struct ksym_perf_words *words = &sample->read;
	uint64_t format = sample->event->attr.read_format;
	size_t times = !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
		       !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	size_t stride = format & PERF_FORMAT_LOST ? 3 : 2;

	if (!(format & PERF_FORMAT_GROUP)) {
		if (words->count < times + 2)
			return NULL;
		return add_step(counters, header, sample, ksym_perf_word(words, times + 1),
				ksym_perf_word(words, 0));
	}
	for (size_t at = times + 1; at + stride <= words->count; at += stride)
		KSYM_TRY(add_step(counters, header, sample, ksym_perf_word(words, at + 1),
				  ksym_perf_word(words, at)));
	return NULL;
}

struct ksym_error *ksym_group_reads_advance(struct ksym_group_reads *counters,
					    const struct ksym_perf_header *header,
					    const struct ksym_queued *records, size_t count)
{
	counters->steps.len = counters->ends.len = 0;
	for (size_t i = 0; i < count; i++) {
		struct ksym_perf_record record =
			ksym_perf_record_at(records[i].record, header->swap);
		struct ksym_perf_sample sample;

		if (record.type == PERF_RECORD_SAMPLE &&
		    ksym_perf_sample_decode(header, &record, &sample) &&
		    ksym_event_reads_counters(sample.event))
			KSYM_TRY(add_steps(counters, header, &sample));
		KSYM_TRY_ALLOC(ksym_vec_push(&counters->ends, counters->steps.len));
	}
	return NULL;
}

const struct ksym_counter_delta *ksym_group_reads_steps(const struct ksym_group_reads *counters,
							size_t record, size_t *count)
{
	size_t first = record ? counters->ends.at[record - 1] : 0;

	*count = counters->ends.at[record] - first;
	return *count ? &counters->steps.at[first] : NULL;
}

void ksym_group_reads_free(struct ksym_group_reads *counters)
{
	ksym_map_free(&counters->totals);
	ksym_arena_free(&counters->arena);
	ksym_vec_free(&counters->steps);
	ksym_vec_free(&counters->ends);
}
