// SPDX-License-Identifier: MIT
#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct loop {
	ksym_task_fn *task;
	void *context;
	size_t count;
	atomic_size_t next;
	atomic_bool failed;
};

struct worker {
	struct loop *loop;
	unsigned int number;
	pthread_t thread;
	struct ksym_error *error;
	size_t error_index;
};

unsigned int ksym_default_jobs(void)
{
	cpu_set_t allowed;
	long cores;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
		cores = CPU_COUNT(&allowed);
	else
		cores = sysconf(_SC_NPROCESSORS_ONLN);
	return cores < 1 ? 1 : (unsigned int)KSYM_MIN(cores, KSYM_MAX_JOBS);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct loop *loop = worker->loop;

	while (!atomic_load(&loop->failed)) {
		size_t index = atomic_fetch_add(&loop->next, 1);

		if (index >= loop->count)
			break;
		worker->error = loop->task(loop->context, worker->number, index);
		if (worker->error) {
			worker->error_index = index;
			atomic_store(&loop->failed, true);
		}
	}
	return NULL;
}

struct ksym_error *ksym_parallel_for(unsigned int jobs, size_t count, ksym_task_fn *task,
				     void *context)
{
	struct loop loop = { .task = task, .context = context, .count = count };
	struct worker workers[KSYM_MAX_JOBS], *first = &workers[0];
	unsigned int started = 1;

	*first = (struct worker){ .loop = &loop };
	/* If a thread cannot be started, the others do its share. */
	for (; started < jobs && started < count && started < KSYM_MAX_JOBS; started++) {
		workers[started] = (struct worker){ .loop = &loop, .number = started };
		if (pthread_create(&workers[started].thread, NULL, work, &workers[started]))
			break;
	}
	work(first);

	for (struct worker *worker = &workers[1]; worker < workers + started; worker++) {
		pthread_join(worker->thread, NULL);
		if (worker->error && (!first->error || worker->error_index < first->error_index)) {
			ksym_error_free(first->error);
			first = worker;
		} else {
			ksym_error_free(worker->error);
		}
	}
	return first->error;
}

struct ranges {
	ksym_range_fn *task;
	void *context;
	size_t items;
};

static struct ksym_error *run_range(void *context, unsigned int worker, size_t index)
{
	const struct ranges *ranges = context;
	size_t first = index * KSYM_ITEMS_PER_TASK;

	return ranges->task(ranges->context, worker, first, ksym_range_end(first, ranges->items));
}

struct ksym_error *ksym_parallel_ranges(unsigned int jobs, size_t items, ksym_range_fn *task,
					void *context)
{
	return ksym_parallel_for(jobs, ksym_range_count(items), run_range,
				 &(struct ranges){ task, context, items });
}
