// SPDX-License-Identifier: MIT
#include "profile/counter.h"

#include "base/parallel.h"

/* Each worker splits its table by the hash's top bits, so that the parts merge independently. */
enum {
	SHARD_BITS = 6,
	SHARDS = 1 << SHARD_BITS,
	STACKS_PER_MERGING_THREAD = 8192,
};

struct worker_counts {
	struct ksym_index shards[SHARDS];
	struct ksym_arena arena;
	struct ksym_buf label;
	KSYM_VEC(struct ksym_event_total) skipped;
};

struct ksym_counter {
	struct ksym_timeline *timeline;
	struct ksym_profile_opts opts;
	unsigned int jobs;
	struct worker_counts workers[];
};

struct ksym_error *ksym_counter_new(struct ksym_timeline *timeline,
				    const struct ksym_profile_opts *opts, struct ksym_counter **out)
{
	unsigned int jobs = ksym_timeline_jobs(timeline);
	struct ksym_counter *counter =
		calloc(1, sizeof(*counter) + jobs * sizeof(counter->workers[0]));

	KSYM_TRY_ALLOC(counter);
	counter->timeline = timeline;
	counter->opts = *opts;
	counter->jobs = jobs;
	*out = counter;
	return NULL;
}

static void reset(struct ksym_counter *counter)
{
	for (unsigned int i = 0; i < counter->jobs; i++) {
		struct worker_counts *counts = &counter->workers[i];

		for (size_t shard = 0; shard < SHARDS; shard++)
			ksym_index_free(&counts->shards[shard]);
		ksym_arena_free(&counts->arena);
		ksym_buf_free(&counts->label);
		ksym_vec_free(&counts->skipped);
		*counts = (struct worker_counts){ 0 };
	}
}

void ksym_counter_free(struct ksym_counter *counter)
{
	if (counter)
		reset(counter);
	free(counter);
}

static uint64_t hash_stack(const struct ksym_stack *key, const void *frames)
{
	const uint64_t words[] = {
		(uintptr_t)key->leaf,
		(uintptr_t)key->comm,
		(uint64_t)key->event << 32 | (uint32_t)key->cpu,
		(uint64_t)(uint32_t)key->pid << 32 | (uint32_t)key->tid,
		key->label ? ksym_hash_string(key->label) : 0,
		key->depth ? ksym_hash_bytes(frames, key->depth * sizeof(key->frames[0]), 0) : 0,
	};

	return ksym_hash_bytes(words, sizeof(words), 0);
}

static struct ksym_stack *find_stack(const struct ksym_index *index, uint64_t hash,
				     const struct ksym_stack *key, const void *frames)
{
	struct ksym_stack *stack;

	ksym_index_for_each(stack, index, hash) {
		if (stack->leaf == key->leaf && stack->comm == key->comm &&
		    stack->event == key->event && stack->pid == key->pid &&
		    stack->tid == key->tid && stack->cpu == key->cpu && stack->cut == key->cut &&
		    stack->depth == key->depth &&
		    (!key->label || ksym_streq(stack->label, key->label)) &&
		    (!key->depth ||
		     memcmp(stack->frames, frames, key->depth * sizeof(key->frames[0])) == 0))
			break;
	}
	return stack;
}

static struct ksym_stack *copy_stack(struct ksym_arena *arena, const struct ksym_stack *key,
				     const void *frames)
{
	size_t frames_size = key->depth * sizeof(key->frames[0]);
	struct ksym_stack *stack = ksym_arena_alloc(arena, sizeof(*stack) + frames_size);

	if (!stack)
		return NULL;
	*stack = *key;
	if (frames_size)
		memcpy(stack->frames, frames, frames_size);
	if (key->label)
		stack->label = ksym_arena_strdup(arena, key->label);
	return key->label && !stack->label ? NULL : stack;
}

