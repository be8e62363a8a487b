// SPDX-License-Identifier: MIT
#include "analysis/folded_stacks.h"

#include "table/diff.h"

#define KEY_START offsetof(struct ksym_folded_stack, event)
#define LEFT_OUT UINT32_MAX

KSYM_DEFINE_VEC(id_list, uint32_t);

/* The state of folding one profile. */
struct folding {
	struct ksym_folded_stacks *fold;
	enum ksym_fold_side side;
	struct id_list events; /* the subject's event for each of the profile's, or LEFT_OUT */
	struct ksym_map marks; /* pseudo-functions, by the address of their name */
	struct id_list key;    /* a stack's fields from KEY_START on */
};

static void folding_free(struct folding *folding)
{
	ksym_vec_free(&folding->events);
	ksym_map_free(&folding->marks);
	ksym_vec_free(&folding->key);
}

void ksym_fold_free(struct ksym_folded_stacks *fold)
{
	ksym_function_set_free(&fold->functions);
	ksym_vec_free(&fold->stacks);
	ksym_vec_free(&fold->events);
	ksym_map_free(&fold->origins);
	ksym_index_free(&fold->index);
	ksym_arena_free(&fold->arena);
}

static struct ksym_error *push_mark(struct folding *folding, const char *text)
{
	struct ksym_function_set *functions = &folding->fold->functions;
	struct ksym_function *known = ksym_map_get(&folding->marks, (uintptr_t)text);
	uint32_t id;

	if (!known) {
		KSYM_TRY(ksym_function_set_of_mark(functions, text, &id));
		known = functions->list.at[id];
		KSYM_TRY_ALLOC(ksym_map_put(&folding->marks, (uintptr_t)text, known));
	}
	KSYM_TRY_ALLOC(ksym_vec_push(&folding->key, known->id));
	return NULL;
}

static struct ksym_error *make_key(struct folding *folding, const struct ksym_stack *stack)
{
	enum {
		EVENT,
		PID,
		DEPTH,
		IDS
	};
	struct id_list *key = &folding->key;
	uint32_t depth;
	const struct ksym_frame *const *frames = ksym_stack_frames(stack, &depth);

	KSYM_TRY_ALLOC(ksym_vec_reserve(key, IDS));
	key->len = IDS;
	KSYM_TRY(push_mark(folding, stack->comm));
	if (stack->cut)
		KSYM_TRY(push_mark(folding, KSYM_CUT_MARK));
	while (depth--) {
		const struct ksym_function_chain *chain;

		KSYM_TRY(ksym_function_set_of_frame(&folding->fold->functions, frames[depth],
						    &chain));
		for (uint32_t level = chain->count; level--;)
			KSYM_TRY_ALLOC(ksym_vec_push(key, chain->ids[level]));
	}
	if (stack->wait_state) {
		KSYM_TRY_ALLOC(ksym_vec_push(key, 0));
		KSYM_TRY(ksym_function_set_of_wait(&folding->fold->functions, stack->wait_state,
						   ksym_vec_last(key)));
	}

	key->at[EVENT] = folding->events.at[stack->event];
	key->at[PID] = (uint32_t)stack->pid;
	key->at[DEPTH] = (uint32_t)key->len - IDS;
	return NULL;
}

static size_t key_size(const struct ksym_folded_stack *stack)
{
	return offsetof(struct ksym_folded_stack, ids) - KEY_START +
	       stack->depth * sizeof(stack->ids[0]);
}

static struct ksym_error *count_key(struct folding *folding, const struct ksym_count *count)
{
	struct ksym_folded_stacks *fold = folding->fold;
	size_t size = folding->key.len * sizeof(folding->key.at[0]);
	uint64_t hash = ksym_hash_bytes(folding->key.at, size, 0);
	struct ksym_folded_stack *stack;

