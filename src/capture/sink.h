/* SPDX-License-Identifier: MIT */
/* The thread that writes a recording, and the queue that keeps it from holding up the rings. */
#ifndef KSYM_CAPTURE_SINK_H
#define KSYM_CAPTURE_SINK_H

#include "capture/files.h"

struct ksym_sink;

/* Starts the thread, which has `files` to itself until the end. It rings `bell` if it gives up. */
struct ksym_error *ksym_sink_new(struct ksym_files *files, int bell, struct ksym_sink **out);
/* Waits until all is written, and frees the sink. Sets `*lagged` if the queue was ever full. */
struct ksym_error *ksym_sink_close(struct ksym_sink *sink, bool *lagged);

/*
 * The batch to add to, until ksym_sink_submit(). It holds what the thread has not yet taken. This
 * waits only if that has grown to the limit.
 */
struct ksym_batch *ksym_sink_begin(struct ksym_sink *sink);
/* False if the sink wants no more: a write has failed, or the files have reached their size. */
bool ksym_sink_submit(struct ksym_sink *sink);

#endif
