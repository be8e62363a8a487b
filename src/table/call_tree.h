/* SPDX-License-Identifier: MIT */
/* A row's call tree. A branch's children are computed only when it is expanded. */
#ifndef KSYM_TABLE_CALL_TREE_H
#define KSYM_TABLE_CALL_TREE_H

#include "table/rows.h"

/* A node: one function, reached through the chain of its ancestors. */
struct ksym_branch {
	const struct ksym_value *label; /* NULL for the root, which stands for the row */
	const struct ksym_frame *frame; /* any one of its frames; NULL for the root and "[cut]" */
	struct ksym_branch *parent;
	struct ksym_count all; /* of the chains that pass through it */

	/* Valid once it is expanded. */
	struct ksym_count own;	      /* of the chains that end in it */
	struct ksym_branch *children; /* the heaviest first */
	uint32_t child_count;
	bool expanded;

	struct ksym_path_cursor *cursors;
	size_t cursor_count;
};

/* The table outlives it, and it must not move. Each thread may build its own trees of one table. */
struct ksym_call_tree {
	struct ksym_branch root;
	const struct ksym_graph_opts *opts;
	struct ksym_arena arena;
};

/* The view has a call graph. Call ksym_call_tree_free() after a failure too. */
struct ksym_error *ksym_call_tree_init(struct ksym_call_tree *tree,
				       const struct ksym_graph_opts *opts,
				       const struct ksym_row *row);
struct ksym_error *ksym_call_tree_expand(struct ksym_call_tree *tree, struct ksym_branch *branch);
void ksym_call_tree_free(struct ksym_call_tree *tree);

/* For `put_note`: the note of one of the node's `cursor_count` paths, and that path's samples. */
uint64_t ksym_branch_note(const struct ksym_branch *branch, size_t index, uint64_t *samples);

/* Every chain through the branch continues into the same child. */
static inline bool ksym_branch_is_straight(const struct ksym_branch *branch)
{
	return branch->child_count == 1 && !branch->own.samples;
}

static inline bool ksym_row_has_tree(const struct ksym_row *row)
{
	return row->starts;
}

#endif
