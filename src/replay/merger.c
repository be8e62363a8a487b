// SPDX-License-Identifier: MIT
#include "replay/merger.h"

/* Enough for every core to have work, and little enough to stay in the cache. */
enum {
	BATCH_BYTES_PER_JOB = 1 << 20,
	BATCH_RECORDS_PER_JOB = 1024, /* wanted even if that takes more bytes, as stack copies do */
};

static KSYM_NOINLINE uint64_t sideband_time(const struct ksym_replay *replay, const uint8_t *data,
					    uint64_t position)
{
	const struct ksym_perf_record record = ksym_perf_record_at(data, replay->header->swap);
	struct ksym_perf_sideband sideband;

	if (!ksym_perf_sideband_decode(replay->header, &record, &sideband))
		return 0;
	return replay->traits.timed ? sideband.time : position;
}

/* `is_plain`: in the byte order of the host, and without merged guests. It is a constant. */
static KSYM_ALWAYS_INLINE struct ksym_error *queue_records(struct ksym_reorder_buffer *buffer,
							   const struct ksym_chunk_plan *plan,
							   const struct ksym_perf_chunk *chunk,
							   bool is_plain)
{
	const struct ksym_replay *replay = buffer->pass->replay;
	bool swap = !is_plain && replay->header->swap;
	const struct ksym_perf_event_finder finder =
		ksym_perf_event_finder_of(replay->header, swap);
	const uint8_t *at = chunk->data, *end;
	uint64_t position = plan->position, last = plan->sort_times.last;
	struct ksym_queued_records *items = &buffer->queue.items;
	struct ksym_queued *out, *out_end;
	struct ksym_perf_record record;
	struct ksym_tie_cursor tie_cursor = { 0 };

	if (!chunk->size || !plan->records)
		return NULL;
	KSYM_TRY_ALLOC(ksym_vec_reserve(items, items->len + plan->records));
	end = at + chunk->size;
	out = items->at + items->len;
	out_end = out + plan->records;
	for (; at < end; at += record.size, position += record.size) {
		struct ksym_perf_checked checked = { 0 };
		const struct ksym_perf_event *event;
		uint64_t time;

		record = ksym_perf_record_at(at, swap);
		ksym_perf_read_ahead(&record);
		if (unlikely(!ksym_record_fits(&record, (size_t)(end - at)) || out == out_end))
			return ksym_replay_changed(replay);
		if (likely(record.type == PERF_RECORD_SAMPLE)) {
			event = ksym_perf_sample_event(&finder, &record);
			time = event ? ksym_perf_field(at, event->layout.time, swap) : 0;
			time = ksym_sample_sort_time(replay, time, position, last, &tie_cursor);
			if (is_plain && event)
				checked = ksym_perf_tracepoint_check(event, &record);
		} else if (!ksym_pass_wants_record(buffer->pass, record.type)) {
			continue;
		} else if (replay->traits.timed &&
			   (event = ksym_perf_switch_event(&finder, &record))) {
			time = ksym_perf_switch_time(event, &record, swap);
			checked.event = (uint16_t)event->index;
			checked.place = is_plain ? record.size : 0;
		} else {
			time = sideband_time(replay, at, position);
		}
		*out++ = (struct ksym_queued){ KSYM_MIN(time, last), at, position, checked };
	}
	items->len = (size_t)(out - items->at);
	return NULL;
}

static bool is_whole_at(const struct ksym_perf_chunk *chunk, size_t place, bool swap)
{
	struct ksym_perf_record record;

	if (place + KSYM_PERF_RECORD_HEADER_SIZE > chunk->size)
		return false;
	record = ksym_perf_record_at(chunk->data + place, swap);
	return ksym_record_fits(&record, chunk->size - place);
}

/*
 * Queues a chunk's samples by their marks. Only those near the end are read here: they could
 * overrun the chunk if the file has changed.
 */
