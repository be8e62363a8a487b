// SPDX-License-Identifier: MIT
#include "analysis/folded_stacks.h"

#include "analysis/stack_functions.h"
#include "base/parallel.h"
#include "base/parallel_sort.h"
#include "table/diff.h"

#define KEY_START offsetof(struct ksym_folded_stack, event)
#define LEFT_OUT UINT32_MAX

KSYM_DEFINE_VEC(id_list, uint32_t);

/* One of the profiles that are folded. */
struct side {
	const struct ksym_profile *profile;
	struct id_list events; /* the subject's event for each of the profile's, or LEFT_OUT */
	struct ksym_stack_functions functions;
	struct ksym_map comms; /* pseudo-functions, by the address of their name */
};

struct worker_state {
	struct ksym_function_ids key;		     /* a stack's fields from KEY_START on */
	KSYM_VEC(struct ksym_folded_stack *) stacks; /* those that this worker met first */
	struct ksym_arena arena;
	char padding[128]; /* so that no two workers write to one cache line */
};

struct folding {
	struct ksym_folded_stacks *fold;
	struct side sides[KSYM_FOLD_SIDES];
	enum ksym_fold_side side; /* that is being added */
	uint32_t *new_ids;	  /* of the functions, once they are sorted */
	struct ksym_shards distinct;
	struct worker_state *workers;
};

static void folding_free(struct folding *folding)
{
	for (struct side *side = folding->sides; side < folding->sides + KSYM_FOLD_SIDES; side++) {
		ksym_vec_free(&side->events);
		ksym_stack_functions_free(&side->functions);
		ksym_map_free(&side->comms);
	}
	for (unsigned int i = 0; folding->workers && i < folding->fold->jobs; i++) {
		ksym_vec_free(&folding->workers[i].key);
		ksym_vec_free(&folding->workers[i].stacks);
		ksym_arena_take(&folding->fold->arena, &folding->workers[i].arena);
	}
	free(folding->workers);
	free(folding->new_ids);
	ksym_shards_free(&folding->distinct);
}

void ksym_fold_free(struct ksym_folded_stacks *fold)
{
	ksym_function_set_free(&fold->functions);
	ksym_vec_free(&fold->stacks);
	ksym_vec_free(&fold->events);
	if (fold->origins)
		ksym_shards_free(fold->origins);
	ksym_arena_free(&fold->arena);
}

static struct ksym_error *add_functions(struct ksym_folded_stacks *fold, struct side *side)
{
	KSYM_AUTO(ksym_freep) bool *skips_event = calloc(side->events.len + 1, sizeof(bool));
	KSYM_AUTO(ksym_stack_parts_free) struct ksym_stack_parts parts = { 0 };
	const char *comm;
	uint32_t id;

	KSYM_TRY_ALLOC(skips_event);
	for (size_t event = 0; event < side->events.len; event++)
		skips_event[event] = side->events.at[event] == LEFT_OUT;
	KSYM_TRY(ksym_stack_parts_find(&parts, side->profile, skips_event));
	KSYM_TRY(ksym_stack_functions_add(&side->functions, &fold->functions, side->profile->replay,
					  &parts));
	ksym_map_for_each(comm, &parts.comms.index) {
		KSYM_TRY(ksym_function_set_of_mark(&fold->functions, comm, &id));
		KSYM_TRY_ALLOC(
			ksym_map_put(&side->comms, (uintptr_t)comm, fold->functions.list.at[id]));
	}
	return NULL;
}

static bool make_key(const struct folding *folding, const struct ksym_stack *stack,
		     struct ksym_function_ids *key)
{
	enum {
		EVENT,
		PID,
		DEPTH,
		COMM,
		FRAMES
	};
	const struct side *side = &folding->sides[folding->side];
	const struct ksym_function *comm = ksym_map_get(&side->comms, (uintptr_t)stack->comm);

	key->len = FRAMES;
	if (!ksym_stack_functions_list(&side->functions, stack, key))
		return false;
	key->at[EVENT] = side->events.at[stack->event];
	key->at[PID] = (uint32_t)stack->pid;
	key->at[DEPTH] = (uint32_t)key->len - COMM;
	key->at[COMM] = comm->id;
	for (size_t i = FRAMES; i < key->len; i++)
		key->at[i] = folding->new_ids[key->at[i]];
	return true;
}

