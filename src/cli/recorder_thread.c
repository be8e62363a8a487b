// SPDX-License-Identifier: MIT
#include "cli/recorder_thread.h"

#include <fcntl.h>

enum {
	PIPE_SIZE = 1 << 20
};

static void *record(void *context)
{
	struct recorder_thread *recorder_thread = context;

	recorder_thread->error = ksym_recorder_run(recorder_thread->recorder);
	close(recorder_thread->output);
	recorder_thread->output = -1;
	return NULL;
}

struct ksym_error *recorder_thread_prepare(struct recorder_thread *recorder_thread,
					   struct ksym_recorder_options *options)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return ksym_error_os(errno, "pipe");
	recorder_thread->input = ends[0];
	options->fd = recorder_thread->output = ends[1];
	/* If the kernel refuses, the default pipe size only costs more wakeups. */
	fcntl(recorder_thread->input, F_SETPIPE_SZ, PIPE_SIZE);

	/* The mapped files are read in place, so none is copied to the build-id cache. */
	options->no_build_ids = true;
	return ksym_recorder_new(options, &recorder_thread->recorder);
}

struct ksym_error *recorder_thread_start(struct recorder_thread *recorder_thread, const char *name,
					 struct ksym_log *log, struct ksym_perf_reader **out)
{
	int copy;

	KSYM_TRY(ksym_thread_start(&recorder_thread->thread, record, recorder_thread));

	copy = fcntl(recorder_thread->input, F_DUPFD_CLOEXEC, 0);
	if (copy < 0)
		return ksym_error_os(errno, "pipe");
	return ksym_perf_reader_open_fd(copy, name, log, out);
}

struct ksym_error *recorder_thread_stop(struct recorder_thread *recorder_thread)
{
	char unread[1 << 14];

	if (recorder_thread->thread.started) {
		ksym_recorder_stop(recorder_thread->recorder);
		for (ssize_t size = 1; size > 0 || (size < 0 && errno == EINTR);)
			size = read(recorder_thread->input, unread, sizeof(unread));
		ksym_thread_join(&recorder_thread->thread);
		recorder_thread->workload_status = ksym_recorder_wait(recorder_thread->recorder);
	}
	ksym_recorder_free(KSYM_TAKE(recorder_thread->recorder));
	ksym_closep(&recorder_thread->input);
	ksym_closep(&recorder_thread->output);
	return KSYM_TAKE(recorder_thread->error);
}
