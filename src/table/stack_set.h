/* SPDX-License-Identifier: MIT */
/* Distinct stacks with their counts, and their distinct call chains. Any thread may add to a set.
 */
#ifndef KSYM_TABLE_STACK_SET_H
#define KSYM_TABLE_STACK_SET_H

#include "base/shards.h"
#include "table/profile.h"

struct ksym_stack_set {
	struct ksym_shards stacks, chains;
};

/* The memory of what one thread added, to any set. Set the first two members; zero the rest. */
struct ksym_added_stacks {
	const struct ksym_view *view; /* NULL if the stacks have no cells */
	atomic_uint *chain_ids;	      /* the first id that no thread has taken */
	uint32_t next_chain_id;
	/* In the order of allocation, so that a loop over them reads memory in sequence. */
	KSYM_VEC(struct ksym_stack *) stacks;
	struct ksym_arena arena, chain_arena;
};

void ksym_stack_set_init(struct ksym_stack_set *set);
/* Leaves it empty, and fit for use. */
void ksym_stack_set_free(struct ksym_stack_set *set);

/*
 * Adds the count and the aggregates of `key` to its stack, and points `key` at the set's copy of
 * its call chain. Gives NULL when memory is short.
 */
struct ksym_stack *ksym_stack_set_add(struct ksym_stack_set *set, struct ksym_added_stacks *added,
				      struct ksym_stack *key);

/*
 * While no thread adds: adds up the equal stacks of several sets, and empties the sets. Of equal
 * stacks, all but one are left without samples. Call ksym_stack_settle() on each of the rest.
 */
struct ksym_error *ksym_stack_sets_merge(struct ksym_stack_set *const *sets, unsigned int count,
					 const struct ksym_view *view, unsigned int jobs);

/* Points the stack at the copy of its call chain that the merge has kept. */
static inline void ksym_stack_settle(struct ksym_stack *stack)
{
	if (stack->depth && ksym_stack_chain(stack)->kept)
		stack->frames = ksym_stack_chain(stack)->kept->frames;
}

#endif
