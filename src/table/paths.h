/* SPDX-License-Identifier: MIT */
/*
 * A profile's stacks, reduced to what a view tells apart. Stacks that differ only in addresses
 * within the same functions get the same path, which leaves far less for rows and trees to walk.
 * All threads share one copy of each tuple, step and chain, so equal ones are equal pointers.
 */
#ifndef KSYM_TABLE_PATHS_H
#define KSYM_TABLE_PATHS_H

#include "table/rows.h"

/* One element of a path: all frames with the same keys and the same label in a call tree. */
struct ksym_step {
	const struct ksym_frame *frame;	     /* any one of them; NULL for the mark of a cut stack */
	const struct ksym_tuple *frame_keys; /* NULL: it has no row */
	const struct ksym_value *label;	     /* NULL without call graphs */
	uint64_t note;			     /* see `put_note` in struct ksym_graph_opts */
};

/* What a call chain is reduced to. */
struct ksym_steps {
	const struct ksym_step *leaf; /* with --ignore-callees: replaces the sample's; or NULL */
	const char *parent;	      /* the name of the parent symbol, or NULL */
	size_t depth;
	/* In the order of the call graph. One more follows them, whose members are NULL. */
	const struct ksym_step *at[];
};

/* The keys of the row that a stack's own period goes to. */
struct ksym_path_keys {
	const struct ksym_tuple *of_stack; /* NULL: the table does not show the stack */
	const struct ksym_tuple *of_leaf;  /* NULL: only its callers have rows */
};

/* Arrays with an element for each stack of a table's events. */
struct ksym_stack_paths {
	struct ksym_stack *const *stacks;
	size_t count;
	struct ksym_path_keys *keys;
	const struct ksym_steps **steps; /* NULL if the view needs no chains; elements may be too */
	uint16_t *bucket_of;		 /* see ksym_path_bucket() */
};

/*
 * Sets the table's totals, and ranks the values of its keys. The table keeps the tuples and steps.
 * Free `out` after a failure too.
 */
struct ksym_error *ksym_stack_paths_find(struct ksym_rows *rows, const struct ksym_profile *profile,
					 const struct ksym_zoom *zoom,
					 struct ksym_stack_paths *out);
void ksym_stack_paths_free(struct ksym_stack_paths *paths);

enum {
	KSYM_BUCKETS_PER_GROUP = 128,
	KSYM_GROUPS = 512,
};

/* Paths in two groups of buckets share no row. Those in two buckets have different leaves. */
static inline uint16_t ksym_path_bucket(struct ksym_path_keys keys)
{
	return ksym_hash_u64((uintptr_t)keys.of_stack) % KSYM_GROUPS * KSYM_BUCKETS_PER_GROUP +
	       ksym_hash_u64((uintptr_t)keys.of_leaf) % KSYM_BUCKETS_PER_GROUP;
}

/* sums.c: sums the paths into the table's rows, in no order. */
struct ksym_error *ksym_rows_sum(struct ksym_rows *rows, const struct ksym_stack_paths *paths,
				 double tree_threshold);
/* A row of zeros; NULL when memory is short. */
struct ksym_row *ksym_row_new(const struct ksym_rows *rows, struct ksym_arena *arena);
/* Adds the measures. The cells of a row without samples of its own count only `with_callers`. */
void ksym_row_add(const struct ksym_rows *rows, struct ksym_row *into, const struct ksym_row *from,
		  bool with_callers);

/* row_order.c */
struct ksym_error *ksym_rows_sort(struct ksym_rows *rows);
/* hierarchy.c: adds the rows of the upper levels, and sorts so that subrows follow their row. */
struct ksym_error *ksym_rows_sort_hierarchy(struct ksym_rows *rows);

#endif
