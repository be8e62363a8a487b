// SPDX-License-Identifier: MIT
#include "capture/sink.h"

#include "capture/thread.h"

enum {
	/* Beyond this, records stay in the rings, where the kernel counts what is lost. */
	MAX_QUEUED = 256 << 20,
	/* Memory that a burst has taken is given back. */
	MAX_IDLE = 16 << 20,
};

struct ksym_sink {
	struct ksym_files *files;
	int bell;
	struct ksym_thread thread;
	struct ksym_error *error;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct ksym_batch queued;
	bool has_batch, closing, has_had_enough, lagged;
};

static void free_batch(struct ksym_batch *batch)
{
	ksym_buf_free(&batch->records);
	ksym_buf_free(&batch->kernel_code);
}

/* Swaps an empty batch for the queued one. False at the end. */
static bool take_batch(struct ksym_sink *sink, struct ksym_batch *batch)
{
	struct ksym_batch empty = { batch->records, batch->kernel_code };
	bool found;

	if (empty.records.cap > MAX_IDLE && empty.records.len < empty.records.cap / 4)
		ksym_buf_free(&empty.records);
	empty.records.len = empty.kernel_code.len = 0;

	pthread_mutex_lock(&sink->lock);
	while (!sink->has_batch && !sink->closing)
		pthread_cond_wait(&sink->changed, &sink->lock);
	found = sink->has_batch;
	*batch = sink->queued;
	sink->queued = empty;
	sink->has_batch = false;
	pthread_mutex_unlock(&sink->lock);
	pthread_cond_broadcast(&sink->changed);
	return found;
}

static void *run_sink(void *context)
{
	KSYM_AUTO(free_batch) struct ksym_batch batch = { 0 };
	struct ksym_sink *sink = context;
	bool has_said_so = false;

	sink->error = ksym_files_begin(sink->files);
	while (take_batch(sink, &batch)) {
		if (!sink->error)
			sink->error = ksym_files_write(sink->files, &batch);
		if (has_said_so || (!sink->error && !sink->files->totals.hit_max_size))
			continue;
		pthread_mutex_lock(&sink->lock);
		has_said_so = sink->has_had_enough = true;
		pthread_mutex_unlock(&sink->lock);
		ksym_bell_ring(sink->bell);
	}
	if (!sink->error)
		sink->error = ksym_files_finish(sink->files);
	return NULL;
}

struct ksym_error *ksym_sink_new(struct ksym_files *files, int bell, struct ksym_sink **out)
{
	KSYM_AUTO(ksym_freep) struct ksym_sink *sink = malloc(sizeof(*sink));

	KSYM_TRY_ALLOC(sink);
	*sink = (struct ksym_sink){ .files = files,
				    .bell = bell,
				    .lock = PTHREAD_MUTEX_INITIALIZER,
				    .changed = PTHREAD_COND_INITIALIZER };
	KSYM_TRY(ksym_thread_start(&sink->thread, run_sink, sink));
	*out = KSYM_TAKE(sink);
	return NULL;
}

struct ksym_error *ksym_sink_close(struct ksym_sink *sink, bool *lagged)
{
	struct ksym_error *err;

	pthread_mutex_lock(&sink->lock);
	sink->closing = true;
	pthread_mutex_unlock(&sink->lock);
	pthread_cond_broadcast(&sink->changed);
	ksym_thread_join(&sink->thread);

	err = sink->error;
	*lagged = sink->lagged;
	free_batch(&sink->queued);
	free(sink);
	return err;
}

struct ksym_batch *ksym_sink_begin(struct ksym_sink *sink)
{
	pthread_mutex_lock(&sink->lock);
	while (sink->queued.records.len > MAX_QUEUED) {
		sink->lagged = true;
		pthread_cond_wait(&sink->changed, &sink->lock);
	}
	return &sink->queued;
}

bool ksym_sink_submit(struct ksym_sink *sink)
{
	bool wants_more = !sink->has_had_enough;

	sink->has_batch = true;
	pthread_mutex_unlock(&sink->lock);
	pthread_cond_broadcast(&sink->changed);
	return wants_more;
}
