// SPDX-License-Identifier: MIT
#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum {
	CHILDREN = 8
};

struct loop {
	ksym_task_fn *task;
	void *context;
	size_t count;
	unsigned int jobs;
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

static void run_tasks(struct worker *worker)
{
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
}

/* Keeps the error with the lower index. */
static void join(struct worker *worker, struct worker *child)
{
	pthread_join(child->thread, NULL);
	if (child->error && (!worker->error || child->error_index < worker->error_index)) {
		ksym_error_free(worker->error);
		worker->error = child->error;
		worker->error_index = child->error_index;
	} else {
		ksym_error_free(child->error);
	}
}

/* The threads form a tree: one thread would take milliseconds to start and join them all. */
static void *work(void *argument)
{
	struct worker *worker = argument, children[CHILDREN];
	struct loop *loop = worker->loop;
	unsigned int started = 0;

	/* If a thread cannot be started, the others do its share. */
	for (; started < CHILDREN; started++) {
		struct worker *child = &children[started];

		*child = (struct worker){ loop, worker->number * CHILDREN + 1 + started };
		if (child->number >= loop->jobs || atomic_load(&loop->next) >= loop->count ||
		    pthread_create(&child->thread, NULL, work, child))
			break;
	}
	run_tasks(worker);
	while (started)
		join(worker, &children[--started]);
	return NULL;
}

struct ksym_error *ksym_parallel_for(unsigned int jobs, size_t count, ksym_task_fn *task,
				     void *context)
{
	struct loop loop = { .task = task, .context = context, .count = count };
	struct worker first = { &loop };

	loop.jobs = (unsigned int)KSYM_MIN(KSYM_MIN(jobs, count), KSYM_MAX_JOBS);
	work(&first);
	return first.error;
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
