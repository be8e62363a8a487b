// SPDX-License-Identifier: MIT
#include "table/stack_counter.h"

#include "base/pages.h"
#include "base/parallel.h"
#include "replay/labels.h"
#include "replay/off_cpu.h"
#include "table/sample_reader.h"
#include "table/stack_set.h"

enum {
	/* Bytes in the workers' own sets together. Further stacks go to the set that they share. */
	OWN_SETS_SIZE = 64 << 20,
	STACKS_PER_THREAD = 2048,
};

/* What one worker added. */
struct worker_counts {
	struct ksym_stack_set own_set;
	struct ksym_added_stacks added;
	KSYM_VEC(struct ksym_count) skipped;
	KSYM_VEC(uint64_t) skipped_cells;

	union ksym_cell cells[KSYM_MAX_FIELDS];
	struct ksym_sample_reader reader;
};

struct ksym_stack_counter {
	struct ksym_replay *replay;
	struct ksym_profile_opts opts;
	size_t cell_count, own_count;
	unsigned int jobs;
	size_t own_set_size;	     /* the most bytes for each worker */
	struct ksym_profile *taking; /* during ksym_stack_counter_take() */
	atomic_uint chain_ids;
	struct ksym_stack_set set;
	struct worker_counts workers[];
};

struct ksym_error *ksym_stack_counter_new(struct ksym_replay *replay,
					  const struct ksym_profile_opts *opts,
					  struct ksym_stack_counter **out)
{
	unsigned int jobs = ksym_replay_jobs(replay);
	struct ksym_stack_counter *counter =
		calloc(1, sizeof(*counter) + jobs * sizeof(counter->workers[0]));

	KSYM_TRY_ALLOC(counter);
	counter->replay = replay;
	counter->opts = *opts;
	counter->jobs = jobs;
	if (opts->view) {
		counter->opts.details |= opts->view->details;
		counter->cell_count = opts->view->cells.len;
		counter->own_count = ksym_view_own_cells(opts->view);
	}
	for (struct worker_counts *each = counter->workers; each < counter->workers + jobs;
	     each++) {
		each->reader = (struct ksym_sample_reader){ replay, opts->view };
		each->added = (struct ksym_added_stacks){ opts->view, &counter->chain_ids };
	}
	ksym_stack_set_init(&counter->set);
	*out = counter;
	return NULL;
}

void ksym_stack_counter_count_apart(struct ksym_stack_counter *counter)
{
	counter->own_set_size = counter->jobs > 1 ? OWN_SETS_SIZE / counter->jobs : 0;
	for (unsigned int i = 0; i < counter->jobs; i++)
		ksym_stack_set_init(&counter->workers[i].own_set);
}

static void reset(struct ksym_stack_counter *counter)
{
	ksym_stack_set_free(&counter->set);
	counter->chain_ids = 0;
	for (unsigned int i = 0; i < counter->jobs; i++) {
		struct worker_counts *counts = &counter->workers[i];

		if (counter->own_set_size)
			ksym_stack_set_free(&counts->own_set);
		counts->added.next_chain_id = 0;
		ksym_vec_free(&counts->added.stacks);
		ksym_arena_free(&counts->added.arena);
		ksym_arena_free(&counts->added.chain_arena);
		ksym_vec_free(&counts->skipped);
		ksym_vec_free(&counts->skipped_cells);
	}
}

void ksym_stack_counter_free(struct ksym_stack_counter *counter)
{
	if (!counter)
		return;
	reset(counter);
	for (unsigned int i = 0; i < counter->jobs; i++)
		ksym_sample_reader_free(&counter->workers[i].reader);
	free(counter);
}

/* Adds the count and the aggregates of `key` to its stack. Gives NULL when memory is short. */
static struct ksym_stack *count_stack(struct ksym_stack_counter *counter,
				      struct worker_counts *counts, struct ksym_stack *key)
{
	bool has_room =
		counts->added.arena.total + counts->added.chain_arena.total < counter->own_set_size;

	return ksym_stack_set_add(has_room ? &counts->own_set : &counter->set, &counts->added, key);
}

