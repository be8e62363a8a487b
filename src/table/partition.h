/* SPDX-License-Identifier: MIT */
/* Splits a profile's stacks into parts that share no row, so that each thread builds one. */
#ifndef KSYM_TABLE_PARTITION_H
#define KSYM_TABLE_PARTITION_H

#include "base/parallel.h"
#include "table/rows.h"

KSYM_DEFINE_VEC(ksym_stack_list, struct ksym_stack *);

/* All zeros is empty. */
struct ksym_partition {
	struct ksym_stack_list parts[KSYM_MAX_JOBS];
	unsigned int count; /* at least 1 */
};

/* Splits the stacks of `events` by the view's keys for commands, threads, processes and CPUs. */
struct ksym_error *ksym_partition_init(struct ksym_partition *partition,
				       const struct ksym_profile *profile,
				       const struct ksym_view *view,
				       struct ksym_event_range events);
void ksym_partition_free(struct ksym_partition *partition);

#endif
