// SPDX-License-Identifier: MIT
/*
 * In a virtual machine the scheduler often queues a new thread behind its creator, although another
 * core is idle, and moves it only at a later tick. By then the work is done. So the creator's core
 * is ruled out until the thread runs.
 */
#include "base/helper.h"

#include <sched.h>

static void *begin(void *argument)
{
	const struct ksym_helper *helper = argument;
	cpu_set_t allowed;

	if (helper->avoided_core >= 0 && !sched_getaffinity(0, sizeof(allowed), &allowed)) {
		CPU_SET(helper->avoided_core, &allowed);
		sched_setaffinity(0, sizeof(allowed), &allowed);
	}
	helper->run(helper->argument);
	return NULL;
}

static bool start_elsewhere(struct ksym_helper *helper)
{
	int core = sched_getcpu();
	pthread_attr_t attributes;
	cpu_set_t others;
	bool started;

	if (core < 0 || sched_getaffinity(0, sizeof(others), &others) ||
	    !CPU_ISSET(core, &others) || CPU_COUNT(&others) < 2 || pthread_attr_init(&attributes))
		return false;
	CPU_CLR(core, &others);
	helper->avoided_core = core;
	started = !pthread_attr_setaffinity_np(&attributes, sizeof(others), &others) &&
		  !pthread_create(&helper->handle, &attributes, begin, helper);
	pthread_attr_destroy(&attributes);
	return started;
}

bool ksym_helper_start(struct ksym_helper *helper, void (*run)(void *argument), void *argument)
{
	helper->run = run;
	helper->argument = argument;
	if (start_elsewhere(helper))
		return true;
	helper->avoided_core = -1;
	return !pthread_create(&helper->handle, NULL, begin, helper);
}

void ksym_helper_join(struct ksym_helper *helper)
{
	pthread_join(helper->handle, NULL);
}
