/* SPDX-License-Identifier: MIT */
/* The counting behind ksym_profile_collect(), for a command that replays a timeline itself. */
#ifndef KSYM_TABLE_STACK_COUNTER_H
#define KSYM_TABLE_STACK_COUNTER_H

#include "table/profile.h"

struct ksym_stack_counter;

/* Of `opts` it uses the details and the label. Filtering is the visitor's business. */
struct ksym_error *ksym_stack_counter_new(struct ksym_replay *replay,
					  const struct ksym_profile_opts *opts,
					  struct ksym_stack_counter **out);
void ksym_stack_counter_free(struct ksym_stack_counter *counter);
KSYM_DEFINE_CLEANUP(struct ksym_stack_counter, ksym_stack_counter_free);

/* From a visitor's `sample`, on any worker. */
struct ksym_error *ksym_stack_counter_add(struct ksym_stack_counter *counter,
					  struct ksym_worker *worker,
					  const struct ksym_sample *sample);
/* From a visitor's `skipped`. */
struct ksym_error *ksym_stack_counter_skip(struct ksym_stack_counter *counter,
					   struct ksym_worker *worker,
					   const struct ksym_perf_sample *sample);

/* While no worker runs: counts a stack of an earlier profile again. */
struct ksym_error *ksym_stack_counter_add_stack(struct ksym_stack_counter *counter,
						const struct ksym_stack *stack);

/* While no worker runs, as in `between`: hands over the counts so far, and starts from zero. */
struct ksym_error *ksym_stack_counter_take(struct ksym_stack_counter *counter,
					   struct ksym_profile **out);

#endif
