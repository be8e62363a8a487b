// SPDX-License-Identifier: MIT
#include "record/writer_thread.h"

#include "base/thread.h"

enum {
	/* Beyond this, records stay in the rings, where the kernel counts what is lost. */
	MAX_QUEUED = 256 << 20,
	/* Memory that a burst has taken is given back. */
	MAX_IDLE = 16 << 20,
};

struct ksym_writer_thread {
	struct ksym_files *files;
	int event_fd;
	struct ksym_thread thread;
	struct ksym_error *error;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct ksym_write_batch queued;
	bool has_batch, closing, has_had_enough, lagged;
};

static void free_batch(struct ksym_write_batch *batch)
{
	ksym_buf_free(&batch->records);
	ksym_buf_free(&batch->kernel_code);
}

/* Swaps an empty batch for the queued one. False at the end. */
static bool take_batch(struct ksym_writer_thread *writer_thread, struct ksym_write_batch *batch)
{
	struct ksym_write_batch empty = { batch->records, batch->kernel_code };
	bool found;

	if (empty.records.cap > MAX_IDLE && empty.records.len < empty.records.cap / 4)
		ksym_buf_free(&empty.records);
	empty.records.len = empty.kernel_code.len = 0;

	pthread_mutex_lock(&writer_thread->lock);
	while (!writer_thread->has_batch && !writer_thread->closing)
		pthread_cond_wait(&writer_thread->changed, &writer_thread->lock);
	found = writer_thread->has_batch;
	*batch = writer_thread->queued;
	writer_thread->queued = empty;
	writer_thread->has_batch = false;
	pthread_mutex_unlock(&writer_thread->lock);
	pthread_cond_broadcast(&writer_thread->changed);
	return found;
}

static void *run_writer_thread(void *context)
{
	KSYM_AUTO(free_batch) struct ksym_write_batch batch = { 0 };
	struct ksym_writer_thread *writer_thread = context;
	bool has_said_so = false;

	writer_thread->error = ksym_files_begin(writer_thread->files);
	while (take_batch(writer_thread, &batch)) {
		if (!writer_thread->error)
			writer_thread->error = ksym_files_write(writer_thread->files, &batch);
		if (has_said_so ||
		    (!writer_thread->error && !writer_thread->files->totals.hit_max_size))
			continue;
		pthread_mutex_lock(&writer_thread->lock);
		has_said_so = writer_thread->has_had_enough = true;
		pthread_mutex_unlock(&writer_thread->lock);
		ksym_eventfd_signal(writer_thread->event_fd);
	}
	if (!writer_thread->error)
		writer_thread->error = ksym_files_finish(writer_thread->files);
	return NULL;
}

struct ksym_error *ksym_writer_thread_new(struct ksym_files *files, int event_fd,
					  struct ksym_writer_thread **out)
{
	KSYM_AUTO(ksym_freep)
	struct ksym_writer_thread *writer_thread = malloc(sizeof(*writer_thread));

	KSYM_TRY_ALLOC(writer_thread);
	*writer_thread = (struct ksym_writer_thread){ .files = files,
						      .event_fd = event_fd,
						      .lock = PTHREAD_MUTEX_INITIALIZER,
						      .changed = PTHREAD_COND_INITIALIZER };
	KSYM_TRY(ksym_thread_start(&writer_thread->thread, run_writer_thread, writer_thread));
	*out = KSYM_TAKE(writer_thread);
	return NULL;
}

struct ksym_error *ksym_writer_thread_close(struct ksym_writer_thread *writer_thread, bool *lagged)
{
	struct ksym_error *err;

	pthread_mutex_lock(&writer_thread->lock);
	writer_thread->closing = true;
	pthread_mutex_unlock(&writer_thread->lock);
	pthread_cond_broadcast(&writer_thread->changed);
	ksym_thread_join(&writer_thread->thread);

	err = writer_thread->error;
	*lagged = writer_thread->lagged;
	free_batch(&writer_thread->queued);
	free(writer_thread);
	return err;
}

struct ksym_write_batch *ksym_writer_thread_begin(struct ksym_writer_thread *writer_thread)
{
	pthread_mutex_lock(&writer_thread->lock);
	while (writer_thread->queued.records.len > MAX_QUEUED) {
		writer_thread->lagged = true;
		pthread_cond_wait(&writer_thread->changed, &writer_thread->lock);
	}
	return &writer_thread->queued;
}

bool ksym_writer_thread_submit(struct ksym_writer_thread *writer_thread)
{
	bool wants_more = !writer_thread->has_had_enough;

	writer_thread->has_batch = true;
	pthread_mutex_unlock(&writer_thread->lock);
	pthread_cond_broadcast(&writer_thread->changed);
	return wants_more;
}
