// SPDX-License-Identifier: MIT
#include "table/stack_counter.h"

#include "base/shards.h"
#include "replay/labels.h"
#include "replay/off_cpu.h"
#include "table/sample_reader.h"

/* What one worker added. */
struct worker_counts {
	/* In the order of allocation, so that a loop over them reads memory in sequence. */
	KSYM_VEC(struct ksym_stack *) stacks;
	struct ksym_arena arena, chain_arena;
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
	/* The workers share these, so that memory does not grow with their number. */
	struct ksym_shards stacks, chains;
	atomic_uint chain_count;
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
	for (unsigned int i = 0; i < jobs; i++)
		counter->workers[i].reader = (struct ksym_sample_reader){ replay, opts->view };
	ksym_shards_init(&counter->stacks);
	ksym_shards_init(&counter->chains);
	*out = counter;
	return NULL;
}

static void reset(struct ksym_stack_counter *counter)
{
	ksym_shards_free(&counter->stacks);
	ksym_shards_free(&counter->chains);
	counter->chain_count = 0;
	for (unsigned int i = 0; i < counter->jobs; i++) {
		struct worker_counts *counts = &counter->workers[i];

		ksym_vec_free(&counts->stacks);
		ksym_arena_free(&counts->arena);
		ksym_arena_free(&counts->chain_arena);
		ksym_vec_free(&counts->skipped);
		ksym_vec_free(&counts->skipped_cells);
		memset(counts, 0, offsetof(struct worker_counts, cells));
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

/* Points the key, which has a call chain, at the one copy of it. False when memory is short. */
static bool share_chain(struct ksym_stack_counter *counter, struct worker_counts *counts,
			struct ksym_stack *key)
{
	size_t size = key->depth * sizeof(key->frames[0]);
	uint64_t hash = ksym_hash_bytes(key->frames, size, 0);
	KSYM_LOCKED_INDEX(index, &counter->chains, hash);
	struct ksym_chain *chain;

	ksym_index_for_each(chain, index, hash) {
		if (chain->depth == key->depth && memcmp(chain->frames, key->frames, size) == 0)
			break;
	}
	if (!chain) {
		chain = ksym_arena_alloc(&counts->chain_arena, sizeof(*chain) + size);
		if (!chain || !ksym_index_add(index, hash, chain))
			return false;
		*chain = (struct ksym_chain){ counter->chain_count++, key->depth };
		memcpy(chain->frames, key->frames, size);
	}
	key->frames = chain->frames;
	return true;
}

/* What a key's cell points to; without data for a number. */
static struct ksym_bytes cell_bytes(const struct ksym_view *view, const struct ksym_stack *stack,
				    size_t cell)
{
	const struct ksym_column *column = view->cells.at[cell].column;
	const char *text;

	if (column->cell_size)
		return (struct ksym_bytes){ stack->cells[cell].object, column->cell_size };
	if (column->type != KSYM_TYPE_STRING)
		return (struct ksym_bytes){ 0 };
	text = stack->cells[cell].text ?: "";
	return (struct ksym_bytes){ (const uint8_t *)text, strlen(text) + 1 };
}

#define for_each_key_cell(cell, view, stack)                               \
	for (uint64_t rest = (stack)->cells ? (view)->key_cells : 0, cell; \
	     rest && (cell = (uint64_t)__builtin_ctzll(rest), true); rest &= rest - 1)

static uint64_t hash_stack(const struct ksym_view *view, const struct ksym_stack *key)
{
	uint64_t hash = ksym_hash_mix((uintptr_t)key->leaf, (uintptr_t)key->comm + key->event);

	hash = ksym_hash_mix(hash, (uint64_t)(uint32_t)key->pid << 32 | (uint32_t)key->tid);
	hash = ksym_hash_mix(hash, (uintptr_t)key->frames + (uint32_t)key->cpu);
	for_each_key_cell(i, view, key) {
		struct ksym_bytes bytes = cell_bytes(view, key, i);

		hash = ksym_hash_mix(hash, bytes.data ? ksym_hash_bytes(bytes.data, bytes.size, 0)
						      : key->cells[i].number);
	}
	return hash;
}

static bool is_same_stack(const struct ksym_view *view, const struct ksym_stack *a,
			  const struct ksym_stack *b)
{
	for_each_key_cell(i, view, a) {
		struct ksym_bytes left = cell_bytes(view, a, i), right = cell_bytes(view, b, i);

		if (left.data ? left.size != right.size ||
					memcmp(left.data, right.data, left.size) != 0
			      : a->cells[i].number != b->cells[i].number)
			return false;
	}
	return a->leaf == b->leaf && a->comm == b->comm && a->event == b->event &&
	       a->pid == b->pid && a->tid == b->tid && a->cpu == b->cpu && a->cut == b->cut &&
	       a->wait_state == b->wait_state && a->frames == b->frames;
}

/* Gives NULL when memory is short. */
static struct ksym_stack *copy_stack(const struct ksym_stack_counter *counter,
				     struct ksym_arena *arena, const struct ksym_stack *key)
{
	struct ksym_stack *stack = ksym_arena_copy(arena, key, sizeof(*key));

	if (!stack || !key->cells)
		return stack;
	stack->cells =
		ksym_arena_copy(arena, key->cells, counter->cell_count * sizeof(*key->cells));
	for_each_key_cell(i, counter->opts.view, stack) {
		struct ksym_bytes bytes = cell_bytes(counter->opts.view, key, i);

		if (bytes.data &&
		    !(stack->cells[i].object = ksym_arena_copy(arena, bytes.data, bytes.size)))
			return NULL;
	}
	return stack->cells ? stack : NULL;
}

static struct ksym_stack *count_shared(struct ksym_stack_counter *counter,
				       struct worker_counts *counts, const struct ksym_stack *key)
{
	const struct ksym_view *view = counter->opts.view;
	uint64_t hash = hash_stack(view, key);
	KSYM_LOCKED_INDEX(index, &counter->stacks, hash);
	struct ksym_stack *stack;

	ksym_index_for_each(stack, index, hash) {
		if (is_same_stack(view, stack, key))
			break;
	}
	if (stack) {
		if (key->cells && key->samples)
			ksym_cells_merge(view, &stack->cells->number, &key->cells->number,
					 !stack->samples, 0);
		ksym_count_add_shared(&stack->count, key->count);
	} else {
		stack = copy_stack(counter, &counts->arena, key);
		if (stack &&
		    !(ksym_vec_push(&counts->stacks, stack) && ksym_index_add(index, hash, stack)))
			stack = NULL;
	}
	return stack;
}

/* Adds the count and the aggregates of `key` to its stack. Gives NULL when memory is short. */
static struct ksym_stack *count_stack(struct ksym_stack_counter *counter,
				      struct worker_counts *counts, struct ksym_stack *key)
{
	if (key->depth && !share_chain(counter, counts, key))
		return NULL;
	return count_shared(counter, counts, key);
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
		count += counter->workers[i].stacks.len;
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

static struct ksym_error *move_stacks(struct ksym_stack_counter *counter,
				      struct ksym_profile *profile)
{
	size_t events = ksym_replay_header(counter->replay)->events.len;

	KSYM_TRY_ALLOC(ksym_vec_reserve(&profile->stacks, count_stacks(counter)));
	while (profile->totals.len < events) {
		KSYM_TRY_ALLOC(ksym_vec_push(&profile->totals, (struct ksym_count){ 0 }));
		KSYM_TRY_ALLOC(ksym_vec_push(&profile->skipped, (struct ksym_count){ 0 }));
	}
	while (profile->skipped_cells.len < events * counter->cell_count)
		KSYM_TRY_ALLOC(ksym_vec_push(&profile->skipped_cells, 0));

	for (unsigned int i = 0; i < counter->jobs; i++) {
		struct worker_counts *counts = &counter->workers[i];

		ksym_vec_for_each(stack, &counts->stacks) {
			if ((*stack)->samples)
				profile->stacks.at[profile->stacks.len++] = *stack;
			ksym_count_add(&profile->totals.at[(*stack)->event], (*stack)->count);
		}
		for (size_t event = 0; event < counts->skipped.len; event++)
			ksym_count_add(&profile->skipped.at[event], counts->skipped.at[event]);
		for (size_t cell = 0; cell < counts->skipped_cells.len; cell++)
			profile->skipped_cells.at[cell] += counts->skipped_cells.at[cell];
		ksym_arena_take(&profile->arena, &counts->arena);
		ksym_arena_take(&profile->arena, &counts->chain_arena);
	}
	profile->chain_count = counter->chain_count;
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