static size_t key_size(const struct ksym_folded_stack *stack)
{
	return offsetof(struct ksym_folded_stack, ids) - KEY_START +
	       stack->depth * sizeof(stack->ids[0]);
}

/* Adds to the stack with the worker's key. NULL when memory is short. */
static struct ksym_folded_stack *count_key(struct folding *folding, struct worker_state *worker,
					   struct ksym_count count)
{
	size_t size = worker->key.len * sizeof(worker->key.at[0]);
	uint64_t hash = ksym_hash_bytes(worker->key.at, size, 0);
	KSYM_LOCKED_INDEX(index, &folding->distinct, hash);
	struct ksym_folded_stack *stack;

	ksym_index_for_each(stack, index, hash) {
		if (key_size(stack) == size &&
		    memcmp((char *)stack + KEY_START, worker->key.at, size) == 0)
			break;
	}
	if (!stack) {
		stack = ksym_arena_alloc(&worker->arena, KEY_START + size);
		if (!stack || !ksym_vec_push(&worker->stacks, stack) ||
		    !ksym_index_add(index, hash, stack))
			return NULL;
		memcpy((char *)stack + KEY_START, worker->key.at, size);
	}
	ksym_count_add(&stack->counts[folding->side], count);
	return stack;
}

static bool add_origin(struct ksym_shards *origins, const struct ksym_count *count,
		       struct ksym_folded_stack *stack)
{
	uint64_t hash = ksym_hash_u64((uintptr_t)count);
	KSYM_LOCKED_INDEX(index, origins, hash);

	return ksym_index_add(index, hash, stack);
}

static struct ksym_error *add_stacks(void *context, unsigned int number, size_t first, size_t end)
{
	struct folding *folding = context;
	const struct side *side = &folding->sides[folding->side];
	struct ksym_stack *const *stacks = side->profile->stacks.at;
	struct worker_state *worker = &folding->workers[number];
	struct ksym_shards *origins = folding->fold->origins;

	for (size_t i = first; i < end; i++) {
		struct ksym_folded_stack *folded;

		ksym_stacks_prefetch(stacks + i, stacks + end);
		if (side->events.at[stacks[i]->event] == LEFT_OUT)
			continue;
		KSYM_TRY_ALLOC(make_key(folding, stacks[i], &worker->key));
		KSYM_TRY_ALLOC(folded = count_key(folding, worker, stacks[i]->count));
		KSYM_TRY_ALLOC(!origins || add_origin(origins, &stacks[i]->count, folded));
	}
	return NULL;
}

static struct ksym_error *add_profile(struct folding *folding)
{
	const struct side *side = &folding->sides[folding->side];
	struct ksym_folded_stacks *fold = folding->fold;

	for (size_t event = 0; event < side->events.len; event++) {
		if (side->events.at[event] != LEFT_OUT)
			fold->events.at[side->events.at[event]].totals[folding->side] =
				side->profile->totals.at[event];
	}
	return ksym_parallel_ranges(fold->jobs, side->profile->stacks.len, add_stacks, folding);
}

const struct ksym_perf_event *ksym_fold_pair_event(const struct ksym_profile *subject,
						   const struct ksym_perf_event *event,
						   const struct ksym_profile *baseline)
{
	const struct ksym_perf_header *header = ksym_replay_header(baseline->replay);
	const struct ksym_perf_event *same =
		ksym_diff_pair_event(ksym_replay_header(subject->replay), event, header);
	struct ksym_perf_plain_name own, theirs;

	if (same && same->index < baseline->totals.len && baseline->totals.at[same->index].samples)
		return same;
	/* perf and ksym list replicas in different orders, and only one side may be hybrid. */
	for (size_t i = 0; i < baseline->totals.len; i++) {
		if (baseline->totals.at[i].samples &&
		    (same ? ksym_perf_are_replicas(same, header->events.at[i])
			  : ksym_streq(ksym_perf_plain_name(event, &own),
				       ksym_perf_plain_name(header->events.at[i], &theirs))))
			return header->events.at[i];
	}
	return NULL;
}

