// SPDX-License-Identifier: MIT
#include "replay/reorder_buffer.h"

#include "base/parallel.h"

/* A slice's text should stay in the processor's cache until it is written. */
enum {
	SMALLEST_SLICE = 32,
	LARGEST_SLICE = 256,
	FETCH_AHEAD = 8, /* records */
	MOST_UNWRITTEN_BYTES = 4 << 20,
	HEAD_BYTES = 256,
	STACK_TOP_BYTES = 1024,
};

/* The due records, cut into slices. Workers visit slices at once, and emit their text in turn. */
struct delivery {
	struct ksym_reorder_buffer *buffer;
	size_t slice_size;
	size_t slices;
	bool has_stacks; /* some samples hold a copy of the stack */
	bool is_direct;	 /* the visitor is lazy, and its filter wants every record */
	/* For a serial visitor: that part has been started. */
	atomic_bool is_visited, is_refilled, is_written;
	size_t most_unwritten;
	size_t stale_chunks; /* how many spent chunks hold no due record */
};

static KSYM_NOINLINE struct ksym_error *visit_item(const struct ksym_reorder_buffer *buffer,
						   struct ksym_pass_worker *worker, size_t index)
{
	const struct ksym_pass *pass = buffer->pass;
	const struct ksym_queued *item = &buffer->due.at[index];
	struct ksym_perf_record record =
		ksym_perf_record_at(item->record, pass->replay->header->swap);
	const struct ksym_counter_delta *deltas;
	struct ksym_perf_sideband sideband;
	struct ksym_sample sample;
	size_t count;