static struct ksym_error *add_sample(struct ksym_stack_counter *counter, struct ksym_worker *worker,
				     const struct ksym_sample *sample, struct ksym_count count,
				     const union ksym_cell *own, struct ksym_stack **out)
{
	struct worker_counts *counts = &counter->workers[worker->number];
	uint32_t depth = counter->opts.max_depth ? sample->depth : 0;
	unsigned int details = counter->opts.details;
	struct ksym_stack *key = &(struct ksym_stack){
		.count = count,
		.comm = details & KSYM_BY_COMM ? sample->comm : NULL,
		.pid = details & KSYM_BY_PID ? sample->fields.pid : -1,
		.tid = details & KSYM_BY_TID ? sample->fields.tid : -1,
		.cpu = details & KSYM_BY_CPU ? sample->fields.cpu : -1,
		.event = sample->fields.event->index,
		.leaf = sample->leaf,
		.cut = sample->cut,
		.wait_state = sample->wait ? sample->wait->state : KSYM_ON_CPU,
		.depth = depth,
		.frames = depth ? (const struct ksym_frame **)sample->frames : NULL,
	};

	if (counter->cell_count) {
		key->cells = counts->cells;
		for (size_t i = 0; i < counter->own_count; i++)
			key->cells[i] = own ? own[i] : (union ksym_cell){ 0 };
		KSYM_TRY(ksym_sample_reader_read(&counts->reader, worker, sample, key->cells));
	}
	KSYM_TRY_ALLOC(*out = count_stack(counter, counts, key));
	return NULL;
}

struct ksym_error *ksym_stack_counter_add(struct ksym_stack_counter *counter,
					  struct ksym_worker *worker,
					  const struct ksym_sample *sample,
					  const union ksym_cell *own)
{
	struct ksym_count count = { 1, sample->fields.period };
	struct ksym_stack *stack;

	KSYM_TRY(add_sample(counter, worker, sample, count, own, &stack));
	worker->count = &stack->count;
	return NULL;
}

struct ksym_error *ksym_stack_counter_save(struct ksym_stack_counter *counter,
					   struct ksym_worker *worker,
					   const struct ksym_sample *sample,
					   const struct ksym_stack **out)
{
	struct ksym_stack *stack;

	KSYM_TRY(add_sample(counter, worker, sample, (struct ksym_count){ 0 }, NULL, &stack));
	*out = stack;
	return NULL;
}

struct ksym_error *ksym_stack_counter_add_stack(struct ksym_stack_counter *counter,
						const struct ksym_stack *stack,
						struct ksym_count count, const union ksym_cell *own)
{
	struct worker_counts *counts = &counter->workers[0];
	struct ksym_stack key = *stack;

	key.count = count;
	if (own) {
		key.cells = counts->cells;
		for (size_t i = 0; i < counter->cell_count; i++)
			key.cells[i] = i < counter->own_count ? own[i] : stack->cells[i];
	}
	KSYM_TRY_ALLOC(count_stack(counter, counts, &key));
	return NULL;
}

struct ksym_error *ksym_stack_counter_skip(struct ksym_stack_counter *counter,
					   struct ksym_worker *worker,
					   const struct ksym_perf_sample *sample,
					   const union ksym_cell *own)
{
	struct worker_counts *counts = &counter->workers[worker->number];

	while (counts->skipped.len <= sample->event->index)
		KSYM_TRY_ALLOC(ksym_vec_push(&counts->skipped, (struct ksym_count){ 0 }));
	ksym_count_add(&counts->skipped.at[sample->event->index],
		       (struct ksym_count){ 1, sample->period });

	while (own && counts->skipped_cells.len < counts->skipped.len * counter->cell_count)
		KSYM_TRY_ALLOC(ksym_vec_push(&counts->skipped_cells, 0));
	for (size_t i = 0; own && i < counter->own_count; i++)
		counts->skipped_cells.at[sample->event->index * counter->cell_count + i] +=
			own[i].number;
	return NULL;
}

static size_t count_stacks(const struct ksym_stack_counter *counter)
{
	size_t count = 0;

	for (unsigned int i = 0; i < counter->jobs; i++)
		count += counter->workers[i].added.stacks.len;
	return count;
}

/* A counting sort, so that the table of one event need not look at the stacks of all. */
static struct ksym_error *sort_by_event(struct ksym_profile *profile)
{
	KSYM_AUTO(ksym_freep) size_t *next = calloc(profile->totals.len + 1, sizeof(*next));
	KSYM_AUTO(ksym_vec_free) __auto_type unsorted = profile->stacks;

	memset(&profile->stacks, 0, sizeof(profile->stacks));
	KSYM_TRY_ALLOC(next && ksym_vec_reserve(&profile->stacks, unsorted.len));
	profile->stacks.len = unsorted.len;

