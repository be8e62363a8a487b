/* SPDX-License-Identifier: MIT */
/* The recorder's helper threads, and how one thread wakes another. */
#ifndef KSYM_CAPTURE_THREAD_H
#define KSYM_CAPTURE_THREAD_H

#include <pthread.h>

#include "base/error.h"

/* All zeros has not started. */
struct ksym_thread {
	pthread_t id;
	bool started;
};

/* It takes no signals, so a write to a closed pipe or past a size limit just fails. */
struct ksym_error *ksym_thread_start(struct ksym_thread *thread, void *(*run)(void *),
				     void *context);
void ksym_thread_join(struct ksym_thread *thread);

/* A bell is a descriptor that is readable from when it is rung until it is cleared. */
struct ksym_error *ksym_bell_new(int *bell);
/* Safe in a signal handler. */
void ksym_bell_ring(int bell);
void ksym_bell_clear(int bell);

#endif
