// SPDX-License-Identifier: MIT
#include "replay/reorder_buffer.h"

#include "base/parallel.h"

/* A slice's text should stay in the processor's cache until it is written. */
enum {
	SMALLEST_SLICE = 32,
	LARGEST_SLICE = 256,
};

/* The due records, cut into slices. Workers visit slices at once, and emit their text in turn. */
struct delivery {
	struct ksym_reorder_buffer *buffer;
	size_t slice_size;
};

/* Task 0 does the serial work, while the other tasks visit slices. */
static struct ksym_error *run_task(void *context, unsigned int number, size_t task)
{
	struct delivery *delivery = context;
	struct ksym_reorder_buffer *buffer = delivery->buffer;
	struct ksym_pass_worker *worker = &buffer->pass->replay->workers[number];
	size_t end = task * delivery->slice_size;
	struct ksym_error *err;

	if (!task) {
		ksym_chunks_release(&buffer->stale);
		return buffer->refill ? buffer->refill(buffer) : NULL;
	}
	err = ksym_batch_visit(&buffer->due, buffer->pass, worker, end - delivery->slice_size,
			       KSYM_MIN(end, buffer->due.records.len));
	if (!buffer->pass->visitor->emit)
		return err;
	return ksym_ordered_output_submit(&buffer->output, task - 1, &worker->visible.text, err);
}

struct ksym_error *ksym_reorder_buffer_take(struct ksym_reorder_buffer *buffer, uint64_t up_to,
					    struct ksym_batch *out)
{
	size_t count, kept = 0;

	KSYM_TRY(ksym_queue_sort(&buffer->queue, up_to, &count));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&out->spent, buffer->held.len));
	KSYM_TRY(ksym_queue_take(&buffer->queue, count, &out->records));

	ksym_vec_for_each(held, &buffer->held) {
		if (held->last_sort_time <= up_to)
			out->spent.at[out->spent.len++] = held->chunk;
		else
			buffer->held.at[kept++] = *held;
	}
	buffer->held.len = kept;
	return NULL;
}

struct ksym_error *ksym_reorder_buffer_deliver(struct ksym_reorder_buffer *buffer, uint64_t up_to)
{
	const struct ksym_visitor *visitor = buffer->pass->visitor;
	unsigned int jobs = visitor->order == KSYM_ORDER_SERIAL ? 1 : buffer->pass->replay->jobs;
	struct ksym_text_sink sink = { visitor->emit, visitor->context };
	const struct ksym_perf_chunks released = buffer->stale;
	struct delivery delivery = { buffer };
	size_t size, slices;

	buffer->stale = buffer->due.spent;
	buffer->due.spent = released;
	KSYM_TRY(ksym_reorder_buffer_take(buffer, up_to, &buffer->due));
	KSYM_TRY(ksym_batch_prepare(&buffer->due, buffer->pass, &buffer->group_reads));
	KSYM_TRY(ksym_ordered_output_start(&buffer->output, sink, jobs));
	size = KSYM_MIN(buffer->due.records.len / (8 * jobs), (size_t)LARGEST_SLICE);
	size = delivery.slice_size = KSYM_MAX(size, (size_t)SMALLEST_SLICE);
	slices = (buffer->due.records.len + size - 1) / size;
	return ksym_parallel_for(slices > 1 ? jobs : 1, 1 + slices, run_task, &delivery);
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
	ksym_chunks_release(&buffer->stale);
	ksym_vec_free(&buffer->stale);
	ksym_vec_for_each(held, &buffer->held)
		ksym_perf_chunk_release(&held->chunk);
	ksym_vec_free(&buffer->held);
	ksym_batch_free(&buffer->due);
	ksym_queue_free(&buffer->queue);
	ksym_group_reads_free(&buffer->group_reads);
	ksym_ordered_output_free(&buffer->output);
}
