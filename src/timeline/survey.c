// SPDX-License-Identifier: MIT
/*
 * A file is walked twice. The first walk reads little but record headers, and applies every
 * side-band record. After it, any sample can be located, in any order and on any thread.
 */
#include "timeline/internal.h"

enum {
	BYTES_PER_CACHE_ENTRY = 256, /* of records: about two samples */
};

/*
 * Reading a kernel's symbols takes about as long as surveying a large file, so the two run side by
 * side, once the records that say which kernel it is have been seen.
 */
static struct ksym_error *warm_kernel_up(struct ksym_timeline *timeline)
{
	const struct ksym_sideband *sideband = &timeline->sideband;
	bool samples_kernel = false;

	ksym_vec_for_each(event, &timeline->header->events)
		samples_kernel |= !(*event)->attr.exclude_kernel;
	if (timeline->warmed_up || timeline->jobs == 1 || !samples_kernel ||
	    !timeline->traits.timed || timeline->traits.watches_modules ||
	    timeline->header->is_pipe ||
	    timeline->sample_times.first > timeline->sample_times.last ||
	    (sideband->has_pieces && !sideband->has_snapshot))
		return NULL;
	timeline->warmed_up = true;
	KSYM_TRY(ksym_sideband_apply(timeline, 0));
	ksym_machines_warm_up(&timeline->machines);
	return NULL;
}

static struct ksym_error *survey_chunk(struct ksym_timeline *timeline,
				       const struct ksym_perf_chunk *chunk,
				       struct ksym_chunk_plan *plan)
{
	struct ksym_range moments = { UINT64_MAX, 0 }, samples = timeline->sample_times;
	bool plain_samples = timeline->traits.timed && !timeline->traits.watches_modules;
	struct ksym_perf_record record;

	for (size_t at = 0; at < chunk->size; at += record.size) {
		uint64_t moment;

		record = ksym_perf_record_at(chunk->data + at, timeline->header->swap);
		if (record.type == PERF_RECORD_SAMPLE && plain_samples)
			ksym_perf_sample_peek(timeline->header, &record, &moment);
		else
			KSYM_TRY(ksym_sideband_note(timeline, &record, plan->position + at,
						    &moment));
		if (!moment || moment == UINT64_MAX)
			continue;
		moments.first = KSYM_MIN(moments.first, moment);
		moments.last = KSYM_MAX(moments.last, moment);
		if (record.type == PERF_RECORD_SAMPLE) {
			samples.first = KSYM_MIN(samples.first, moment);
			samples.last = KSYM_MAX(samples.last, moment);
		}
	}
	plan->moments = moments;
	timeline->sample_times = samples;
	return NULL;
}

static struct ksym_error *survey_stream(struct ksym_timeline *timeline, size_t stream,
					const struct ksym_visitor *visitor, uint64_t *position)
{
	struct ksym_stream_plan *plans = &timeline->plans.at[stream];
	uint64_t earliest = UINT64_MAX, done, total;

	for (;;) {
		KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
		struct ksym_chunk_plan plan = { .position = *position };

		KSYM_TRY(ksym_perf_reader_next(timeline->reader, stream, &chunk));
		if (!chunk.size)
			break;
		KSYM_TRY(ksym_sideband_take_header(timeline));
		if (plans->len)
			KSYM_TRY(warm_kernel_up(timeline));
		KSYM_TRY(survey_chunk(timeline, &chunk, &plan));
		KSYM_TRY_ALLOC(ksym_vec_push(plans, plan));
		*position += chunk.size;
		if (visitor && visitor->progress) {
			ksym_perf_reader_progress(timeline->reader, &done, &total);
			visitor->progress(visitor->context, done, total * KSYM_PROGRESS_PARTS);
		}
	}
	for (size_t i = plans->len; i--;) {
		/* A sample is looked up a nanosecond early if it ties with a later record. */
		earliest = KSYM_MIN(earliest, plans->at[i].moments.first - 1);
		plans->at[i].earliest_to_come = earliest;
	}
	return NULL;
}

struct ksym_error *ksym_timeline_survey(struct ksym_timeline *timeline,
					const struct ksym_visitor *visitor)
{
	size_t streams = ksym_perf_reader_streams(timeline->reader);
	uint64_t position = KSYM_FIRST_POSITION;

	timeline->started = true;
	timeline->sample_times = (struct ksym_range){ UINT64_MAX, 0 };
	for (size_t stream = 0; stream < streams; stream++) {
		KSYM_TRY_ALLOC(ksym_vec_push(&timeline->plans, (struct ksym_stream_plan){ 0 }));
		KSYM_TRY(survey_stream(timeline, stream, visitor, &position));
	}
	KSYM_TRY(ksym_sideband_take_header(timeline));
	KSYM_TRY(ksym_sideband_apply(timeline, UINT64_MAX));
	ksym_queue_free(&timeline->sideband.waiting);
	while (timeline->cache_entries > KSYM_FEWEST_CACHE_ENTRIES &&
	       timeline->cache_entries * timeline->jobs * BYTES_PER_CACHE_ENTRY > position)
		timeline->cache_entries /= 2;
	timeline->surveyed = true;
	return NULL;
}
