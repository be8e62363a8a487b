// SPDX-License-Identifier: MIT
#include "base/pipeline.h"

#include <pthread.h>

#include "base/parallel.h"

struct ksym_pipeline {
	ksym_pipeline_owner_fn *owner;
	ksym_pipeline_task_fn *task;
	void *context;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	size_t allowed, done; /* `done` leaves out a task that has failed */
	bool is_running, has_failed, has_ended;
	struct ksym_error *error;
};

/* With the lock: runs the next task if it can start, or else sleeps until something changes. */
static void run_or_sleep(struct ksym_pipeline *pipeline)
{
	size_t number = pipeline->done;
	struct ksym_error *err;

	if (pipeline->is_running || pipeline->has_failed || number == pipeline->allowed) {
		pthread_cond_wait(&pipeline->changed, &pipeline->lock);
		return;
	}
	pipeline->is_running = true;
	pthread_mutex_unlock(&pipeline->lock);
	err = pipeline->task(pipeline->context, number);
	pthread_mutex_lock(&pipeline->lock);
	pipeline->is_running = false;
	pipeline->error = err;
	pipeline->has_failed = err;
	pipeline->done += !err;
	pthread_cond_broadcast(&pipeline->changed);
}

void ksym_pipeline_allow(struct ksym_pipeline *pipeline, size_t count)
{
	pthread_mutex_lock(&pipeline->lock);
	pipeline->allowed = count;
	pthread_mutex_unlock(&pipeline->lock);
	pthread_cond_broadcast(&pipeline->changed);
}

struct ksym_error *ksym_pipeline_wait(struct ksym_pipeline *pipeline, size_t count)
{
	struct ksym_error *err;

	pthread_mutex_lock(&pipeline->lock);
	while (pipeline->done < count && !pipeline->has_failed)
		run_or_sleep(pipeline);
	err = pipeline->done < count ? KSYM_TAKE(pipeline->error) : NULL;
	pthread_mutex_unlock(&pipeline->lock);
	return err;
}

/* The second thread stays in its first call until the end, so the other call is the owner's. */
static struct ksym_error *run_side(void *context, unsigned int worker, size_t index KSYM_UNUSED)
{
	struct ksym_pipeline *pipeline = context;
	struct ksym_error *err = NULL;

	if (!worker && !pipeline->has_ended)
		err = pipeline->owner(pipeline->context, pipeline);
	pthread_mutex_lock(&pipeline->lock);
	if (!worker) {
		pipeline->has_ended = true;
		pthread_cond_broadcast(&pipeline->changed);
	}
	while (!pipeline->has_ended)
		run_or_sleep(pipeline);
	pthread_mutex_unlock(&pipeline->lock);
	return err;
}

struct ksym_error *ksym_pipeline_run(unsigned int jobs, ksym_pipeline_owner_fn *owner,
				     ksym_pipeline_task_fn *task, void *context)
{
	struct ksym_pipeline pipeline = { owner, task, context, PTHREAD_MUTEX_INITIALIZER,
					  PTHREAD_COND_INITIALIZER };
	struct ksym_error *err = ksym_parallel_for(jobs, 2, run_side, &pipeline);

	ksym_error_free(pipeline.error);
	return err;
}
