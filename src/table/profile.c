// SPDX-License-Identifier: MIT
#include "table/profile.h"

#include "base/parallel.h"
#include "perfdata/data_source.h"
#include "table/stack_counter.h"

enum {
	FETCH_AHEAD = 12,
};

static struct ksym_error *count_sample(void *counter, struct ksym_worker *worker,
				       const struct ksym_sample *sample)
{
	return ksym_stack_counter_add(counter, worker, sample, NULL);
}

static struct ksym_error *count_skipped(void *counter, struct ksym_worker *worker,
					const struct ksym_perf_sample *sample)
{
	return ksym_stack_counter_skip(counter, worker, sample, NULL);
}

struct weigher {
	struct ksym_stack_counter *counter;
	uint8_t ops; /* as `memory_ops` of a view */
};

/* False for another kind of access. One of no known kind is wanted if it has an address. */
static bool weigh(const struct weigher *weigher, struct ksym_perf_sample *sample)
{
	uint8_t op = ksym_data_source_decode(sample->data_src).op & ~PERF_MEM_OP_NA;

	sample->period = sample->weight ?: 1;
	return !weigher->ops || (op ? op & weigher->ops : sample->addr);
}

static struct ksym_error *weigh_sample(void *context, struct ksym_worker *worker,
				       const struct ksym_sample *sample)
{
	const struct weigher *weigher = context;
	struct ksym_sample weighed = *sample;

	return weigh(weigher, &weighed.fields) ? count_sample(weigher->counter, worker, &weighed)
					       : NULL;
}

static struct ksym_error *weigh_skipped(void *context, struct ksym_worker *worker,
					const struct ksym_perf_sample *sample)
{
	const struct weigher *weigher = context;
	struct ksym_perf_sample weighed = *sample;

	return weigh(weigher, &weighed) ? count_skipped(weigher->counter, worker, &weighed) : NULL;
}

static struct ksym_error *count_leaves(void *context, unsigned int worker, size_t first, size_t end)
{
	const struct ksym_profile *profile = context;
	struct ksym_stack *const *stacks = profile->stacks.at;

	for (size_t i = first; i < end; i++) {
		if (i + FETCH_AHEAD < end)
			ksym_prefetch(stacks[i + FETCH_AHEAD]->leaf, 0, sizeof(struct ksym_frame));
		KSYM_TRY(ksym_replay_count_leaf(profile->replay, worker, stacks[i]->leaf,
						stacks[i]->samples));
	}
	return NULL;
}

struct ksym_error *ksym_profile_collect(struct ksym_replay *replay,
					const struct ksym_profile_opts *opts,
					struct ksym_profile **out)
{
	KSYM_AUTO(ksym_stack_counter_freep) struct ksym_stack_counter *counter = NULL;
	KSYM_AUTO(ksym_profile_freep) struct ksym_profile *profile = NULL;
	struct weigher weigher;
	struct ksym_visitor visitor = {
		.order = KSYM_ORDER_ANY,
		.filter = opts->filter,
		.max_depth = opts->max_depth,
		.merges_unmapped = opts->merges_unmapped,
		.counts = !opts->view || !opts->view->cells.len,
		.logs = opts->logs,
		.counts_by = opts->details | (opts->view ? opts->view->details : 0),
		.sample = count_sample,
		.skipped = count_skipped,
		.progress = opts->progress,
	};

	KSYM_TRY(ksym_stack_counter_new(replay, opts, &counter));
	visitor.context = counter;
	if (!opts->logs)
		ksym_stack_counter_count_apart(counter);
	if (opts->view && opts->view->by_weight) {
		weigher = (struct weigher){ counter, opts->view->memory_ops };
		visitor.context = &weigher;
		visitor.sample = weigh_sample;
		visitor.skipped = weigh_skipped;
		visitor.counts = false;
	}
	KSYM_TRY(ksym_replay_run(replay, &visitor));
	KSYM_TRY(ksym_stack_counter_take(counter, &profile));
	if (visitor.counts)
		KSYM_TRY(ksym_parallel_ranges(ksym_replay_jobs(replay), profile->stacks.len,
					      count_leaves, profile));
	*out = KSYM_TAKE(profile);
	return NULL;
}

bool ksym_profile_has_samples(const struct ksym_profile *profile, struct ksym_event_range events)
{
	for (uint32_t i = events.first; i < events.first + events.count; i++) {
		if (profile->totals.at[i].samples || profile->skipped.at[i].samples)
			return true;
	}
	return false;
}

void ksym_profile_free(struct ksym_profile *profile)
{
	if (!profile)
		return;
	ksym_arena_free(&profile->arena);
	ksym_vec_free(&profile->stacks);
	ksym_vec_free(&profile->totals);
	ksym_vec_free(&profile->skipped);
	ksym_vec_free(&profile->skipped_cells);
	free(profile);
}
