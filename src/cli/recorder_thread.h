/* SPDX-License-Identifier: MIT */
/* A recorder on a thread of its own, which writes into a pipe, for the commands that run live. */
#ifndef KSYM_CLI_RECORDER_THREAD_H
#define KSYM_CLI_RECORDER_THREAD_H

#include "base/thread.h"
#include "perfdata/reader.h"
#include "record/recorder.h"

/* Must not move once the thread has started. */
struct recorder_thread {
	struct ksym_recorder *recorder;
	struct ksym_thread thread;
	struct ksym_error *error;
	int input, output;   /* the pipe's ends, or -1; only the reader reads `input` */
	int workload_status; /* as from waitpid(), once it has stopped */
};

/* Sets the output in `options`, and opens the events. Stop it after a failure too. */
struct ksym_error *recorder_thread_prepare(struct recorder_thread *recorder_thread,
					   struct ksym_recorder_options *options);
/* Messages call the pipe `name`. */
struct ksym_error *recorder_thread_start(struct recorder_thread *recorder_thread, const char *name,
					 struct ksym_log *log, struct ksym_perf_reader **out);
/* Discards unread samples. Returns the recorder's error, the cause of any in the reader. */
struct ksym_error *recorder_thread_stop(struct recorder_thread *recorder_thread);

#endif