static struct ksym_error *pair_events(const struct ksym_profile *subject,
				      const struct ksym_profile *baseline, struct id_list *own,
				      struct id_list *paired)
{
	const struct ksym_perf_header *header = ksym_replay_header(subject->replay);

	while (baseline && paired->len < baseline->totals.len)
		KSYM_TRY_ALLOC(ksym_vec_push(paired, LEFT_OUT));
	for (uint32_t event = 0; event < subject->totals.len; event++) {
		bool kept = subject->totals.at[event].samples;

		if (kept && baseline) {
			const struct ksym_perf_event *other =
				ksym_fold_pair_event(subject, header->events.at[event], baseline);

			kept = other && paired->at[other->index] == LEFT_OUT;
			if (kept)
				paired->at[other->index] = event;
		}
		KSYM_TRY_ALLOC(ksym_vec_push(own, kept ? event : LEFT_OUT));
	}
	return NULL;
}

uint32_t ksym_fold_shared_depth(const struct ksym_folded_stack *a,
				const struct ksym_folded_stack *b)
{
	uint32_t most = a ? KSYM_MIN(a->depth, b->depth) : 0, depth = 0;

	while (depth < most && a->ids[depth] == b->ids[depth])
		depth++;
	return depth;
}

static int compare_stacks(const void *left, const void *right, const void *context KSYM_UNUSED)
{
	const struct ksym_folded_stack *a = left, *b = right;
	uint32_t shared;

	if (a->event != b->event)
		return KSYM_COMPARE(a->event, b->event);
	shared = ksym_fold_shared_depth(a, b);
	if (shared < a->depth && shared < b->depth)
		return KSYM_COMPARE(a->ids[shared], b->ids[shared]);
	return KSYM_COMPARE(a->depth, b->depth) ?: KSYM_COMPARE(a->pid, b->pid);
}

/* The event, and as many functions from the root as fit, each with 0 for none. */
static struct ksym_sort_prefix prefix_of(const void *item, const void *context)
{
	const struct ksym_folded_stacks *fold = context;
	const struct ksym_folded_stack *stack = item;
	int bits = 64 - __builtin_clzll((fold->functions.list.len | fold->events.len) + 1);
	uint64_t words[2] = { stack->event, 0 };

	for (uint32_t i = 1, per_word = 64 / bits; i < 2 * per_word; i++)
		words[i / per_word] = words[i / per_word] << bits |
				      (i <= stack->depth ? stack->ids[i - 1] + 1 : 0);
	return (struct ksym_sort_prefix){ words[0], words[1] };
}

static struct ksym_error *number_stacks(void *context, unsigned int worker KSYM_UNUSED,
					size_t first, size_t end)
{
	const struct ksym_folded_stacks *fold = context;

	for (size_t i = first; i < end; i++)
		fold->stacks.at[i]->index = (uint32_t)i;
	return NULL;
}

static struct ksym_error *sort_stacks(struct ksym_folded_stacks *fold)
{
	const struct ksym_sort_order order = { compare_stacks, prefix_of, fold };

	KSYM_TRY(ksym_parallel_sort(fold->jobs, fold->stacks.at, fold->stacks.len, &order));
	return ksym_parallel_ranges(fold->jobs, fold->stacks.len, number_stacks, fold);
}

static struct ksym_error *add_profiles(struct folding *folding, enum ksym_fold_side sides)
{
	struct ksym_folded_stacks *fold = folding->fold;

	ksym_shards_init(&folding->distinct);
	KSYM_TRY_ALLOC(folding->workers = calloc(fold->jobs, sizeof(*folding->workers)));
	if (fold->keeps_origins) {
		KSYM_TRY_ALLOC(fold->origins =
				       ksym_arena_alloc(&fold->arena, sizeof(*fold->origins)));
		ksym_shards_init(fold->origins);
	}
	for (enum ksym_fold_side side = 0; side < sides; side++)
		KSYM_TRY(add_functions(fold, &folding->sides[side]));
	KSYM_TRY(ksym_function_set_sort(&fold->functions, &folding->new_ids));
	for (folding->side = 0; folding->side < sides; folding->side++)
		KSYM_TRY(add_profile(folding));

