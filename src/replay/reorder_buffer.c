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
	struct ksym_reorder_buffer *batch;
	size_t slice_size;
	size_t stale_chunks; /* the first of the spent ones, which no due record lies in */
};

static struct ksym_error *visit_item(const struct ksym_reorder_buffer *batch,
				     struct ksym_pass_worker *worker, size_t index)
{
	const struct ksym_pass *pass = batch->pass;
	const struct ksym_queued *item = &batch->due.at[index];
	struct ksym_perf_record record =
		ksym_perf_record_at(item->record, pass->replay->header->swap);
	const struct ksym_counter_delta *steps;
	struct ksym_sample sample;
	size_t count;

	/* A marked sample has not been checked since the survey. */
	if (unlikely(record.size < KSYM_PERF_RECORD_HEADER_SIZE ||
		     !ksym_reorder_buffer_wants(batch, record.type)))
		return ksym_replay_changed(pass->replay);
	if (record.type != PERF_RECORD_SAMPLE)
		return ksym_visit_sideband(pass, worker, &record, item->time);
	if (!ksym_visit_decode(pass, worker, &record, &sample))
		return NULL;
	if (!ksym_event_reads_counters(sample.fields.event))
		return ksym_visit_sample(pass, worker, &sample, item->time);

	steps = ksym_group_reads_steps(&batch->counters, index, &count);
	for (size_t i = 0; i < count; i++) {
		sample.fields.event = steps[i].event;
		sample.fields.id = steps[i].id;
		sample.fields.period = steps[i].period;
		KSYM_TRY(ksym_visit_sample(pass, worker, &sample, item->time));
	}
	return NULL;
}

/* Each frame of a copied stack leads to the next, and how much was copied is said after it. */
static void fetch_stack(const struct ksym_reorder_buffer *batch, const uint8_t *data)
{
	struct ksym_perf_record record =
		ksym_perf_record_at(data, batch->pass->replay->header->swap);

	if (record.size < HEAD_BYTES + STACK_TOP_BYTES)
		return;
	ksym_prefetch(data, record.size - 16, 16);
	ksym_prefetch(data, HEAD_BYTES, STACK_TOP_BYTES);
}

static struct ksym_error *visit_slice(struct delivery *delivery, unsigned int number, size_t slice)
{
	struct ksym_reorder_buffer *batch = delivery->batch;
	const struct ksym_pass *pass = batch->pass;
	struct ksym_pass_worker *worker = &pass->replay->workers[number];
	size_t first = slice * delivery->slice_size;
	size_t end = KSYM_MIN(first + delivery->slice_size, batch->due.len);
	struct ksym_error *err = NULL;

	for (size_t index = first; index < end && !err; index++) {
		if (index + FETCH_AHEAD < end)
			ksym_prefetch(batch->due.at[index + FETCH_AHEAD].record, 0, HEAD_BYTES);
		if (index + 1 < end)
			fetch_stack(batch, batch->due.at[index + 1].record);
		err = visit_item(batch, worker, index);
	}
	if (!pass->visitor->emit)
		return err;
	return ksym_ordered_output_submit(&batch->output, slice, &worker->visible.text, err);
}

static void release_spent(struct ksym_reorder_buffer *batch, size_t count)
{
	for (size_t i = 0; i < count; i++)
		ksym_perf_chunk_release(&batch->spent.at[i]);
	batch->spent.len -= count;
	if (count)
		memmove(batch->spent.at, batch->spent.at + count,
			batch->spent.len * sizeof(*batch->spent.at));
}

/* The first task does what cannot be divided, while the others visit. */
static struct ksym_error *run_task(void *context, unsigned int number, size_t task)
{
	struct delivery *delivery = context;
	struct ksym_reorder_buffer *batch = delivery->batch;

	if (task)
		return visit_slice(delivery, number, task - 1);
	release_spent(batch, delivery->stale_chunks);
	return batch->refill ? batch->refill(batch) : NULL;
}

static struct ksym_error *take_due(struct ksym_reorder_buffer *batch, uint64_t up_to)
{
	size_t count, kept = 0;

	KSYM_TRY(ksym_queue_sort(&batch->queue, up_to, &count));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&batch->due, count) &&
		       ksym_vec_reserve(&batch->spent, batch->spent.len + batch->held.len));
	batch->due.len = count;
	if (count)
		memcpy(batch->due.at, batch->queue.items.at, count * sizeof(*batch->due.at));
	ksym_queue_drop(&batch->queue, count);

	ksym_vec_for_each(held, &batch->held) {
		if (held->last_sort_time <= up_to)
			batch->spent.at[batch->spent.len++] = held->chunk;
		else
			batch->held.at[kept++] = *held;
	}
	batch->held.len = kept;
	return NULL;
}

struct ksym_error *ksym_reorder_buffer_deliver(struct ksym_reorder_buffer *batch, uint64_t up_to)
{
	const struct ksym_replay *replay = batch->pass->replay;
	unsigned int jobs = batch->pass->visitor->order == KSYM_ORDER_SERIAL ? 1 : replay->jobs;
	struct delivery delivery = { .batch = batch, .stale_chunks = batch->spent.len };
	size_t size, slices;

	KSYM_TRY(take_due(batch, up_to));
	KSYM_TRY(ksym_ordered_output_start(&batch->output, batch->pass->visitor, jobs));
	if (replay->traits.reads_group)
		KSYM_TRY(ksym_group_reads_advance(&batch->counters, replay->header, batch->due.at,
						  batch->due.len));
	size = KSYM_MIN(batch->due.len / (8 * jobs), (size_t)LARGEST_SLICE);
	size = delivery.slice_size = KSYM_MAX(size, (size_t)SMALLEST_SLICE);
	slices = (batch->due.len + size - 1) / size;
	return ksym_parallel_for(slices > 1 ? jobs : 1, 1 + slices, run_task, &delivery);
}

struct ksym_error *ksym_reorder_buffer_hold(struct ksym_reorder_buffer *batch,
					    struct ksym_perf_chunk *chunk, uint64_t last_sort_time)
{
	KSYM_TRY_ALLOC(
		ksym_vec_push(&batch->held, (struct ksym_held_chunk){ *chunk, last_sort_time }));
	*chunk = (struct ksym_perf_chunk){ 0 };
	return NULL;
}

void ksym_reorder_buffer_free(struct ksym_reorder_buffer *batch)
{
	release_spent(batch, batch->spent.len);
	ksym_vec_free(&batch->spent);
	ksym_vec_for_each(held, &batch->held)
		ksym_perf_chunk_release(&held->chunk);
	ksym_vec_free(&batch->held);
	ksym_vec_free(&batch->due);
	ksym_queue_free(&batch->queue);
	ksym_group_reads_free(&batch->counters);
	ksym_ordered_output_free(&batch->output);
}
