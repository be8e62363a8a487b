// SPDX-License-Identifier: MIT
/* The second pass over a file, in no order: each worker takes whole chunks. */
#include "base/parallel.h"
#include "replay/internal.h"

struct chunk_queue {
	struct ksym_pass *pass;
	pthread_mutex_t lock;
	size_t taken;
};

static struct ksym_error *visit_chunk(void *context, unsigned int number, size_t index KSYM_UNUSED)
{
	KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
	struct chunk_queue *queue = context;
	struct ksym_replay *replay = queue->pass->replay;
	const struct ksym_chunk_plan *plan;
	struct ksym_error *err;

	pthread_mutex_lock(&queue->lock);
	plan = &replay->plan.chunks.at[queue->taken++];
	err = ksym_perf_reader_next(replay->reader, plan->stream, &chunk);
	ksym_visit_progress(queue->pass, queue->taken);
	pthread_mutex_unlock(&queue->lock);
	return err ?: ksym_sample_cache_visit(queue->pass, &replay->workers[number], &chunk, plan);
}

static struct ksym_error *finish_worker(void *context, unsigned int number KSYM_UNUSED,
					size_t index)
{
	const struct ksym_pass *pass = context;

	ksym_sample_cache_finish(pass, &pass->replay->workers[index]);
	return NULL;
}

struct ksym_error *ksym_pass_unordered(struct ksym_pass *pass)
{
	struct chunk_queue queue = { .pass = pass, .lock = PTHREAD_MUTEX_INITIALIZER };
	size_t chunks = pass->replay->plan.chunks.len;
	unsigned int jobs = (unsigned int)KSYM_MIN(pass->replay->jobs, chunks);
	struct ksym_error *err = ksym_parallel_for(jobs, chunks, visit_chunk, &queue);

	ksym_error_free(ksym_parallel_for(jobs, jobs, finish_worker, pass));
	return err;
}