	ksym_shards_free(&folding->distinct);
	for (unsigned int i = 0; i < fold->jobs; i++) {
		ksym_vec_for_each(stack, &folding->workers[i].stacks)
			KSYM_TRY_ALLOC(ksym_vec_push(&fold->stacks, *stack));
	}
	return NULL;
}

struct ksym_error *ksym_fold_make(struct ksym_folded_stacks *fold,
				  const struct ksym_export_filter *filter,
				  const struct ksym_profile *subject,
				  const struct ksym_profile *baseline)
{
	KSYM_AUTO(folding_free) struct folding folding = { fold, { { subject }, { baseline } } };
	struct ksym_replay *replays[] = { subject->replay, baseline ? baseline->replay : NULL };
	const struct ksym_perf_header *header = ksym_replay_header(subject->replay);

	fold->compares = baseline;
	fold->jobs = ksym_replay_jobs(subject->replay);
	ksym_vec_for_each(event, &header->events) {
		struct ksym_perf_plain_name room;
		const char *name = (*event)->name;

		if ((*event)->index < subject->totals.len &&
		    subject->totals.at[(*event)->index].samples)
			name = ksym_arena_strdup(
				&fold->arena,
				ksym_export_event_name(filter, header, *event, &room));
		KSYM_TRY_ALLOC(name && ksym_vec_push(&fold->events,
						     (struct ksym_fold_event){ *event, name }));
	}

	KSYM_TRY(pair_events(subject, baseline, &folding.sides[KSYM_FOLD_SUBJECT].events,
			     &folding.sides[KSYM_FOLD_BASELINE].events));
	KSYM_TRY(ksym_function_set_label(&fold->functions, replays, baseline ? 2 : 1));
	KSYM_TRY(add_profiles(&folding, baseline ? 2 : 1));
	return sort_stacks(fold);
}

/* The index of the function by which a stack pairs. */
static uint32_t paired_frame(const struct ksym_folded_stack *stack, enum ksym_fold_pairing pairing)
{
	return pairing == KSYM_PAIR_ROOTS && stack->depth > 1 ? 1 : stack->depth - 1;
}

struct ksym_error *ksym_fold_overlap(const struct ksym_folded_stacks *fold,
				     enum ksym_fold_pairing pairing, double shares[KSYM_FOLD_SIDES])
{
	enum {
		ON_BOTH_SIDES = (1 << KSYM_FOLD_SIDES) - 1
	};
	/* By function: a bit for each side that has it. */
	KSYM_AUTO(ksym_freep) uint8_t *sides = calloc(fold->functions.list.len, sizeof(*sides));

	KSYM_TRY_ALLOC(sides);
	ksym_vec_for_each(each, &fold->stacks) {
		uint32_t last = paired_frame(*each, pairing);

		for (int side = 0; side < KSYM_FOLD_SIDES; side++) {
			for (uint32_t i = 0; (*each)->counts[side].samples && i <= last; i++)
				sides[(*each)->ids[i]] |= 1 << side;
		}
	}
	for (int side = 0; side < KSYM_FOLD_SIDES; side++) {
		uint64_t all = 0, paired = 0;

		ksym_vec_for_each(each, &fold->stacks) {
			const struct ksym_folded_stack *stack = *each;

			all += stack->counts[side].samples;
			if ((sides[stack->ids[0]] &
			     sides[stack->ids[paired_frame(stack, pairing)]]) == ON_BOTH_SIDES)
				paired += stack->counts[side].samples;
		}
		shares[side] = ksym_percent(paired, all);
	}
	return NULL;
}

struct ksym_error *ksym_fold_invert(struct ksym_folded_stacks *fold)
{
	ksym_vec_for_each(stack, &fold->stacks) {
		uint32_t *low = (*stack)->ids, *high = low + (*stack)->depth - 1;

		for (; low < high; low++, high--) {
			uint32_t id = *low;

			*low = *high;
			*high = id;
		}
	}
	return sort_stacks(fold);
}
