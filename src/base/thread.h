/* SPDX-License-Identifier: MIT */
/* Background threads, and the eventfds by which one thread wakes another. */
#ifndef KSYM_BASE_THREAD_H
#define KSYM_BASE_THREAD_H

#include <pthread.h>

#include "base/error.h"

/* All zeros is a thread that has not started. */
struct ksym_thread {
	pthread_t id;
	bool started;
};

/* The thread blocks signals, so a write to a closed pipe or past a size limit just fails. */
struct ksym_error *ksym_thread_start(struct ksym_thread *thread, void *(*run)(void *),
				     void *context);
/* Does nothing if the thread has not started, or has been joined. */
void ksym_thread_join(struct ksym_thread *thread);

struct ksym_error *ksym_eventfd_new(int *event_fd);
/* Makes the descriptor readable. Safe in a signal handler. */
void ksym_eventfd_signal(int event_fd);

#endif
