// SPDX-License-Identifier: MIT
/* Turns the totals that leader sampling reads into periods. */
#include "replay/batch.h"

static struct ksym_error *add_delta(struct ksym_group_reads *group_reads,
				    const struct ksym_perf_header *header,
				    const struct ksym_perf_sample *sample, uint64_t id,
				    uint64_t value)
{
	struct ksym_counter_delta delta = { ksym_map_get(&header->events_by_id, id), id };
	/* An inherited counter reports each thread's total apart. */
	uint64_t key = sample->event->attr.inherit ? ksym_hash_mix(id, (uint32_t)sample->tid) : id;
	uint64_t *total = ksym_map_get(&group_reads->totals, key);

	if (!total) {
		total = ksym_arena_alloc(&group_reads->arena, sizeof(*total));
		KSYM_TRY_ALLOC(total && ksym_map_put(&group_reads->totals, key, total));
	}
	/* A lower total is that of a new thread with a reused id. */
	delta.period = value >= *total ? value - *total : value;
	*total = value;
	if (delta.event && delta.period)
		KSYM_TRY_ALLOC(ksym_vec_push(&group_reads->deltas, delta));
	return NULL;
}

static struct ksym_error *add_deltas(struct ksym_group_reads *group_reads,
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
		return add_delta(group_reads, header, sample, ksym_perf_word(words, times + 1),
				 ksym_perf_word(words, 0));
	}
	for (size_t at = times + 1; at + stride <= words->count; at += stride)
		KSYM_TRY(add_delta(group_reads, header, sample, ksym_perf_word(words, at + 1),
				   ksym_perf_word(words, at)));
	return NULL;
}

struct ksym_error *ksym_group_reads_advance(struct ksym_group_reads *group_reads,
					    const struct ksym_perf_header *header,
					    const struct ksym_queued *records, size_t count)
{
	group_reads->deltas.len = group_reads->ends.len = 0;
	for (size_t i = 0; i < count; i++) {
		struct ksym_perf_record record =
			ksym_perf_record_at(records[i].record, header->swap);
		struct ksym_perf_sample sample;

		if (record.type == PERF_RECORD_SAMPLE &&
		    ksym_perf_sample_decode(header, &record, &sample) &&
		    ksym_event_reads_counters(sample.event))
			KSYM_TRY(add_deltas(group_reads, header, &sample));
		KSYM_TRY_ALLOC(ksym_vec_push(&group_reads->ends, group_reads->deltas.len));
	}
	return NULL;
}

const struct ksym_counter_delta *ksym_group_reads_deltas(const struct ksym_group_reads *group_reads,
							 size_t record, size_t *count)
{
	size_t first = record ? group_reads->ends.at[record - 1] : 0;

	*count = group_reads->ends.at[record] - first;
	return *count ? &group_reads->deltas.at[first] : NULL;
}

void ksym_group_reads_free(struct ksym_group_reads *group_reads)
{
	ksym_map_free(&group_reads->totals);
	ksym_arena_free(&group_reads->arena);
	ksym_vec_free(&group_reads->deltas);
	ksym_vec_free(&group_reads->ends);
}
