// SPDX-License-Identifier: MIT
#include "replay/reorder_buffer.h"

#include "base/parallel.h"

/* A slice's text should stay in the processor's cache until it is written. */
enum {
	SMALLEST_SLICE = 32,
	LARGEST_SLICE = 256,
	FETCH_AHEAD = 2, /* records */
	HEAD_BYTES = 256,
	STACK_TOP_BYTES = 1024,
};

/* The due records, cut into slices. Workers visit slices at once, and emit their text in turn. */
struct delivery {
	struct ksym_reorder_buffer *buffer;
	size_t slice_size;
	size_t slices;
	atomic_bool is_visited, is_refilled; /* for a serial visitor: that half has been started */
	size_t stale_chunks;		     /* how many spent chunks hold no due record */
};

static struct ksym_error *visit_item(const struct ksym_reorder_buffer *buffer,
				     struct ksym_pass_worker *worker, size_t index)
{
	const struct ksym_pass *pass = buffer->pass;
	const struct ksym_queued *item = &buffer->due.at[index];
	struct ksym_perf_record record =
		ksym_perf_record_at(item->record, pass->replay->header->swap);
	const struct ksym_counter_delta *deltas;
	struct ksym_sample sample;
	size_t count;

	/* The header of a marked sample has not been checked since the first pass. */
	if (unlikely(record.size < KSYM_PERF_RECORD_HEADER_SIZE ||
		     !ksym_reorder_buffer_wants(buffer, record.type)))
		return ksym_replay_changed(pass->replay);
	if (record.type != PERF_RECORD_SAMPLE)
		return ksym_visit_sideband(pass, worker, &record, item->time);
	if (!ksym_visit_decode(pass, worker, &record, &sample))
		return NULL;
	if (!ksym_event_reads_counters(sample.fields.event))
		return ksym_visit_sample(pass, worker, &sample, item->time);

	deltas = ksym_group_reads_deltas(&buffer->group_reads, index, &count);
	for (size_t i = 0; i < count; i++) {
		sample.fields.event = deltas[i].event;
		sample.fields.id = deltas[i].id;
		sample.fields.period = deltas[i].period;
		KSYM_TRY(ksym_visit_sample(pass, worker, &sample, item->time));
	}
	return NULL;
}

/* Prefetches what unwinding reads first: the top of the stack copy, and its size at the end. */
static void fetch_stack(const struct ksym_reorder_buffer *buffer, const uint8_t *data)
{
	struct ksym_perf_record record =
		ksym_perf_record_at(data, buffer->pass->replay->header->swap);

	if (record.size < HEAD_BYTES + STACK_TOP_BYTES)
		return;
	ksym_prefetch(data, record.size - 16, 16);
	ksym_prefetch(data, HEAD_BYTES, STACK_TOP_BYTES);
}

static struct ksym_error *visit_slice(struct delivery *delivery, unsigned int number, size_t slice)
{
	struct ksym_reorder_buffer *buffer = delivery->buffer;
	const struct ksym_pass *pass = buffer->pass;
	struct ksym_pass_worker *worker = &pass->replay->workers[number];
	size_t first = slice * delivery->slice_size;
	size_t end = KSYM_MIN(first + delivery->slice_size, buffer->due.len);
	struct ksym_error *err = NULL;

	for (size_t index = first; index < end && !err; index++) {
		if (index + FETCH_AHEAD < end)
			ksym_prefetch(buffer->due.at[index + FETCH_AHEAD].record, 0, HEAD_BYTES);
		if (index + 1 < end)
			fetch_stack(buffer, buffer->due.at[index + 1].record);
		err = visit_item(buffer, worker, index);
	}
	if (!pass->visitor->emit)
		return err;
	return ksym_ordered_output_submit(&buffer->output, slice, &worker->visible.text, err);
}

static void release_spent(struct ksym_reorder_buffer *buffer, size_t count)
{
	for (size_t i = 0; i < count; i++)
		ksym_perf_chunk_release(&buffer->spent.at[i]);
	buffer->spent.len -= count;
	if (count)
		memmove(buffer->spent.at, buffer->spent.at + count,
			buffer->spent.len * sizeof(*buffer->spent.at));
}

/* Task 0 does the serial work, while the other tasks visit slices. */
static struct ksym_error *run_task(void *context, unsigned int number, size_t task)
{
	struct delivery *delivery = context;
	struct ksym_reorder_buffer *buffer = delivery->buffer;