	ksym_index_for_each(stack, &fold->index, hash) {
		if (key_size(stack) == size &&
		    memcmp((char *)stack + KEY_START, folding->key.at, size) == 0)
			break;
	}
	if (!stack) {
		KSYM_TRY_ALLOC(stack = ksym_arena_alloc(&fold->arena, KEY_START + size));
		memcpy((char *)stack + KEY_START, folding->key.at, size);
		KSYM_TRY_ALLOC(ksym_index_add(&fold->index, hash, stack) &&
			       ksym_vec_push(&fold->stacks, stack));
	}

	ksym_count_add(&stack->counts[folding->side], *count);
	ksym_count_add(&fold->events.at[stack->event].totals[folding->side], *count);
	KSYM_TRY_ALLOC(!fold->keeps_origins ||
		       ksym_map_put(&fold->origins, (uintptr_t)count, stack));
	return NULL;
}

static struct ksym_error *add_profile(struct folding *folding, const struct ksym_profile *profile)
{
	ksym_function_set_use(&folding->fold->functions, profile->replay);
	ksym_vec_for_each(stack, &profile->stacks) {
		ksym_stacks_prefetch(stack, profile->stacks.at + profile->stacks.len);
		if (folding->events.at[(*stack)->event] == LEFT_OUT)
			continue;
		KSYM_TRY(make_key(folding, *stack));
		KSYM_TRY(count_key(folding, &(*stack)->count));
	}
	return NULL;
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

static int compare_stacks(const void *left, const void *right)
{
	const struct ksym_folded_stack *a = *(struct ksym_folded_stack *const *)left;
	const struct ksym_folded_stack *b = *(struct ksym_folded_stack *const *)right;
	uint32_t shared;

	if (a->event != b->event)
		return KSYM_COMPARE(a->event, b->event);
	shared = ksym_fold_shared_depth(a, b);
	if (shared < a->depth && shared < b->depth)
		return KSYM_COMPARE(a->ids[shared], b->ids[shared]);
	return KSYM_COMPARE(a->depth, b->depth) ?: KSYM_COMPARE(a->pid, b->pid);
}

static void sort_stacks(struct ksym_folded_stacks *fold)
{
	ksym_vec_sort(&fold->stacks, compare_stacks);
	for (uint32_t i = 0; i < fold->stacks.len; i++)
		fold->stacks.at[i]->index = i;
}

static struct ksym_error *sort(struct ksym_folded_stacks *fold)
{
	KSYM_AUTO(ksym_freep) uint32_t *new_ids = NULL;

	KSYM_TRY(ksym_function_set_sort(&fold->functions, &new_ids));
	ksym_vec_for_each(stack, &fold->stacks) {
		for (uint32_t i = 0; i < (*stack)->depth; i++)
			(*stack)->ids[i] = new_ids[(*stack)->ids[i]];
	}
	sort_stacks(fold);
	return NULL;
}

struct ksym_error *ksym_fold_make(struct ksym_folded_stacks *fold,
				  const struct ksym_export_filter *filter,
				  const struct ksym_profile *subject,
				  const struct ksym_profile *baseline)
{
	KSYM_AUTO(folding_free) struct folding own = { fold, KSYM_FOLD_SUBJECT };
	KSYM_AUTO(folding_free) struct folding other = { fold, KSYM_FOLD_BASELINE };
	struct ksym_replay *replays[] = { subject->replay, baseline ? baseline->replay : NULL };
	const struct ksym_perf_header *header = ksym_replay_header(subject->replay);

	fold->compares = baseline;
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

	KSYM_TRY(pair_events(subject, baseline, &own.events, &other.events));
	KSYM_TRY(ksym_function_set_label(&fold->functions, replays, baseline ? 2 : 1));
	KSYM_TRY(add_profile(&own, subject));
	if (baseline)
		KSYM_TRY(add_profile(&other, baseline));
	return sort(fold);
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

void ksym_fold_invert(struct ksym_folded_stacks *fold)
{
	ksym_vec_for_each(stack, &fold->stacks) {
		uint32_t *low = (*stack)->ids, *high = low + (*stack)->depth - 1;

		for (; low < high; low++, high--) {
			uint32_t id = *low;

			*low = *high;
			*high = id;
		}
	}
	sort_stacks(fold);
}
