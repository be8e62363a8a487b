// SPDX-License-Identifier: MIT
/* The thread that writes a recording, so that the rings never wait for the disk. */
#include "record/files.h"

#include <stdatomic.h>

#include "base/thread.h"

enum {
	/* Beyond this, records stay in the rings, where the kernel counts what is lost. */
	MAX_QUEUED = 256 << 20,
	/* Memory that a burst has taken is given back. */
	MAX_IDLE = 16 << 20,
};

struct ksym_writer_thread {
	struct ksym_record_files *files;
	int event_fd;
	struct ksym_thread thread;
	struct ksym_error *error;
	atomic_bool has_stopped;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct ksym_write_batch queued;
	bool has_batch, closing, lagged;
};

static void free_batch(struct ksym_write_batch *batch)
{
	ksym_buf_free(&batch->records);
	ksym_buf_free(&batch->kernel_code);
}

/* Swaps an empty batch for the queued one. False at the end. */
static bool take_batch(struct ksym_writer_thread *writer, struct ksym_write_batch *batch)
{
	struct ksym_write_batch empty = { batch->records, batch->kernel_code };
	bool found;

	if (empty.records.cap > MAX_IDLE && empty.records.len < empty.records.cap / 4)
		ksym_buf_free(&empty.records);
	empty.records.len = empty.kernel_code.len = 0;

	pthread_mutex_lock(&writer->lock);
	while (!writer->has_batch && !writer->closing)
		pthread_cond_wait(&writer->changed, &writer->lock);
	found = writer->has_batch;
	*batch = writer->queued;
	writer->queued = empty;
	writer->has_batch = false;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_broadcast(&writer->changed);
	return found;
}

static void *run_writer_thread(void *context)
{
	KSYM_AUTO(free_batch) struct ksym_write_batch batch = { 0 };
	struct ksym_writer_thread *writer = context;

	writer->error = ksym_files_begin(writer->files);
	while (take_batch(writer, &batch)) {
		bool was_switching = writer->files->is_switching;

		if (!writer->error)
			writer->error = ksym_files_write(writer->files, &batch);
		if (writer->files->is_switching && !was_switching)
			ksym_eventfd_signal(writer->event_fd);
		if ((writer->error || writer->files->totals.hit_max_size) &&
		    !atomic_exchange(&writer->has_stopped, true))
			ksym_eventfd_signal(writer->event_fd);
	}
	if (!writer->error)
		writer->error = ksym_files_finish(writer->files);
	return NULL;
}

struct ksym_error *ksym_writer_thread_new(struct ksym_record_files *files, int event_fd,
					  struct ksym_writer_thread **out)
{
	KSYM_AUTO(ksym_freep)
	struct ksym_writer_thread *writer = malloc(sizeof(*writer));

	KSYM_TRY_ALLOC(writer);
	*writer = (struct ksym_writer_thread){ .files = files,
					       .event_fd = event_fd,
					       .lock = PTHREAD_MUTEX_INITIALIZER,
					       .changed = PTHREAD_COND_INITIALIZER };
	KSYM_TRY(ksym_thread_start(&writer->thread, run_writer_thread, writer));
	*out = KSYM_TAKE(writer);
	return NULL;
}

struct ksym_error *ksym_writer_thread_close(struct ksym_writer_thread *writer, bool *lagged)
{
	struct ksym_error *err;

	pthread_mutex_lock(&writer->lock);
	writer->closing = true;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_broadcast(&writer->changed);
	ksym_thread_join(&writer->thread);

	err = writer->error;
	*lagged = writer->lagged;
	free_batch(&writer->queued);
	free(writer);
	return err;
}

struct ksym_write_batch *ksym_writer_thread_begin(struct ksym_writer_thread *writer)
{
	pthread_mutex_lock(&writer->lock);
	while (writer->queued.records.len > MAX_QUEUED) {
		writer->lagged = true;
		pthread_cond_wait(&writer->changed, &writer->lock);
	}
	return &writer->queued;
}

bool ksym_writer_thread_submit(struct ksym_writer_thread *writer)
{
	writer->has_batch = true;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_broadcast(&writer->changed);
	return !writer->has_stopped;
}