static struct ksym_error *queue_marked(struct ksym_reorder_buffer *buffer,
				       const struct ksym_chunk_plan *plan,
				       const struct ksym_perf_chunk *chunk)
{
	const struct ksym_replay *replay = buffer->pass->replay;
	struct ksym_tie_cursor tie_cursor = { 0 };

	for (size_t i = 0; i < plan->marks; i++) {
		const struct ksym_perf_mark *mark = &replay->plan.marks.at[plan->first_mark + i];
		uint64_t sort_time =
			ksym_sample_sort_time(replay, mark->time, plan->position + mark->place,
					      plan->sort_times.last, &tie_cursor);

		if (mark->place + (size_t)UINT16_MAX > chunk->size &&
		    !is_whole_at(chunk, mark->place, replay->header->swap))
			return ksym_replay_changed(replay);
		KSYM_TRY_ALLOC(ksym_vec_push(
			&buffer->queue.items,
			(struct ksym_queued){ KSYM_MIN(sort_time, plan->sort_times.last),
					      chunk->data + mark->place,
					      plan->position + mark->place }));
	}
	return NULL;
}

static struct ksym_error *queue_chunk(struct ksym_reorder_buffer *buffer,
				      const struct ksym_chunk_plan *plan, size_t *bytes)
{
	KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
	const struct ksym_pass *pass = buffer->pass;
	const struct ksym_perf_header *header = pass->replay->header;

	KSYM_TRY(plan->is_mapped
			 ? ksym_perf_reader_map(pass->replay->reader, plan->stream, plan->number,
						&chunk)
			 : ksym_perf_reader_next(pass->replay->reader, plan->stream, &chunk));
	if (plan->marks && !pass->visitor->sideband)
		KSYM_TRY(queue_marked(buffer, plan, &chunk));
	else if (!header->swap && !header->machines_by_id.index.count)
		KSYM_TRY(queue_records(buffer, plan, &chunk, true));
	else
		KSYM_TRY(queue_records(buffer, plan, &chunk, false));
	*bytes += chunk.size;
	return ksym_reorder_buffer_hold(buffer, &chunk, plan->sort_times.last);
}

/* This keeps a stream's chunks in their order, unless they are mapped. */
static int compare_plans(const void *left, const void *right)
{
	const struct ksym_chunk_plan *a = left, *b = right;

	return KSYM_COMPARE(a->earliest_to_come, b->earliest_to_come)
		       ?: KSYM_COMPARE(a->position, b->position);
}

/* Leftover records are sorted again, so there must be at least as many new ones. */
static bool is_due(const struct ksym_reorder_buffer *buffer, size_t bytes, size_t left_over)
{
	const struct ksym_pass *pass = buffer->pass;
	size_t jobs =
		pass->visitor->order == KSYM_ORDER_SERIAL ? 2 : KSYM_MAX(pass->replay->jobs, 2);
	size_t records = buffer->queue.items.len;

	return bytes >= (records < jobs * BATCH_RECORDS_PER_JOB ? 4 : 1) * jobs *
				BATCH_BYTES_PER_JOB &&
	       records >= 2 * left_over;
}

static struct ksym_error *refill(struct ksym_reorder_buffer *buffer)
{
	struct ksym_merger *merger = container_of(buffer, struct ksym_merger, buffer);
	size_t bytes = 0, left_over = buffer->queue.items.len, due;
	const struct ksym_chunk_plans *plans = &merger->plans;

	while (merger->chunks_read < plans->len && !is_due(buffer, bytes, left_over))
		KSYM_TRY(queue_chunk(buffer, &plans->at[merger->chunks_read++], &bytes));
	merger->complete_up_to = merger->chunks_read < plans->len
					 ? plans->at[merger->chunks_read].earliest_to_come
					 : UINT64_MAX;
	return ksym_queue_sort(&buffer->queue, merger->complete_up_to, &due);
}

struct ksym_error *ksym_merger_init(struct ksym_merger *merger, struct ksym_pass *pass)
{
	*merger = (struct ksym_merger){ .buffer = { .pass = pass, .refill = refill } };
	ksym_vec_for_each(plan, &pass->replay->plan.chunks)
		KSYM_TRY_ALLOC(ksym_vec_push(&merger->plans, *plan));
	ksym_vec_sort(&merger->plans, compare_plans);
	return NULL;
}

void ksym_merger_free(struct ksym_merger *merger)
{
	ksym_reorder_buffer_free(&merger->buffer);
	ksym_vec_free(&merger->plans);
}
