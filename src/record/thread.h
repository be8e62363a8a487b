/* SPDX-License-Identifier: MIT */
/* The recorder's helper threads, and how one thread wakes another. */
#ifndef KSYM_RECORD_THREAD_H
#define KSYM_RECORD_THREAD_H

#include <pthread.h>

#include "base/error.h"

/* All zeros has not started. */
struct ksym_record_thread {
	pthread_t id;
	bool started;
};

/* It takes no signals, so a write to a closed pipe or past a size limit just fails. */
struct ksym_error *ksym_record_thread_start(struct ksym_record_thread *thread, void *(*run)(void *),
					    void *context);
void ksym_record_thread_join(struct ksym_record_thread *thread);

/* A bell is a descriptor that is readable from when it is rung until it is cleared. */
struct ksym_error *ksym_eventfd_new(int *event_fd);
/* Safe in a signal handler. */
void ksym_eventfd_ring(int event_fd);
void ksym_eventfd_clear(int event_fd);

#endif
