// SPDX-License-Identifier: MIT
#include "timeline/batch.h"

#include "base/parallel.h"

/* A slice's text should stay in the processor's cache until it is written. */
enum {
	SMALLEST_SLICE = 32,
	LARGEST_SLICE = 256
};

/* The due records, cut into slices. Workers visit slices at once, and emit their text in turn. */
struct delivery {
	struct ksym_batch *batch;
	size_t count, slice_size;
	pthread_mutex_t lock;
	pthread_cond_t turn_passed;
	size_t turn;
	bool failed;
};

static struct ksym_error *visit_item(const struct ksym_batch *batch,
				     struct ksym_replay_worker *worker, size_t index)
{
	const struct ksym_replay *replay = batch->replay;
	const struct ksym_queued *item = &batch->queue.items.at[index];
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

static struct ksym_error *visit_slice(void *context, unsigned int number, size_t slice)
{
	struct delivery *delivery = context;
	const struct ksym_replay *replay = delivery->batch->replay;
	struct ksym_replay_worker *worker = &replay->timeline->workers[number];
	size_t first = slice * delivery->slice_size;
	size_t end = KSYM_MIN(first + delivery->slice_size, delivery->count);
	struct ksym_error *err = NULL;

	for (size_t index = first; index < end && !err; index++)
		err = visit_item(delivery->batch, worker, index);
	return replay->visitor->emit ? emit_in_turn(delivery, slice, &worker->visible.text, err)
				     : err;
}

static void release_chunks(struct ksym_batch *batch, uint64_t up_to)
{
	size_t kept = 0;

	ksym_vec_for_each(held, &batch->held) {
		if (held->last_moment <= up_to)
			ksym_perf_chunk_release(&held->chunk);
		else
			batch->held.at[kept++] = *held;
	}
	batch->held.len = kept;
}

struct ksym_error *ksym_batch_deliver(struct ksym_batch *batch, uint64_t up_to)
{
	const struct ksym_timeline *timeline = batch->replay->timeline;
	unsigned int jobs = batch->replay->visitor->order == KSYM_ORDER_SERIAL ? 1 : timeline->jobs;
	struct delivery delivery = {
		.batch = batch,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.turn_passed = PTHREAD_COND_INITIALIZER,
	};
	size_t size;

	KSYM_TRY(ksym_queue_sort(&batch->queue, up_to, &delivery.count));
	if (timeline->traits.reads_group)
		KSYM_TRY(ksym_counters_advance(&batch->counters, timeline->header,
					       batch->queue.items.at, delivery.count));
	size = KSYM_MIN(delivery.count / (4 * jobs), (size_t)LARGEST_SLICE);
	size = delivery.slice_size = KSYM_MAX(size, (size_t)SMALLEST_SLICE);
	KSYM_TRY(ksym_parallel_for(jobs, (delivery.count + size - 1) / size, visit_slice,
				   &delivery));
	ksym_queue_drop(&batch->queue, delivery.count);
	release_chunks(batch, up_to);
	return NULL;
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
	release_chunks(batch, UINT64_MAX);
	ksym_vec_free(&batch->held);
	ksym_queue_free(&batch->queue);
	ksym_counters_free(&batch->counters);
}
