// SPDX-License-Identifier: MIT
/* The fast way through a surveyed file: each worker takes whole chunks, as they come. */
#include "base/parallel.h"
#include "replay/sample_cache.h"

struct dealer {
	struct ksym_pass *pass;
	pthread_mutex_t lock;
	size_t chunks_dealt;
};

static struct ksym_error *deal_chunk(struct dealer *dealer, struct ksym_perf_chunk *chunk,
				     const struct ksym_chunk_plan **plan)
{
	struct ksym_replay *replay = dealer->pass->replay;
	struct ksym_error *err;

	pthread_mutex_lock(&dealer->lock);
	*plan = &replay->plans.at[dealer->chunks_dealt++];
	err = ksym_perf_reader_next(replay->reader, (*plan)->stream, chunk);
	ksym_visit_progress(dealer->pass, dealer->chunks_dealt);
	pthread_mutex_unlock(&dealer->lock);
	return err;
}

static struct ksym_error *visit_chunk(void *context, unsigned int number, size_t index KSYM_UNUSED)
{
	KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
	struct dealer *dealer = context;
	const struct ksym_pass *pass = dealer->pass;
	const struct ksym_chunk_plan *plan;

	KSYM_TRY(deal_chunk(dealer, &chunk, &plan));
	return ksym_sample_cache_visit(pass, &pass->replay->workers[number], &chunk, plan);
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
	struct dealer dealer = { .pass = pass, .lock = PTHREAD_MUTEX_INITIALIZER };
	size_t chunks = pass->replay->plans.len;
	unsigned int jobs = (unsigned int)KSYM_MIN(pass->replay->jobs, chunks);
	struct ksym_error *err = ksym_parallel_for(jobs, chunks, visit_chunk, &dealer);

	ksym_error_free(ksym_parallel_for(jobs, jobs, finish_worker, pass));
	return err;
}
