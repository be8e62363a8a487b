// SPDX-License-Identifier: MIT
#include "table/stack_counter.h"

/* The workers share one table, so that memory does not grow with their number. */
enum {
	SHARD_BITS = 8,
	SHARDS = 1 << SHARD_BITS
};

struct shard {
	pthread_mutex_t lock;
	struct ksym_index index;
};

/* What one worker added. */
struct worker_counts {
	/* In the order of their memory, for those who walk it. */
	KSYM_VEC(struct ksym_stack *) stacks;
	struct ksym_arena arena;
	struct ksym_buf key, label; /* of the sample at hand */
	KSYM_VEC(struct ksym_count) skipped;
};

struct ksym_stack_counter {
	struct ksym_replay *replay;
	struct ksym_profile_opts opts;
	unsigned int jobs;
	struct shard shards[SHARDS];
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
	for (size_t i = 0; i < SHARDS; i++)
		pthread_mutex_init(&counter->shards[i].lock, NULL);
	*out = counter;
	return NULL;
}

static void reset(struct ksym_stack_counter *counter)
{
	for (size_t i = 0; i < SHARDS; i++)
		ksym_index_free(&counter->shards[i].index);
	for (unsigned int i = 0; i < counter->jobs; i++) {
		struct worker_counts *counts = &counter->workers[i];

		ksym_vec_free(&counts->stacks);
		ksym_arena_free(&counts->arena);
		ksym_buf_free(&counts->key);
		ksym_buf_free(&counts->label);
		ksym_vec_free(&counts->skipped);
		*counts = (struct worker_counts){ 0 };
	}
}

void ksym_stack_counter_free(struct ksym_stack_counter *counter)
{
	if (counter)
		reset(counter);
	free(counter);
}

static size_t frames_size(const struct ksym_stack *stack)
{
	return stack->depth * sizeof(stack->frames[0]);
}

static uint64_t hash_stack(const struct ksym_stack *key)
{
	uint64_t hash = ksym_hash_mix((uintptr_t)key->leaf, (uintptr_t)key->comm + key->event);

	hash = ksym_hash_mix(hash, (uint64_t)(uint32_t)key->pid << 32 | (uint32_t)key->tid);
	hash = ksym_hash_mix(hash, (uint32_t)key->cpu);
	if (key->label)
		hash = ksym_hash_mix(hash, ksym_hash_string(key->label));
	if (key->depth)
		hash = ksym_hash_mix(hash, ksym_hash_bytes(key->frames, frames_size(key), 0));
	return hash;
}

static struct ksym_stack *find_stack(const struct ksym_index *index, uint64_t hash,
				     const struct ksym_stack *key)
{
	struct ksym_stack *stack;

	ksym_index_for_each(stack, index, hash) {
		if (stack->leaf == key->leaf && stack->comm == key->comm &&
		    stack->event == key->event && stack->pid == key->pid &&
		    stack->tid == key->tid && stack->cpu == key->cpu && stack->cut == key->cut &&
		    stack->depth == key->depth &&
		    (!key->label || ksym_streq(stack->label, key->label)) &&
		    (!key->depth || memcmp(stack->frames, key->frames, frames_size(key)) == 0))
			break;
	}
	return stack;
}

/* Gives NULL when memory is short. */
static struct ksym_stack *add_stack(struct worker_counts *counts, struct ksym_index *index,
				    uint64_t hash, const struct ksym_stack *key)
{
	struct ksym_stack *stack =
		ksym_arena_copy(&counts->arena, key, sizeof(*key) + frames_size(key));

	if (!stack ||
	    (key->label && !(stack->label = ksym_arena_strdup(&counts->arena, key->label))))
		return NULL;
	return ksym_vec_push(&counts->stacks, stack) && ksym_index_add(index, hash, stack) ? stack
											   : NULL;
}

static struct ksym_error *count_stack(struct ksym_stack_counter *counter,
				      struct ksym_worker *worker, const struct ksym_stack *key)
{
	uint64_t hash = hash_stack(key);
	struct shard *shard = &counter->shards[hash >> (64 - SHARD_BITS)];
	struct ksym_stack *stack;

