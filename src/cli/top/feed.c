// SPDX-License-Identifier: MIT
#include "cli/top/feed.h"

#include <fcntl.h>

enum {
	PIPE_SIZE = 1 << 20
};

static void *record(void *context)
{
	struct feed *feed = context;

	feed->error = ksym_recorder_run(feed->recorder);
	close(feed->output);
	feed->output = -1;
	return NULL;
}

struct ksym_error *feed_start(struct feed *feed, struct ksym_recorder_options *options,
			      struct ksym_perf_reader **out)
{
	int ends[2], copy;

	if (pipe2(ends, O_CLOEXEC))
		return ksym_error_os(errno, "pipe");
	feed->input = ends[0];
	options->fd = feed->output = ends[1];
	/* If that is refused, the usual size only costs more wakeups. */
	fcntl(feed->input, F_SETPIPE_SZ, PIPE_SIZE);

	/* The files are at hand, so none is copied to the cache. */
	options->no_build_ids = true;
	KSYM_TRY(ksym_recorder_new(options, &feed->recorder));
	KSYM_TRY(ksym_thread_start(&feed->thread, record, feed));

	copy = fcntl(feed->input, F_DUPFD_CLOEXEC, 0);
	if (copy < 0)
		return ksym_error_os(errno, "pipe");
	return ksym_perf_reader_open_fd(copy, "top", options->sources->notes, out);
}

struct ksym_error *feed_stop(struct feed *feed)
{
	char unread[1 << 14];

	if (feed->thread.started) {
		ksym_recorder_stop(feed->recorder);
		for (ssize_t size = 1; size > 0 || (size < 0 && errno == EINTR);)
			size = read(feed->input, unread, sizeof(unread));
		ksym_thread_join(&feed->thread);
	}
	ksym_recorder_free(KSYM_TAKE(feed->recorder));
	ksym_closep(&feed->input);
	ksym_closep(&feed->output);
	return KSYM_TAKE(feed->error);
}
