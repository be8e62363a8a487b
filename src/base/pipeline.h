/* SPDX-License-Identifier: MIT */
/* Numbered tasks that run in order on a second thread, ahead of the thread that needs them. */
#ifndef KSYM_BASE_PIPELINE_H
#define KSYM_BASE_PIPELINE_H

#include "base/error.h"

struct ksym_pipeline;

typedef struct ksym_error *ksym_pipeline_task_fn(void *context, size_t number);
typedef struct ksym_error *ksym_pipeline_owner_fn(void *context, struct ksym_pipeline *pipeline);

/*
 * Calls `owner` on this thread. With one job, or if no thread can be started, the tasks run on it
 * too, when it waits for them. Tasks that `owner` does not wait for may never run.
 */
struct ksym_error *ksym_pipeline_run(unsigned int jobs, ksym_pipeline_owner_fn *owner,
				     ksym_pipeline_task_fn *task, void *context);

/* Lets the tasks with numbers below `count` run. */
void ksym_pipeline_allow(struct ksym_pipeline *pipeline, size_t count);
/*
 * Waits for the tasks below `count`, which must be allowed. No task follows one that fails. Its
 * error goes to the first call that waits for it; later calls return at once.
 */
struct ksym_error *ksym_pipeline_wait(struct ksym_pipeline *pipeline, size_t count);

#endif