	/* The header of a marked sample has not been checked since the first pass. */
	if (unlikely(record.size < KSYM_PERF_RECORD_HEADER_SIZE ||
		     !ksym_reorder_buffer_wants(buffer, record.type)))
		return ksym_replay_changed(pass->replay);
	if (record.type != PERF_RECORD_SAMPLE)
		return ksym_perf_sideband_decode(pass->replay->header, &record, &sideband)
			       ? ksym_visit_sideband(pass, worker, &sideband, item->time)
			       : NULL;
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

/* A lazy visitor may never read the call chain, which lies between a sample's head and its data. */
static inline void fetch_record(const struct ksym_queued *item, bool is_lazy)
{
	ksym_prefetch(item->record, 0, is_lazy ? HEAD_BYTES / 2 : HEAD_BYTES);
	if (is_lazy)
		ksym_prefetch(item->record, item->checked.place, HEAD_BYTES / 2);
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

/* Checked records are decoded inline, into structures whose other fields stay zero. */
static KSYM_ALWAYS_INLINE struct ksym_error *visit_items(const struct delivery *delivery,
							 struct ksym_pass_worker *worker,
							 size_t first, size_t end, bool is_direct)
{
	const struct ksym_reorder_buffer *buffer = delivery->buffer;
	const struct ksym_pass *pass = buffer->pass;
	const struct ksym_visitor *visitor = pass->visitor;
	struct ksym_perf_event *const *events = pass->replay->header->events.at;
	const struct ksym_queued *items = buffer->due.at, *last = items + end;
	struct ksym_perf_sideband sideband = { 0 };
	struct ksym_sample sample = { 0 };

	for (const struct ksym_queued *item = items + first; item < last; item++) {
		const struct ksym_perf_checked *checked = &item->checked;

		fetch_record(item + FETCH_AHEAD, is_direct);
		if (checked->raw_size) {
			ksym_perf_tracepoint_decode(events[checked->event], item->record, checked,
						    &sample.fields);
			KSYM_TRY(is_direct ? ksym_visit_lazily(visitor, worker, &sample, item->time)
					   : ksym_visit_sample(pass, worker, &sample, item->time));
		} else if (checked->place) {
			ksym_perf_switch_decode(events[checked->event], item->record, checked,
						&sideband);
			KSYM_TRY(is_direct ? visitor->sideband(visitor->context, &worker->visible,
							       &sideband, NULL)
					   : ksym_visit_sideband(pass, worker, &sideband,
								 item->time));
		} else {
			if (delivery->has_stacks && item + 1 < last)
				fetch_stack(buffer, item[1].record);
			KSYM_TRY(visit_item(buffer, worker, (size_t)(item - items)));
		}
	}
	return NULL;
}

static struct ksym_error *visit_slice(const struct delivery *delivery,
				      struct ksym_pass_worker *worker, size_t slice)
{
	size_t first = slice * delivery->slice_size;
	size_t end = KSYM_MIN(first + delivery->slice_size, delivery->buffer->due.len);

	return delivery->is_direct ? visit_items(delivery, worker, first, end, true)
				   : visit_items(delivery, worker, first, end, false);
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

static struct ksym_error *read_next(const struct delivery *delivery)
{
	struct ksym_reorder_buffer *buffer = delivery->buffer;

	release_spent(buffer, delivery->stale_chunks);
	return buffer->refill ? buffer->refill(buffer) : NULL;
}

/* Task 0 does the serial work, while the other tasks visit slices. */
static struct ksym_error *run_task(void *context, unsigned int number, size_t task)
{
	struct delivery *delivery = context;
	struct ksym_reorder_buffer *buffer = delivery->buffer;
	struct ksym_pass_worker *worker = &buffer->pass->replay->workers[number];
	struct ksym_error *err;

	if (!task)
		return read_next(delivery);
	err = visit_slice(delivery, worker, task - 1);
	if (!buffer->pass->visitor->emit)
		return err;
	return ksym_ordered_output_submit(&buffer->output, task - 1, &worker->visible.text, err);
}

/* The text that the last delivery left is this one's first. */
static struct ksym_error *write_old_text(struct delivery *delivery)
{
	struct ksym_reorder_buffer *buffer = delivery->buffer;

	if (!buffer->pass->visitor->emit || atomic_exchange(&delivery->is_written, true))
		return NULL;
	return ksym_ordered_output_submit(&buffer->output, 0, &buffer->unwritten, NULL);
}

static struct ksym_error *visit_serially(struct delivery *delivery)
{
	struct ksym_reorder_buffer *buffer = delivery->buffer;
	struct ksym_pass_worker *worker = &buffer->pass->replay->workers[0];
	struct ksym_buf *text = &worker->visible.text;
	size_t texts = 1;

	for (size_t slice = 0; slice < delivery->slices; slice++) {
		KSYM_TRY(visit_slice(delivery, worker, slice));
		if (!buffer->pass->visitor->emit ||
		    (text->len <= delivery->most_unwritten && !text->failed))
			continue;
		KSYM_TRY(write_old_text(delivery));
		KSYM_TRY(ksym_ordered_output_submit(&buffer->output, texts++, text, NULL));
	}
	return NULL;
}

/* A serial visitor stays on the calling thread, while another may write and read. */
static struct ksym_error *run_half(void *context, unsigned int number, size_t task KSYM_UNUSED)
{
	struct delivery *delivery = context;

	if (!number && !atomic_exchange(&delivery->is_visited, true))
		return visit_serially(delivery);
	if (atomic_exchange(&delivery->is_refilled, true))
		return NULL;
	return write_old_text(delivery) ?: read_next(delivery);
}

static struct ksym_error *deliver_serially(struct delivery *delivery, bool is_last)
{
	struct ksym_reorder_buffer *buffer = delivery->buffer;
	const struct ksym_replay *replay = buffer->pass->replay;
	bool overlaps = replay->jobs > 1 && delivery->slices > 1 && buffer->refill;
	struct ksym_buf *text = &replay->workers[0].visible.text, written;

	delivery->most_unwritten = overlaps && !is_last ? MOST_UNWRITTEN_BYTES : 0;
	KSYM_TRY(ksym_parallel_for(overlaps ? 2 : 1, 2, run_half, delivery));
	/* The other thread may have taken both tasks. */
	if (!delivery->is_visited)
		KSYM_TRY(visit_serially(delivery));
	if (delivery->most_unwritten && buffer->pass->visitor->emit) {
		written = buffer->unwritten;
		buffer->unwritten = *text;
		*text = written;
	}
	return NULL;
}

static struct ksym_error *take_due(struct ksym_reorder_buffer *buffer, uint64_t up_to)
{
	size_t count, kept = 0;

	KSYM_TRY(ksym_queue_sort(&buffer->queue, up_to, &count));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&buffer->spent, buffer->spent.len + buffer->held.len));
	KSYM_TRY(ksym_queue_take(&buffer->queue, count, &buffer->due));
	/* Prefetching reads past the last. */
	KSYM_TRY_ALLOC(ksym_vec_reserve(&buffer->due, count + FETCH_AHEAD));
	memset(buffer->due.at + count, 0, FETCH_AHEAD * sizeof(*buffer->due.at));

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
	const struct ksym_visitor *visitor = buffer->pass->visitor;
	unsigned int jobs = visitor->order == KSYM_ORDER_SERIAL ? 1 : replay->jobs;
	struct ksym_text_sink sink = { visitor->emit, visitor->context };
	struct delivery delivery = { .buffer = buffer, .stale_chunks = buffer->spent.len };
	size_t size;

	delivery.has_stacks = ksym_perf_any_event_has(replay->header, PERF_SAMPLE_STACK_USER);
	delivery.is_direct = visitor->is_lazy && visitor->sample &&
			     ksym_matcher_wants_all_places(&buffer->pass->matcher);
	KSYM_TRY(take_due(buffer, up_to));
	KSYM_TRY(ksym_ordered_output_start(&buffer->output, sink, jobs));
	if (replay->traits.reads_group)
		KSYM_TRY(ksym_group_reads_advance(&buffer->group_reads, replay->header,
						  buffer->due.at, buffer->due.len));
	size = KSYM_MIN(buffer->due.len / (8 * jobs), (size_t)LARGEST_SLICE);
	size = delivery.slice_size = KSYM_MAX(size, (size_t)SMALLEST_SLICE);
	delivery.slices = (buffer->due.len + size - 1) / size;
	if (buffer->pass->visitor->order == KSYM_ORDER_SERIAL)
		return deliver_serially(&delivery, up_to == UINT64_MAX);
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
	ksym_buf_free(&buffer->unwritten);
	ksym_ordered_output_free(&buffer->output);
}
