// SPDX-License-Identifier: MIT
#include "base/thread.h"

#include <signal.h>
#include <sys/eventfd.h>

struct ksym_error *ksym_thread_start(struct ksym_thread *thread, void *(*run)(void *),
				     void *context)
{
	sigset_t blocked, before;
	int code;

	sigfillset(&blocked);
	/* A blocked fault would kill the process without running its handler. */
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	code = pthread_create(&thread->id, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	thread->started = !code;
	return code ? ksym_error_os(code, "cannot start a thread") : NULL;
}

void ksym_thread_join(struct ksym_thread *thread)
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

void ksym_eventfd_signal(int event_fd)
{
	int saved = errno;

	eventfd_write(event_fd, 1);
	errno = saved;
}
