/* SPDX-License-Identifier: MIT */
/* Finds the functions of a profile's stacks in advance, so that many threads can then list them. */
#ifndef KSYM_ANALYSIS_STACK_FUNCTIONS_H
#define KSYM_ANALYSIS_STACK_FUNCTIONS_H

#include "analysis/function_set.h"
#include "table/profile.h"

KSYM_DEFINE_VEC(ksym_frame_list, const struct ksym_frame *);
KSYM_DEFINE_VEC(ksym_function_ids, uint32_t);

/* What some stacks consist of. All zeros is empty. */
struct ksym_stack_parts {
	struct ksym_frame_list frames; /* by rising id */
	struct ksym_map comms;	       /* from each name's address to the name */
	unsigned int wait_states;      /* a bit for each */
	bool has_cut;
};

/* `skips_event` has a flag for each event whose stacks are left out, or is NULL. */
struct ksym_error *ksym_stack_parts_find(struct ksym_stack_parts *parts,
					 const struct ksym_profile *profile,
					 const bool *skips_event);
void ksym_stack_parts_free(struct ksym_stack_parts *parts);

/* Ids in a function set, as they were before any sorting. All zeros is empty. */
struct ksym_stack_functions {
	KSYM_VEC(const struct ksym_function_chain *) by_frame;
	uint32_t cut, waits[KSYM_WAIT_STATES];
};

/* Adds the functions of these parts of a profile to `set`, all but the threads' names. */
struct ksym_error *ksym_stack_functions_add(struct ksym_stack_functions *functions,
					    struct ksym_function_set *set,
					    struct ksym_replay *replay,
					    const struct ksym_stack_parts *parts);
/* From any thread: appends a stack's functions, the outermost first. False when memory is short. */
KSYM_MUST_USE bool ksym_stack_functions_list(const struct ksym_stack_functions *functions,
					     const struct ksym_stack *stack,
					     struct ksym_function_ids *out);
void ksym_stack_functions_free(struct ksym_stack_functions *functions);

#endif