	pthread_mutex_lock(&shard->lock);
	stack = find_stack(&shard->index, hash, key);
	if (stack)
		ksym_count_add_shared(&stack->count, key->count);
	else
		stack = add_stack(&counter->workers[worker->number], &shard->index, hash, key);
	pthread_mutex_unlock(&shard->lock);
	KSYM_TRY_ALLOC(stack);
	worker->count = &stack->count;
	return NULL;
}

/* The sample as a stack of its own, in `memory`. */
static struct ksym_stack *make_key(struct ksym_buf *memory, unsigned int details,
				   const struct ksym_sample *sample)
{
	struct ksym_stack *key;

	if (!ksym_buf_reserve(memory, sizeof(*key) + sample->depth * sizeof(key->frames[0])))
		return NULL;
	key = (void *)memory->data;
	*key = (struct ksym_stack){
		.samples = 1,
		.period = sample->fields.period,
		.comm = details & KSYM_BY_COMM ? sample->comm : NULL,
		.pid = details & KSYM_BY_PID ? sample->fields.pid : -1,
		.tid = details & KSYM_BY_TID ? sample->fields.tid : -1,
		.cpu = details & KSYM_BY_CPU ? sample->fields.cpu : -1,
		.event = sample->fields.event->index,
		.leaf = sample->leaf,
		.cut = sample->cut,
		.depth = sample->depth,
	};
	if (key->depth)
		memcpy(key->frames, sample->frames, frames_size(key));
	return key;
}

struct ksym_error *ksym_stack_counter_add(struct ksym_stack_counter *counter,
					  struct ksym_worker *worker,
					  const struct ksym_sample *sample)
{
	const struct ksym_profile_opts *opts = &counter->opts;
	struct worker_counts *counts = &counter->workers[worker->number];
	struct ksym_stack *key = make_key(&counts->key, opts->details, sample);

	KSYM_TRY_ALLOC(key);
	if (opts->label) {
		counts->label.len = 0;
		KSYM_TRY(opts->label(opts->context, worker, sample, &counts->label));
		key->label = ksym_buf_string(&counts->label);
		KSYM_TRY_ALLOC(!counts->label.failed);
	}

	return count_stack(counter, worker, key);
}

struct ksym_error *ksym_stack_counter_add_stack(struct ksym_stack_counter *counter,
						const struct ksym_stack *stack)
{
	return count_stack(counter, &(struct ksym_worker){ .number = 0 }, stack);
}

struct ksym_error *ksym_stack_counter_skip(struct ksym_stack_counter *counter,
					   struct ksym_worker *worker,
					   const struct ksym_perf_sample *sample)
{
	struct worker_counts *counts = &counter->workers[worker->number];

	while (counts->skipped.len <= sample->event->index)
		KSYM_TRY_ALLOC(ksym_vec_push(&counts->skipped, (struct ksym_count){ 0 }));
	counts->skipped.at[sample->event->index].samples++;
	counts->skipped.at[sample->event->index].period += sample->period;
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
	KSYM_TRY_ALLOC(ksym_vec_reserve(&profile->memory, counter->jobs));
	while (profile->totals.len < events) {
		KSYM_TRY_ALLOC(ksym_vec_push(&profile->totals, (struct ksym_count){ 0 }));
		KSYM_TRY_ALLOC(ksym_vec_push(&profile->skipped, (struct ksym_count){ 0 }));
	}

	for (unsigned int i = 0; i < counter->jobs; i++) {
		struct worker_counts *counts = &counter->workers[i];

		ksym_vec_for_each(stack, &counts->stacks) {
			profile->stacks.at[profile->stacks.len++] = *stack;
			profile->totals.at[(*stack)->event].samples += (*stack)->samples;
			profile->totals.at[(*stack)->event].period += (*stack)->period;
		}
		for (size_t event = 0; event < counts->skipped.len; event++) {
			profile->skipped.at[event].samples += counts->skipped.at[event].samples;
			profile->skipped.at[event].period += counts->skipped.at[event].period;
		}
		profile->memory.at[profile->memory.len++] = counts->arena;
		counts->arena = (struct ksym_arena){ 0 };
	}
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
	*out = KSYM_TAKE(profile);
	return NULL;
}
