// SPDX-License-Identifier: MIT
/* The fast way through a surveyed file: each worker takes whole chunks, as they come. */
#include "base/parallel.h"
#include "timeline/repeats.h"

struct dealer {
	struct ksym_replay *replay;
	pthread_mutex_t lock;
	size_t chunks_dealt;
};

static struct ksym_error *deal_chunk(struct dealer *dealer, struct ksym_perf_chunk *chunk,
				     const struct ksym_chunk_plan **plan)
{
	struct ksym_timeline *timeline = dealer->replay->timeline;
	struct ksym_error *err;

	pthread_mutex_lock(&dealer->lock);
	*plan = &timeline->plans.at[dealer->chunks_dealt++];
	err = ksym_perf_reader_next(timeline->reader, (*plan)->stream, chunk);
	ksym_visit_progress(dealer->replay, dealer->chunks_dealt);
	pthread_mutex_unlock(&dealer->lock);
	return err;
}

static struct ksym_error *visit_chunk(void *context, unsigned int number, size_t index KSYM_UNUSED)
{
	KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
	struct dealer *dealer = context;
	const struct ksym_replay *replay = dealer->replay;
	const struct ksym_chunk_plan *plan;

	KSYM_TRY(deal_chunk(dealer, &chunk, &plan));
	return ksym_repeats_visit(replay, &replay->timeline->workers[number], &chunk, plan);
}

static struct ksym_error *finish_worker(void *context, unsigned int number KSYM_UNUSED,
					size_t index)
{
	const struct ksym_replay *replay = context;

	ksym_repeats_finish(replay, &replay->timeline->workers[index]);
	return NULL;
}

struct ksym_error *ksym_replay_unordered(struct ksym_replay *replay)
{
	struct dealer dealer = { .replay = replay, .lock = PTHREAD_MUTEX_INITIALIZER };
	size_t chunks = replay->timeline->plans.len;
	unsigned int jobs = (unsigned int)KSYM_MIN(replay->timeline->jobs, chunks);
	struct ksym_error *err = ksym_parallel_for(jobs, chunks, visit_chunk, &dealer);

	ksym_error_free(ksym_parallel_for(jobs, jobs, finish_worker, replay));
	return err;
}
