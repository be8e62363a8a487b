/* SPDX-License-Identifier: MIT */
/* Adds up samples by distinct stack, from any number of workers, into a profile. */
#ifndef KSYM_TABLE_STACK_COUNTER_H
#define KSYM_TABLE_STACK_COUNTER_H

#include "table/profile.h"

struct ksym_stack_counter;

/* The counter ignores `opts->filter`: the caller passes only the samples that it wants. */
struct ksym_error *ksym_stack_counter_new(struct ksym_replay *replay,
					  const struct ksym_profile_opts *opts,
					  struct ksym_stack_counter **out);
void ksym_stack_counter_free(struct ksym_stack_counter *counter);
KSYM_DEFINE_CLEANUP(struct ksym_stack_counter, ksym_stack_counter_free);

/*
 * Lets each worker count by itself, which spares most traffic between the cores' caches. The stack
 * that a sample was added to, or that was saved, may then be replaced by an equal one at the end.
 */
void ksym_stack_counter_count_apart(struct ksym_stack_counter *counter);

/* On any worker. `own` holds the cells that the view's analysis supplies, or is NULL. */
struct ksym_error *ksym_stack_counter_add(struct ksym_stack_counter *counter,
					  struct ksym_worker *worker,
					  const struct ksym_sample *sample,
					  const union ksym_cell *own);
/* Keeps a sample's stack without counting it. `*out` lasts as long as the profile. */
struct ksym_error *ksym_stack_counter_save(struct ksym_stack_counter *counter,
					   struct ksym_worker *worker,
					   const struct ksym_sample *sample,
					   const struct ksym_stack **out);
/* A sample that was filtered out, but is part of the total. */
struct ksym_error *ksym_stack_counter_skip(struct ksym_stack_counter *counter,
					   struct ksym_worker *worker,
					   const struct ksym_perf_sample *sample,
					   const union ksym_cell *own);

/*
 * While at most one worker runs: counts a saved stack, or one of an earlier profile. With a NULL
 * `own`, the stack keeps its cells.
 */
struct ksym_error *ksym_stack_counter_add_stack(struct ksym_stack_counter *counter,
						const struct ksym_stack *stack,
						struct ksym_count count,
						const union ksym_cell *own);

/* While no worker runs: moves the counts into a new profile, and starts from zero. */
struct ksym_error *ksym_stack_counter_take(struct ksym_stack_counter *counter,
					   struct ksym_profile **out);

#endif
