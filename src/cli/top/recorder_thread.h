/* SPDX-License-Identifier: MIT */
/* A recorder on a thread of its own, which writes into a pipe. */
#ifndef KSYM_CLI_TOP_RECORDER_THREAD_H
#define KSYM_CLI_TOP_RECORDER_THREAD_H

#include "base/thread.h"
#include "perfdata/reader.h"
#include "record/recorder.h"

/* It must not move once it has started. */
struct recorder_thread {
	struct ksym_recorder *recorder;
	struct ksym_thread thread;
	struct ksym_error *error;
	int input,
		output; /* the pipe's ends; `input` is to be polled, and read by the reader alone */
};

#define RECORDER_THREAD_INIT              \
	{                                 \
		.input = -1, .output = -1 \
	}

/* Sets the output in `options`. Call recorder_thread_stop() after a failure too. */
struct ksym_error *recorder_thread_start(struct recorder_thread *recorder_thread,
					 struct ksym_recorder_options *options,
					 struct ksym_perf_reader **out);
/* Discards unread samples. Returns the recorder's error, the cause of any in the reader. */
struct ksym_error *recorder_thread_stop(struct recorder_thread *recorder_thread);

#endif
