/* SPDX-License-Identifier: MIT */
/*
 * A profile's stacks, reduced to what a view tells apart. Stacks that differ only in addresses
 * within the same functions become one path, which leaves far less for rows and trees to walk.
 */
#ifndef KSYM_TABLE_PATHS_H
#define KSYM_TABLE_PATHS_H

#include "base/parallel.h"
#include "table/rows.h"

KSYM_DEFINE_VEC(ksym_stack_list, struct ksym_stack *);

/* Parts of a profile that share no row, so that each thread builds one. All zeros is empty. */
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

/* A value for each key: either for those with `of_frame`, or for the others. The rest are NULL. */
struct ksym_tuple {
	uint32_t id;
	const struct ksym_value *values[];
};

/* One element of a path: all frames with the same keys and the same label in a call tree. */
struct ksym_step {
	const struct ksym_tuple *frame_keys; /* NULL: it has no row */
	const struct ksym_value *label;	     /* NULL without call graphs */
	const struct ksym_frame *frame;	     /* any one of them; NULL for the mark of a cut stack */
};

struct ksym_path {
	struct ksym_count count;
	uint64_t *cells; /* the aggregates among the view's cells, merged over its stacks */
	/* The members below tell paths apart. */
	const struct ksym_tuple *stack_keys;
	const struct ksym_step *leaf;
	uint32_t event; /* counts from the first of the table's range */
	uint16_t mode;
	uint16_t unused;
	uint64_t depth;
	const struct ksym_step *steps[]; /* in the order of the call graph */
};

KSYM_DEFINE_VEC(ksym_call_paths, struct ksym_path *);

/* Reduces stacks of the table's events to paths, in the table's arena, and adds to its totals. */
struct ksym_error *ksym_paths_find(struct ksym_rows *rows, const struct ksym_stack_list *stacks,
				   size_t frame_count, const struct ksym_zoom *zoom,
				   struct ksym_call_paths *out);

#endif
