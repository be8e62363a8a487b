// SPDX-License-Identifier: MIT
#include "timeline/batch.h"

#include "base/parallel.h"

/* A slice's text should stay in the processor's cache until it is written. */
enum {
	SMALLEST_SLICE = 32,
	LARGEST_SLICE = 256,
	FETCH_AHEAD = 2, /* records */
};

/* The due records, cut into slices. Workers visit slices at once, and emit their text in turn. */
struct delivery {
	struct ksym_batch *batch;
	size_t slice_size;
	size_t stale_chunks; /* the first of the spent ones, which no due record lies in */
	pthread_mutex_t lock;
	pthread_cond_t turn_passed;
	size_t turn;
	bool failed;
};

static struct ksym_error *visit_item(const struct ksym_batch *batch,
				     struct ksym_replay_worker *worker, size_t index)
{
	const struct ksym_replay *replay = batch->replay;
	const struct ksym_queued *item = &batch->due.at[index];
	struct ksym_perf_record record =
		ksym_perf_record_at(item->record, replay->timeline->header->swap);
	const struct ksym_counter_step *steps;
	struct ksym_sample sample;
	size_t count;

	if (record.type != PERF_RECORD_SAMPLE)
		return ksym_visit_sideband(replay, worker, &record, item->time);
	if (!ksym_visit_decode(replay, worker, &record, &sample))
		return NULL;
	if (!ksym_event_reads_counters(sample.fields.event))
		return ksym_visit_sample(replay, worker, &sample, item->time);

	steps = ksym_counters_steps(&batch->counters, index, &count);
	for (size_t i = 0; i < count; i++) {
		sample.fields.event = steps[i].event;
		sample.fields.id = steps[i].id;
		sample.fields.period = steps[i].period;
		KSYM_TRY(ksym_visit_sample(replay, worker, &sample, item->time));
	}
	return NULL;
}

static void fetch_record(const uint8_t *record)
{
	for (uintptr_t at = 0; at < 256; at += 64)
		__builtin_prefetch((const void *)((uintptr_t)record + at));
}

static struct ksym_error *emit_in_turn(struct delivery *delivery, size_t slice,
				       struct ksym_buf *text, struct ksym_error *err)
{
	const struct ksym_visitor *visitor = delivery->batch->replay->visitor;

	if (!err && text->failed)
		err = ksym_error_nomem();
	pthread_mutex_lock(&delivery->lock);
	while (delivery->turn != slice)
		pthread_cond_wait(&delivery->turn_passed, &delivery->lock);
	pthread_mutex_unlock(&delivery->lock);

	if (!err && !delivery->failed && text->len)
		err = visitor->emit(visitor->context, text->data, text->len);
	delivery->failed |= err != NULL;
	text->len = 0;

	pthread_mutex_lock(&delivery->lock);
	delivery->turn++;
	pthread_cond_broadcast(&delivery->turn_passed);
	pthread_mutex_unlock(&delivery->lock);
	return err;
}

static struct ksym_error *visit_slice(struct delivery *delivery, unsigned int number, size_t slice)
{
	const struct ksym_batch *batch = delivery->batch;
	const struct ksym_replay *replay = batch->replay;
	struct ksym_replay_worker *worker = &replay->timeline->workers[number];
	size_t first = slice * delivery->slice_size;
	size_t end = KSYM_MIN(first + delivery->slice_size, batch->due.len);
	struct ksym_error *err = NULL;

	for (size_t index = first; index < end && !err; index++) {
		if (index + FETCH_AHEAD < end)
			fetch_record(batch->due.at[index + FETCH_AHEAD].record);
		err = visit_item(batch, worker, index);
	}
	return replay->visitor->emit ? emit_in_turn(delivery, slice, &worker->visible.text, err)
				     : err;
}

static void release_spent(struct ksym_batch *batch, size_t count)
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
	struct ksym_batch *batch = delivery->batch;

	if (task)
		return visit_slice(delivery, number, task - 1);
	release_spent(batch, delivery->stale_chunks);
	return batch->refill ? batch->refill(batch) : NULL;
}

static struct ksym_error *take_due(struct ksym_batch *batch, uint64_t up_to)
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
		if (held->last_moment <= up_to)
			batch->spent.at[batch->spent.len++] = held->chunk;
		else
			batch->held.at[kept++] = *held;
	}
	batch->held.len = kept;
	return NULL;
}

struct ksym_error *ksym_batch_deliver(struct ksym_batch *batch, uint64_t up_to)
{
	const struct ksym_timeline *timeline = batch->replay->timeline;
	unsigned int jobs = batch->replay->visitor->order == KSYM_ORDER_SERIAL ? 1 : timeline->jobs;
	struct delivery delivery = {
		.batch = batch,
		.stale_chunks = batch->spent.len,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.turn_passed = PTHREAD_COND_INITIALIZER,
	};
	size_t size, slices;

	KSYM_TRY(take_due(batch, up_to));
	if (timeline->traits.reads_group)
		KSYM_TRY(ksym_counters_advance(&batch->counters, timeline->header, batch->due.at,
					       batch->due.len));
	size = KSYM_MIN(batch->due.len / (8 * jobs), (size_t)LARGEST_SLICE);
	size = delivery.slice_size = KSYM_MAX(size, (size_t)SMALLEST_SLICE);
	slices = (batch->due.len + size - 1) / size;
	return ksym_parallel_for(slices > 1 ? jobs : 1, 1 + slices, run_task, &delivery);
}

struct ksym_error *ksym_batch_hold(struct ksym_batch *batch, struct ksym_perf_chunk *chunk,
				   uint64_t last_moment)
{
	KSYM_TRY_ALLOC(
		ksym_vec_push(&batch->held, (struct ksym_held_chunk){ *chunk, last_moment }));
	*chunk = (struct ksym_perf_chunk){ 0 };
	return NULL;
}

void ksym_batch_free(struct ksym_batch *batch)
{
	release_spent(batch, batch->spent.len);
	ksym_vec_free(&batch->spent);
	ksym_vec_for_each(held, &batch->held)
		ksym_perf_chunk_release(&held->chunk);
	ksym_vec_free(&batch->held);
	ksym_vec_free(&batch->due);
	ksym_queue_free(&batch->queue);
	ksym_counters_free(&batch->counters);
}