	if (task)
		return visit_slice(delivery, number, task - 1);
	release_spent(buffer, delivery->stale_chunks);
	return buffer->refill ? buffer->refill(buffer) : NULL;
}

/* A serial visitor stays on the calling thread, while another may read the next records. */
static struct ksym_error *run_half(void *context, unsigned int number, size_t task KSYM_UNUSED)
{
	struct delivery *delivery = context;

	if (number || atomic_exchange(&delivery->is_visited, true))
		return atomic_exchange(&delivery->is_refilled, true)
			       ? NULL
			       : run_task(delivery, number, 0);
	for (size_t slice = 0; slice < delivery->slices; slice++)
		KSYM_TRY(visit_slice(delivery, 0, slice));
	return NULL;
}

static struct ksym_error *deliver_serially(struct delivery *delivery, unsigned int jobs)
{
	bool overlaps = jobs > 1 && delivery->slices > 1 && delivery->buffer->refill;

	KSYM_TRY(ksym_parallel_for(overlaps ? 2 : 1, 2, run_half, delivery));
	/* The other thread may have taken both tasks. */
	return delivery->is_visited ? NULL : run_half(delivery, 0, 0);
}

static struct ksym_error *take_due(struct ksym_reorder_buffer *buffer, uint64_t up_to)
{
	size_t count, kept = 0;

	KSYM_TRY(ksym_queue_sort(&buffer->queue, up_to, &count));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&buffer->due, count) &&
		       ksym_vec_reserve(&buffer->spent, buffer->spent.len + buffer->held.len));
	buffer->due.len = count;
	if (count)
		memcpy(buffer->due.at, buffer->queue.items.at, count * sizeof(*buffer->due.at));
	ksym_queue_drop(&buffer->queue, count);

	ksym_vec_for_each(held, &buffer->held) {
		if (held->last_sort_time <= up_to)
			buffer->spent.at[buffer->spent.len++] = held->chunk;
		else
			buffer->held.at[kept++] = *held;
	}
	buffer->held.len = kept;
	return NULL;
}

struct ksym_error *ksym_reorder_buffer_deliver(struct ksym_reorder_buffer *buffer, uint64_t up_to)
{
	const struct ksym_replay *replay = buffer->pass->replay;
	unsigned int jobs = buffer->pass->visitor->order == KSYM_ORDER_SERIAL ? 1 : replay->jobs;
	struct ksym_text_sink sink = { buffer->pass->visitor->emit,
				       buffer->pass->visitor->context };
	struct delivery delivery = { .buffer = buffer, .stale_chunks = buffer->spent.len };
	size_t size;

	KSYM_TRY(take_due(buffer, up_to));
	KSYM_TRY(ksym_ordered_output_start(&buffer->output, sink, jobs));
	if (replay->traits.reads_group)
		KSYM_TRY(ksym_group_reads_advance(&buffer->group_reads, replay->header,
						  buffer->due.at, buffer->due.len));
	size = KSYM_MIN(buffer->due.len / (8 * jobs), (size_t)LARGEST_SLICE);
	size = delivery.slice_size = KSYM_MAX(size, (size_t)SMALLEST_SLICE);
	delivery.slices = (buffer->due.len + size - 1) / size;
	if (buffer->pass->visitor->order == KSYM_ORDER_SERIAL)
		return deliver_serially(&delivery, replay->jobs);
	return ksym_parallel_for(delivery.slices > 1 ? jobs : 1, 1 + delivery.slices, run_task,
				 &delivery);
}

struct ksym_error *ksym_reorder_buffer_hold(struct ksym_reorder_buffer *buffer,
					    struct ksym_perf_chunk *chunk, uint64_t last_sort_time)
{
	KSYM_TRY_ALLOC(
		ksym_vec_push(&buffer->held, (struct ksym_held_chunk){ *chunk, last_sort_time }));
	*chunk = (struct ksym_perf_chunk){ 0 };
	return NULL;
}

void ksym_reorder_buffer_free(struct ksym_reorder_buffer *buffer)
{
	release_spent(buffer, buffer->spent.len);
	ksym_vec_free(&buffer->spent);
	ksym_vec_for_each(held, &buffer->held)
		ksym_perf_chunk_release(&held->chunk);
	ksym_vec_free(&buffer->held);
	ksym_vec_free(&buffer->due);
	ksym_queue_free(&buffer->queue);
	ksym_group_reads_free(&buffer->group_reads);
	ksym_ordered_output_free(&buffer->output);
}
