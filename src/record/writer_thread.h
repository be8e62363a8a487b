/* SPDX-License-Identifier: MIT */
/* The thread that writes a recording, and the queue that keeps it from holding up the rings. */
#ifndef KSYM_RECORD_WRITER_THREAD_H
#define KSYM_RECORD_WRITER_THREAD_H

#include "record/files.h"

struct ksym_writer_thread;

/* Starts the thread, which has `files` to itself until the end. It rings `bell` if it gives up. */
struct ksym_error *ksym_writer_thread_new(struct ksym_files *files, int event_fd,
					  struct ksym_writer_thread **out);
/* Waits until all is written, and frees the sink. Sets `*lagged` if the queue was ever full. */
struct ksym_error *ksym_writer_thread_close(struct ksym_writer_thread *writer_thread, bool *lagged);

/*
 * The batch to add to, until ksym_writer_thread_submit(). It holds what the thread has not yet
 * taken. This waits only if that has grown to the limit.
 */
struct ksym_write_batch *ksym_writer_thread_begin(struct ksym_writer_thread *writer_thread);
/* False if the sink wants no more: a write has failed, or the files have reached their size. */
bool ksym_writer_thread_submit(struct ksym_writer_thread *writer_thread);

#endif