	ksym_vec_for_each(stack, &unsorted)
		next[(*stack)->event + 1]++;
	for (size_t event = 1; event < profile->totals.len; event++)
		next[event] += next[event - 1];
	ksym_vec_for_each(stack, &unsorted)
		profile->stacks.at[next[(*stack)->event]++] = *stack;
	return NULL;
}

static struct ksym_error *merge_own_sets(struct ksym_stack_counter *counter, unsigned int jobs)
{
	struct ksym_stack_set *sets[KSYM_MAX_JOBS + 1] = { &counter->set };

	for (unsigned int i = 0; i < counter->jobs; i++)
		sets[i + 1] = &counter->workers[i].own_set;
	return ksym_stack_sets_merge(sets, counter->jobs + 1, counter->opts.view, jobs);
}

/* Drops one worker's stacks that have no samples, and adds the others to the totals. */
static struct ksym_error *settle_stacks(void *context, unsigned int worker KSYM_UNUSED,
					size_t index)
{
	struct ksym_stack_counter *counter = context;
	__auto_type stacks = &counter->workers[index].added.stacks;
	size_t kept = 0;

	for (size_t i = 0; i < stacks->len;) {
		uint32_t event = stacks->at[i]->event;
		struct ksym_count sum = { 0 };

		for (; i < stacks->len && stacks->at[i]->event == event; i++) {
			ksym_count_add(&sum, stacks->at[i]->count);
			if (!stacks->at[i]->samples)
				continue;
			ksym_stack_settle(stacks->at[i]);
			stacks->at[kept++] = stacks->at[i];
		}
		ksym_count_add_shared(&counter->taking->totals.at[event], sum);
	}
	stacks->len = kept;
	return NULL;
}

static struct ksym_error *move_stacks(struct ksym_stack_counter *counter,
				      struct ksym_profile *profile)
{
	size_t events = ksym_replay_header(counter->replay)->events.len;
	unsigned int jobs = (unsigned int)KSYM_MIN(1 + count_stacks(counter) / STACKS_PER_THREAD,
						   counter->jobs);

	while (profile->totals.len < events) {
		KSYM_TRY_ALLOC(ksym_vec_push(&profile->totals, (struct ksym_count){ 0 }));
		KSYM_TRY_ALLOC(ksym_vec_push(&profile->skipped, (struct ksym_count){ 0 }));
	}
	while (profile->skipped_cells.len < events * counter->cell_count)
		KSYM_TRY_ALLOC(ksym_vec_push(&profile->skipped_cells, 0));

	if (counter->own_set_size)
		KSYM_TRY(merge_own_sets(counter, jobs));
	counter->taking = profile;
	KSYM_TRY(ksym_parallel_for(jobs, counter->jobs, settle_stacks, counter));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&profile->stacks, count_stacks(counter)));
	ksym_pages_prefer_huge(profile->stacks.at, count_stacks(counter) * sizeof(void *));
	for (unsigned int i = 0; i < counter->jobs; i++) {
		struct worker_counts *counts = &counter->workers[i];

		ksym_vec_for_each(stack, &counts->added.stacks)
			profile->stacks.at[profile->stacks.len++] = *stack;
		for (size_t event = 0; event < counts->skipped.len; event++)
			ksym_count_add(&profile->skipped.at[event], counts->skipped.at[event]);
		for (size_t cell = 0; cell < counts->skipped_cells.len; cell++)
			profile->skipped_cells.at[cell] += counts->skipped_cells.at[cell];
		ksym_arena_take(&profile->arena, &counts->added.arena);
		ksym_arena_take(&profile->arena, &counts->added.chain_arena);
	}
	profile->chain_count = counter->chain_ids;
	reset(counter);
	return NULL;
}

struct ksym_error *ksym_stack_counter_take(struct ksym_stack_counter *counter,
					   struct ksym_profile **out)
{
	KSYM_AUTO(ksym_profile_freep) struct ksym_profile *profile = calloc(1, sizeof(*profile));

	KSYM_TRY_ALLOC(profile);
	profile->replay = counter->replay;
	KSYM_TRY(move_stacks(counter, profile));
	if (profile->totals.len > 1)
		KSYM_TRY(sort_by_event(profile));
	KSYM_TRY(ksym_replay_name_frames(counter->replay, &profile->frame_count));
	KSYM_TRY(ksym_replay_label_frames(&counter->replay, 1));
	*out = KSYM_TAKE(profile);
	return NULL;
}
