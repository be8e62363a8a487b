/* SPDX-License-Identifier: MIT */
/* The thread that writes a recording, and the queue that keeps it from holding up the rings. */
#ifndef KSYM_RECORD_WRITER_THREAD_H
#define KSYM_RECORD_WRITER_THREAD_H

#include "record/files.h"

struct ksym_writer_thread;

/*
 * Starts the thread, which owns `files` until it is closed. It signals `event_fd` if it stops
 * early.
 */
struct ksym_error *ksym_writer_thread_new(struct ksym_files *files, int event_fd,
					  struct ksym_writer_thread **out);
/* Waits until all is written, and frees `writer`. Sets `*lagged` if the queue was ever full. */
struct ksym_error *ksym_writer_thread_close(struct ksym_writer_thread *writer, bool *lagged);

/*
 * Locks and returns the batch to append to, until ksym_writer_thread_submit(). Waits only if the
 * batch has reached its size limit.
 */
struct ksym_write_batch *ksym_writer_thread_begin(struct ksym_writer_thread *writer);
/* False if the writer has stopped: a write failed, or the files reached --max-size. */
bool ksym_writer_thread_submit(struct ksym_writer_thread *writer);

#endif
