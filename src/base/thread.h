/* SPDX-License-Identifier: MIT */
/* A thread that starts on another core than its creator's. */
#ifndef KSYM_BASE_THREAD_H
#define KSYM_BASE_THREAD_H

#include <pthread.h>

#include "base/util.h"

struct ksym_thread {
	pthread_t handle;
	void (*run)(void *argument);
	void *argument;
	int avoided_core; /* or -1 */
};

/* False if no thread can be had. `helper` must stay where it is until it has been joined. */
KSYM_MUST_USE bool ksym_thread_start(struct ksym_thread *thread, void (*run)(void *argument),
				     void *argument);
void ksym_thread_join(struct ksym_thread *thread);

#endif
