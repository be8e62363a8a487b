// SPDX-License-Identifier: MIT
#include "analysis/stack_functions.h"

#include "base/parallel.h"

struct search {
	const struct ksym_profile *profile;
	const bool *skips_event;
	atomic_bool *has_chain, *has_frame; /* by id */
	struct ksym_stack_parts *by_worker; /* without frames */
};

static void search_free(struct search *search)
{
	unsigned int jobs = ksym_replay_jobs(search->profile->replay);

	for (unsigned int i = 0; search->by_worker && i < jobs; i++)
		ksym_stack_parts_free(&search->by_worker[i]);
	free(search->by_worker);
	free(search->has_chain);
	free(search->has_frame);
}

/* Whether the flag was set before. Reading first keeps its cache line shared between cores. */
static bool test_and_set(atomic_bool *flag)
{
	if (atomic_load_explicit(flag, memory_order_relaxed))
		return true;
	atomic_store_explicit(flag, true, memory_order_relaxed);
	return false;
}

static bool add_comm(struct ksym_stack_parts *parts, const char *comm)
{
	return !comm || ksym_map_get(&parts->comms, (uintptr_t)comm) ||
	       ksym_map_put(&parts->comms, (uintptr_t)comm, (void *)comm);
}

static struct ksym_error *search_stacks(void *context, unsigned int worker, size_t first,
					size_t end)
{
	const struct search *search = context;
	struct ksym_stack *const *stacks = search->profile->stacks.at;
	struct ksym_stack_parts *parts = &search->by_worker[worker];
	unsigned int wait_states = 0;
	bool has_cut = false;

	for (size_t i = first; i < end; i++) {
		const struct ksym_stack *stack = stacks[i];

		ksym_stacks_prefetch(stacks + i, stacks + end);
		if (search->skips_event && search->skips_event[stack->event])
			continue;
		KSYM_TRY_ALLOC(add_comm(parts, stack->comm));
		wait_states |= 1u << stack->wait_state;
		has_cut |= stack->cut;
		if (!stack->depth)
			test_and_set(&search->has_frame[stack->leaf->id]);
		else if (!test_and_set(&search->has_chain[ksym_stack_chain(stack)->id]))
			for (uint32_t depth = 0; depth < stack->depth; depth++)
				test_and_set(&search->has_frame[stack->frames[depth]->id]);
	}
	parts->wait_states |= wait_states;
	parts->has_cut |= has_cut;
	return NULL;
}

struct ksym_error *ksym_stack_parts_find(struct ksym_stack_parts *parts,
					 const struct ksym_profile *profile,
					 const bool *skips_event)
{
	unsigned int jobs = ksym_replay_jobs(profile->replay);
	KSYM_AUTO(search_free) struct search search = { profile, skips_event };
	const char *comm;

	search.has_chain = calloc(profile->chain_count + 1, sizeof(*search.has_chain));
	search.has_frame = calloc(profile->frame_count + 1, sizeof(*search.has_frame));
	search.by_worker = calloc(jobs, sizeof(*search.by_worker));
	KSYM_TRY_ALLOC(search.has_chain && search.has_frame && search.by_worker);
	KSYM_TRY(ksym_parallel_ranges(jobs, profile->stacks.len, search_stacks, &search));

	for (unsigned int i = 0; i < jobs; i++) {
		parts->wait_states |= search.by_worker[i].wait_states;
		parts->has_cut |= search.by_worker[i].has_cut;
		ksym_map_for_each(comm, &search.by_worker[i].comms.index)
			KSYM_TRY_ALLOC(add_comm(parts, comm));
	}
	for (uint32_t id = 0; id < profile->frame_count; id++)
		KSYM_TRY_ALLOC(
			!search.has_frame[id] ||
			ksym_vec_push(&parts->frames, ksym_replay_frame(profile->replay, id)));
	return NULL;
}

void ksym_stack_parts_free(struct ksym_stack_parts *parts)
{
	ksym_vec_free(&parts->frames);
	ksym_map_free(&parts->comms);
}

struct ksym_error *ksym_stack_functions_add(struct ksym_stack_functions *functions,
					    struct ksym_function_set *set,
					    struct ksym_replay *replay,
					    const struct ksym_stack_parts *parts)
{
	size_t ids = parts->frames.len ? (*ksym_vec_last(&parts->frames))->id + (size_t)1 : 0;

	KSYM_TRY_ALLOC(ksym_vec_reserve(&functions->by_frame, ids));
	ksym_function_set_use(set, replay);
	ksym_vec_for_each(frame, &parts->frames)
		KSYM_TRY(ksym_function_set_of_frame(set, *frame,
						    &functions->by_frame.at[(*frame)->id]));
	if (parts->has_cut)
		KSYM_TRY(ksym_function_set_of_mark(set, KSYM_CUT_MARK, &functions->cut));
	for (enum ksym_wait_state state = KSYM_WAIT_SLEEPING; state < KSYM_WAIT_STATES; state++) {
		if (parts->wait_states >> state & 1)
			KSYM_TRY(ksym_function_set_of_wait(set, state, &functions->waits[state]));
	}
	return NULL;
}

bool ksym_stack_functions_list(const struct ksym_stack_functions *functions,
			       const struct ksym_stack *stack, struct ksym_function_ids *out)
{
	uint32_t depth;
	const struct ksym_frame *const *frames = ksym_stack_frames(stack, &depth);

	if (stack->cut && !ksym_vec_push(out, functions->cut))
		return false;
	while (depth--) {
		const struct ksym_function_chain *chain = functions->by_frame.at[frames[depth]->id];

		for (uint32_t level = chain->count; level--;) {
			if (!ksym_vec_push(out, chain->ids[level]))
				return false;
		}
	}
	return !stack->wait_state || ksym_vec_push(out, functions->waits[stack->wait_state]);
}

void ksym_stack_functions_free(struct ksym_stack_functions *functions)
{
	ksym_vec_free(&functions->by_frame);
}
