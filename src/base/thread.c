// SPDX-License-Identifier: MIT
/*
 * In a virtual machine the scheduler often queues a new thread behind its creator, although another
 * core is idle, and moves it only at a later tick. By then the work is done. So the creator's core
 * is ruled out until the thread runs.
 */
#include "base/thread.h"

#include <sched.h>

static void *begin(void *argument)
{
	const struct ksym_thread *thread = argument;
	cpu_set_t allowed;

	if (thread->avoided_core >= 0 && !sched_getaffinity(0, sizeof(allowed), &allowed)) {
		CPU_SET(thread->avoided_core, &allowed);
		sched_setaffinity(0, sizeof(allowed), &allowed);
	}
	thread->run(thread->argument);
	return NULL;
}

static bool start_elsewhere(struct ksym_thread *thread)
{
	int core = sched_getcpu();
	pthread_attr_t attributes;
	cpu_set_t others;
	bool started;

	if (core < 0 || sched_getaffinity(0, sizeof(others), &others) ||
	    !CPU_ISSET(core, &others) || CPU_COUNT(&others) < 2 || pthread_attr_init(&attributes))
		return false;
	CPU_CLR(core, &others);
	thread->avoided_core = core;
	started = !pthread_attr_setaffinity_np(&attributes, sizeof(others), &others) &&
		  !pthread_create(&thread->handle, &attributes, begin, thread);
	pthread_attr_destroy(&attributes);
	return started;
}

bool ksym_thread_start(struct ksym_thread *thread, void (*run)(void *argument), void *argument)
{
	thread->run = run;
	thread->argument = argument;
	if (start_elsewhere(thread))
		return true;
	thread->avoided_core = -1;
	return !pthread_create(&thread->handle, NULL, begin, thread);
}

void ksym_thread_join(struct ksym_thread *thread)
{
	pthread_join(thread->handle, NULL);
}
