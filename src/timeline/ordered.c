// SPDX-License-Identifier: MIT
/*
 * Time order for a surveyed file. The survey knows the earliest moment still to come, so the order
 * is exact without the recorder's round markers, and only overlapping chunks are held at once.
 */
#include "timeline/batch.h"

/* Enough for every core to have work, and little enough to stay in the cache. */
enum {
	BATCH_BYTES = 2 << 20,
	BATCH_RECORDS = 2048, /* which takes more bytes if each holds a copy of the stack */
};

struct merger {
	struct ksym_batch batch;
	size_t *chunks_read;  /* of each stream */
	uint64_t whole_up_to; /* the batch has every record up to this moment */
};

static struct ksym_error *queue_chunk(struct ksym_batch *batch, size_t stream,
				      const struct ksym_chunk_plan *plan, size_t *bytes)
{
	KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
	const struct ksym_timeline *timeline = batch->replay->timeline;
	const struct ksym_perf_header *header = timeline->header;
	struct ksym_perf_record record;

	KSYM_TRY(ksym_perf_reader_next(timeline->reader, stream, &chunk));
	for (size_t at = 0; at < chunk.size; at += record.size) {
		struct ksym_perf_sideband sideband;
		uint64_t moment = 0;

		record = ksym_perf_record_at(chunk.data + at, header->swap);
		ksym_perf_read_ahead(&record);
		if (!ksym_record_fits(&record, chunk.size - at))
			return ksym_timeline_changed(timeline);
		if (!ksym_batch_wants(batch, record.type))
			continue;
		if (record.type == PERF_RECORD_SAMPLE) {
			ksym_perf_sample_peek(header, &record, &moment);
			moment = ksym_sample_moment(timeline, moment, plan->position + at,
						    plan->moments.last);
		} else if (ksym_perf_sideband_decode(header, &record, &sideband)) {
			moment = timeline->traits.timed ? sideband.time : plan->position + at;
		}
		KSYM_TRY_ALLOC(ksym_queue_add(&batch->queue, KSYM_MIN(moment, plan->moments.last),
					      record.data));
	}
	*bytes += chunk.size;
	return ksym_batch_hold(batch, &chunk, plan->moments.last);
}

/* The plan of the unread chunk that may hold the earliest moment, or NULL at the end. */
static const struct ksym_chunk_plan *next_plan(const struct ksym_timeline *timeline,
					       const size_t *chunks_read, size_t *stream)
{
	const struct ksym_chunk_plan *best = NULL;

	for (size_t i = 0; i < timeline->plans.len; i++) {
		const struct ksym_stream_plan *plans = &timeline->plans.at[i];

		if (chunks_read[i] < plans->len &&
		    (!best ||
		     plans->at[chunks_read[i]].earliest_to_come < best->earliest_to_come)) {
			best = &plans->at[chunks_read[i]];
			*stream = i;
		}
	}
	return best;
}

/* What stays behind is sorted again, so it must not outweigh what is new. */
static bool is_due(const struct ksym_batch *batch, size_t bytes, size_t left_over)
{
	size_t records = batch->queue.items.len;

	return bytes >= (records < BATCH_RECORDS ? 4 : 1) * (size_t)BATCH_BYTES &&
	       records >= 2 * left_over;
}

static struct ksym_error *refill(struct ksym_batch *batch)
{
	struct merger *merger = container_of(batch, struct merger, batch);
	size_t stream, bytes = 0, left_over = batch->queue.items.len, due;
	const struct ksym_chunk_plan *plan;

	while ((plan = next_plan(batch->replay->timeline, merger->chunks_read, &stream)) &&
	       !is_due(batch, bytes, left_over)) {
		KSYM_TRY(queue_chunk(batch, stream, plan, &bytes));
		merger->chunks_read[stream]++;
	}
	merger->whole_up_to = plan ? plan->earliest_to_come : UINT64_MAX;
	return ksym_queue_sort(&batch->queue, merger->whole_up_to, &due);
}

struct ksym_error *ksym_replay_ordered(struct ksym_replay *replay)
{
	struct merger merger = {
		.batch = { .replay = replay, .refill = refill },
		.chunks_read = calloc(replay->timeline->plans.len, sizeof(size_t)),
	};
	struct ksym_error *err = merger.chunks_read ? refill(&merger.batch) : ksym_error_nomem();

	for (uint64_t up_to = 0; !err && up_to != UINT64_MAX;) {
		up_to = merger.whole_up_to;
		ksym_visit_progress(replay);
		err = ksym_batch_deliver(&merger.batch, up_to);
	}
	ksym_batch_free(&merger.batch);
	free(merger.chunks_read);
	return err;
}
