// SPDX-License-Identifier: MIT
#include "table/call_tree.h"

#include "table/paths.h"

/* For a node with up to this many children, a pass for each child is faster than a sort. */
enum {
	MOST_PASSES = 8
};

struct ksym_error *ksym_call_tree_init(struct ksym_call_tree *tree,
				       const struct ksym_graph_opts *opts,
				       const struct ksym_row *row)
{
	struct ksym_branch *root = &tree->root;
	size_t count = 0;

	*tree = (struct ksym_call_tree){ .opts = opts };
	for (const struct ksym_tree_starts *starts = row->starts; starts; starts = starts->more)
		count += starts->count;
	KSYM_TRY_ALLOC(root->cursors =
			       ksym_arena_alloc(&tree->arena, count * sizeof(*root->cursors)));

	for (const struct ksym_tree_starts *starts = row->starts; starts; starts = starts->more) {
		for (size_t i = 0; i < starts->count; i++) {
			struct ksym_path_cursor cursor = starts->paths[starts->at[i].path];

			cursor.next += starts->at[i].step;
			root->cursors[root->cursor_count++] = cursor;
			ksym_count_add(&root->all, cursor.count);
		}
	}
	return NULL;
}

void ksym_call_tree_free(struct ksym_call_tree *tree)
{
	ksym_arena_free(&tree->arena);
}

/* NULL where the chain ends. */
static const struct ksym_value *next_label(const struct ksym_path_cursor *cursor)
{
	return (*cursor->next)->label;
}

/* Only to bring equal labels together: the children are ordered by content afterwards. */
static int compare_cursors(const void *a, const void *b)
{
	return KSYM_COMPARE((uintptr_t)next_label(a), (uintptr_t)next_label(b));
}

/* Makes runs of the cursors with equal labels, and returns how many runs there are. */
static size_t group_cursors(struct ksym_path_cursor *cursors, size_t count)
{
	size_t done = 0, runs = 0;

	for (; done < count && runs < MOST_PASSES; runs++) {
		const struct ksym_value *label = next_label(&cursors[done++]);

		for (size_t i = done; i < count; i++) {
			struct ksym_path_cursor cursor = cursors[i];

			if (next_label(&cursor) == label) {
				cursors[i] = cursors[done];
				cursors[done++] = cursor;
			}
		}
	}

	ksym_sort(cursors + done, count - done, sizeof(*cursors), compare_cursors);
	for (size_t i = done; i < count; i++)
		runs += i == done || next_label(&cursors[i]) != next_label(&cursors[i - 1]);
	return runs;
}

static int compare_branches(const void *left, const void *right)
{
	const struct ksym_branch *a = left, *b = right;

	return KSYM_COMPARE(b->all.period, a->all.period) ?: ksym_value_compare(a->label, b->label);
}

uint64_t ksym_branch_note(const struct ksym_branch *branch, size_t index, uint64_t *samples)
{
	*samples = branch->cursors[index].count.samples;
	return branch->cursors[index].next[-1]->note;
}

/* Labels are shared by all trees, so a node with a note gets its own. */
static struct ksym_error *add_note(struct ksym_call_tree *tree, struct ksym_branch *branch)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	struct ksym_value *label = ksym_arena_copy(&tree->arena, branch->label, sizeof(*label));

	KSYM_TRY_ALLOC(label);
	ksym_buf_put(&text, label->text, label->text_len);
	tree->opts->put_note(&text, branch);
	ksym_buf_putc(&text, '\0');
	KSYM_TRY_ALLOC(!text.failed);
	KSYM_TRY_ALLOC(label->text = ksym_arena_copy(&tree->arena, text.data, text.len));
	label->text_len = text.len - 1;
	branch->label = label;
	return NULL;
}

struct ksym_error *ksym_call_tree_expand(struct ksym_call_tree *tree, struct ksym_branch *branch)
{
	struct ksym_branch *child = NULL;
	size_t runs;

	if (branch->expanded || !branch->cursor_count)
		return NULL;
	runs = group_cursors(branch->cursors, branch->cursor_count);
	branch->children = ksym_arena_alloc(&tree->arena, runs * sizeof(*child));
	KSYM_TRY_ALLOC(branch->children);

	for (size_t i = 0; i < branch->cursor_count; i++) {
		struct ksym_path_cursor *cursor = &branch->cursors[i];
		const struct ksym_value *label = next_label(cursor);
		struct ksym_count *sum = &branch->own;

		if (label && (!child || child->label != label)) {
			child = &branch->children[branch->child_count++];
			*child = (struct ksym_branch){ label, (*cursor->next)->frame, branch,
						       .cursors = cursor };
		}
		if (label) {
			child->cursor_count++;
			cursor->next++;
			sum = &child->all;
		}
		ksym_count_add(sum, cursor->count);
	}

	ksym_sort(branch->children, branch->child_count, sizeof(*child), compare_branches);
	branch->expanded = true;
	for (uint32_t i = 0; tree->opts->put_note && i < branch->child_count; i++)
		KSYM_TRY(add_note(tree, &branch->children[i]));
	return NULL;
}
