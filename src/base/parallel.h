/* SPDX-License-Identifier: MIT */
/* Worker threads. None outlives the call that started it. */
#ifndef KSYM_BASE_PARALLEL_H
#define KSYM_BASE_PARALLEL_H

#include "base/error.h"

enum {
	KSYM_MAX_JOBS = 256
};

/* The number of cores that this process may use, at most KSYM_MAX_JOBS. */
unsigned int ksym_default_jobs(void);

/* `worker` is below the number of jobs, and no two tasks run at once with the same one. */
typedef struct ksym_error *ksym_task_fn(void *context, unsigned int worker, size_t index);

/*
 * Runs `task` for each index below `count`, starting them in order, on up to `jobs` threads of
 * which the caller's is one. After an error no further task starts, and the error with the
 * lowest index is returned.
 */
struct ksym_error *ksym_parallel_for(unsigned int jobs, size_t count, ksym_task_fn *task,
				     void *context);

/* How many items of an array make one task, if each takes little work. */
enum {
	KSYM_ITEMS_PER_TASK = 2048
};

static inline size_t ksym_range_count(size_t items)
{
	return (items + KSYM_ITEMS_PER_TASK - 1) / KSYM_ITEMS_PER_TASK;
}

static inline size_t ksym_range_end(size_t first, size_t items)
{
	return KSYM_MIN(first + KSYM_ITEMS_PER_TASK, items);
}

typedef struct ksym_error *ksym_range_fn(void *context, unsigned int worker, size_t first,
					 size_t end);

/* As ksym_parallel_for(), with a task for each range of KSYM_ITEMS_PER_TASK below `items`. */
struct ksym_error *ksym_parallel_ranges(unsigned int jobs, size_t items, ksym_range_fn *task,
					void *context);

#endif