struct ksym_error *ksym_counter_add(struct ksym_counter *counter, struct ksym_worker *worker,
				    const struct ksym_sample *sample)
{
	const struct ksym_profile_opts *opts = &counter->opts;
	struct worker_counts *counts = &counter->workers[worker->number];
	struct ksym_stack *stack, key = {
		.comm = opts->details & KSYM_BY_COMM ? sample->comm : NULL,
		.pid = opts->details & KSYM_BY_PID ? sample->fields.pid : -1,
		.tid = opts->details & KSYM_BY_TID ? sample->fields.tid : -1,
		.cpu = opts->details & KSYM_BY_CPU ? sample->fields.cpu : -1,
		.event = sample->fields.event->index,
		.leaf = sample->leaf,
		.cut = sample->cut,
		.depth = sample->depth,
	};
	struct ksym_index *shard;
	uint64_t hash;

	if (opts->label) {
		counts->label.len = 0;
		KSYM_TRY(opts->label(opts->context, worker, sample, &counts->label));
		key.label = ksym_buf_string(&counts->label);
		KSYM_TRY_ALLOC(!counts->label.failed);
	}

	hash = hash_stack(&key, sample->frames);
	shard = &counts->shards[hash >> (64 - SHARD_BITS)];
	stack = find_stack(shard, hash, &key, sample->frames);
	if (!stack) {
		stack = copy_stack(&counts->arena, &key, sample->frames);
		KSYM_TRY_ALLOC(stack && ksym_index_add(shard, hash, stack));
	}
	stack->samples++;
	stack->period += sample->fields.period;
	return NULL;
}

struct ksym_error *ksym_counter_skip(struct ksym_counter *counter, struct ksym_worker *worker,
				     const struct ksym_perf_sample *sample)
{
	struct worker_counts *counts = &counter->workers[worker->number];

	while (counts->skipped.len <= sample->event->index)
		KSYM_TRY_ALLOC(ksym_vec_push(&counts->skipped, (struct ksym_event_total){ 0 }));
	counts->skipped.at[sample->event->index].samples++;
	counts->skipped.at[sample->event->index].period += sample->period;
	return NULL;
}

/* Gathers one shard of every worker in the first worker's. */
static struct ksym_error *merge_shard(void *context, unsigned int worker KSYM_UNUSED, size_t shard)
{
	struct ksym_counter *counter = context;
	struct ksym_index *into = &counter->workers[0].shards[shard];

	for (unsigned int i = 1; i < counter->jobs; i++) {
		struct ksym_index *from = &counter->workers[i].shards[shard];

		for (size_t slot = 0; from->slots && slot <= from->mask; slot++) {
			struct ksym_stack *stack = from->slots[slot].item, *twin;
			uint64_t hash = from->slots[slot].hash;

			if (!stack)
				continue;
			twin = find_stack(into, hash, stack, stack->frames);
			if (twin) {
				twin->samples += stack->samples;
				twin->period += stack->period;
			} else {
				KSYM_TRY_ALLOC(ksym_index_add(into, hash, stack));
			}
		}
		ksym_index_free(from);
	}
	return NULL;
}

static size_t count_stacks(const struct ksym_counter *counter)
{
	size_t count = 0;

	for (unsigned int i = 0; i < counter->jobs; i++) {
		for (size_t shard = 0; shard < SHARDS; shard++)
			count += counter->workers[i].shards[shard].count;
	}
	return count;
}

static struct ksym_error *move_stacks(struct ksym_counter *counter, struct ksym_profile *profile)
{
	size_t events = ksym_timeline_header(counter->timeline)->events.len;
	struct ksym_stack *stack;

	KSYM_TRY_ALLOC(ksym_vec_reserve(&profile->stacks, count_stacks(counter)));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&profile->memory, counter->jobs));
	while (profile->totals.len < events) {
		KSYM_TRY_ALLOC(ksym_vec_push(&profile->totals, (struct ksym_event_total){ 0 }));
		KSYM_TRY_ALLOC(ksym_vec_push(&profile->skipped, (struct ksym_event_total){ 0 }));
	}

	for (size_t shard = 0; shard < SHARDS; shard++) {
		ksym_map_for_each(stack, &counter->workers[0].shards[shard]) {
			profile->stacks.at[profile->stacks.len++] = stack;
			profile->totals.at[stack->event].samples += stack->samples;
			profile->totals.at[stack->event].period += stack->period;
		}
	}
	for (unsigned int i = 0; i < counter->jobs; i++) {
		struct worker_counts *counts = &counter->workers[i];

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

struct ksym_error *ksym_counter_take(struct ksym_counter *counter, struct ksym_profile **out)
{
	KSYM_AUTO(ksym_profile_freep) struct ksym_profile *profile = calloc(1, sizeof(*profile));
	size_t threads = 1 + count_stacks(counter) / STACKS_PER_MERGING_THREAD;

	KSYM_TRY_ALLOC(profile);
	profile->timeline = counter->timeline;
	KSYM_TRY(ksym_parallel_for((unsigned int)KSYM_MIN(threads, counter->jobs), SHARDS,
				   merge_shard, counter));
	KSYM_TRY(move_stacks(counter, profile));
	KSYM_TRY(ksym_timeline_name_frames(counter->timeline, &profile->frame_count));
	*out = KSYM_TAKE(profile);
	return NULL;
}
