/* SPDX-License-Identifier: MIT */
/* Reduces frames and call chains to steps, and stacks to their keys, on any number of threads. */
#ifndef KSYM_TABLE_STEPS_H
#define KSYM_TABLE_STEPS_H

#include "table/paths.h"

/* One thread's state. */
struct ksym_reducer;
/* What they share. */
struct ksym_reduction;

struct ksym_error *ksym_reduction_new(struct ksym_rows *rows, const struct ksym_profile *profile,
				      const struct ksym_zoom *zoom, unsigned int jobs,
				      struct ksym_reduction **out);
/* While no thread reduces: ranks the values of keys, and gives the table all that was made. */
struct ksym_error *ksym_reduction_finish(struct ksym_reduction *shared);
void ksym_reduction_free(struct ksym_reduction *shared);
KSYM_DEFINE_CLEANUP(struct ksym_reduction, ksym_reduction_free);

struct ksym_reducer *ksym_reducer_of(struct ksym_reduction *reduction, unsigned int worker);

struct ksym_error *ksym_reduce_leaf(struct ksym_reducer *reducer, const struct ksym_frame *leaf,
				    const struct ksym_step **out);
/* The stack has a call chain. */
struct ksym_error *ksym_reduce_chain(struct ksym_reducer *reducer, const struct ksym_stack *stack,
				     const struct ksym_steps **out);
/* The keys that have no `of_frame`; NULL when memory is short. */
const struct ksym_tuple *ksym_reduce_stack_keys(struct ksym_reducer *reducer,
						const struct ksym_stack *stack, const char *parent);

#endif
