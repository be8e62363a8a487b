// SPDX-License-Identifier: MIT
#include "table/profile.h"

#include "table/stack_counter.h"

struct collection {
	const struct ksym_profile_opts *opts;
	struct ksym_stack_counter *counter;
};

static struct ksym_error *count_sample(void *context, struct ksym_worker *worker,
				       const struct ksym_sample *sample)
{
	const struct collection *collection = context;

	return ksym_stack_counter_add(collection->counter, worker, sample);
}

static struct ksym_error *count_skipped(void *context, struct ksym_worker *worker,
					const struct ksym_perf_sample *sample)
{
	const struct collection *collection = context;

	return ksym_stack_counter_skip(collection->counter, worker, sample);
}

static void show_progress(void *context, uint64_t done, uint64_t total)
{
	const struct ksym_profile_opts *opts = ((const struct collection *)context)->opts;

	if (opts->progress)
		opts->progress(opts->context, done, total);
}

struct ksym_error *ksym_profile_collect(struct ksym_replay *replay,
					const struct ksym_profile_opts *opts,
					struct ksym_profile **out)
{
	KSYM_AUTO(ksym_stack_counter_freep) struct ksym_stack_counter *counter = NULL;
	struct collection collection = { .opts = opts };
	const struct ksym_visitor visitor = {
		.order = KSYM_ORDER_ANY,
		.filter = opts->filter,
		.max_depth = opts->max_depth,
		.merges_unmapped = opts->merges_unmapped,
		.counts = !opts->label,
		.counts_by = opts->details,
		.context = &collection,
		.sample = count_sample,
		.skipped = count_skipped,
		.progress = show_progress,
	};

	KSYM_TRY(ksym_stack_counter_new(replay, opts, &counter));
	collection.counter = counter;
	KSYM_TRY(ksym_replay_run(replay, &visitor));
	return ksym_stack_counter_take(counter, out);
}

void ksym_profile_free(struct ksym_profile *profile)
{
	if (!profile)
		return;
	ksym_vec_for_each(arena, &profile->memory)
		ksym_arena_free(arena);
	ksym_vec_free(&profile->memory);
	ksym_vec_free(&profile->stacks);
	ksym_vec_free(&profile->totals);
	ksym_vec_free(&profile->skipped);
	free(profile);
}
