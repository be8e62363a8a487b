// SPDX-License-Identifier: MIT
#include "capture/thread.h"

#include <signal.h>
#include <sys/eventfd.h>

struct ksym_error *ksym_thread_start(struct ksym_thread *thread, void *(*run)(void *),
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

void ksym_thread_join(struct ksym_thread *thread)
{
	if (thread->started)
		pthread_join(thread->id, NULL);
	thread->started = false;
}

struct ksym_error *ksym_bell_new(int *bell)
{
	*bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return *bell < 0 ? ksym_error_os(errno, "eventfd") : NULL;
}

void ksym_bell_ring(int bell)
{
	int saved = errno;

	eventfd_write(bell, 1);
	errno = saved;
}

void ksym_bell_clear(int bell)
{
	eventfd_t count;

	eventfd_read(bell, &count);
}
