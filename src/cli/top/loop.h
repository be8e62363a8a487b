/* SPDX-License-Identifier: MIT */
/* top's loop: one thread reads the samples, updates the profile and handles the keys. */
#ifndef KSYM_CLI_TOP_LOOP_H
#define KSYM_CLI_TOP_LOOP_H

#include "base/thread.h"
#include "cli/browse.h"
#include "cli/table_args.h"
#include "record/recorder.h"

struct top_loop_args {
	struct session session;
	struct table_args table;
	struct ksym_profile_opts counting;
	struct ksym_annotate_opts annotate;
	struct ksym_browser_live live;
	double delay; /* in seconds */
	unsigned int entries;
	bool tui;
};

/* Runs until the user quits or, with text, until the samples end. The replay reads `input`. */
struct ksym_error *top_loop_run(struct top_loop_args *args, int input);

/* recorder_thread.c: a recorder on a thread of its own, which writes into a pipe. */

/* Must not move once the thread has started. */
struct recorder_thread {
	struct ksym_recorder *recorder;
	struct ksym_thread thread;
	struct ksym_error *error;
	int input, output; /* the pipe's ends, or -1; only the reader reads `input` */
};

/* Sets the output in `options`. Call recorder_thread_stop() after a failure too. */
struct ksym_error *recorder_thread_start(struct recorder_thread *recorder_thread,
					 struct ksym_recorder_options *options,
					 struct ksym_perf_reader **out);
/* Discards unread samples. Returns the recorder's error, the cause of any in the reader. */
struct ksym_error *recorder_thread_stop(struct recorder_thread *recorder_thread);

#endif
