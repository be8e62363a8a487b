// SPDX-License-Identifier: MIT
#include "record/thread.h"

#include <signal.h>
#include <sys/eventfd.h>

struct ksym_error *ksym_record_thread_start(struct ksym_record_thread *thread, void *(*run)(void *),
					    void *context)
{
	sigset_t all, before;
	int code;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	code = pthread_create(&thread->id, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	thread->started = !code;
	return code ? ksym_error_os(code, "cannot start a thread") : NULL;
}

void ksym_record_thread_join(struct ksym_record_thread *thread)
{
	if (thread->started)
		pthread_join(thread->id, NULL);
	thread->started = false;
}

struct ksym_error *ksym_eventfd_new(int *event_fd)
{
	*event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return *event_fd < 0 ? ksym_error_os(errno, "eventfd") : NULL;
}

void ksym_eventfd_ring(int event_fd)
{
	int saved = errno;

	eventfd_write(event_fd, 1);
	errno = saved;
}

void ksym_eventfd_clear(int event_fd)
{
	eventfd_t count;

	eventfd_read(event_fd, &count);
}
