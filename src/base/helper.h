/* SPDX-License-Identifier: MIT */
/* A thread that starts on another core than its creator's. */
#ifndef KSYM_BASE_HELPER_H
#define KSYM_BASE_HELPER_H

#include <pthread.h>

#include "base/util.h"

struct ksym_helper {
	pthread_t handle;
	void (*run)(void *argument);
	void *argument;
	int avoided_core; /* or -1 */
};

/* False if no thread can be had. `helper` must stay where it is until it has been joined. */
KSYM_MUST_USE bool ksym_helper_start(struct ksym_helper *helper, void (*run)(void *argument),
				     void *argument);
void ksym_helper_join(struct ksym_helper *helper);

#endif
