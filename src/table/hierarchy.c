// SPDX-License-Identifier: MIT
/* The rows of --hierarchy: one for each value of the first key, with subrows for the next key. */
#include "table/paths.h"

/* The top of the table, or a row with subrows. */
struct node {
	struct ksym_row *row;
	KSYM_VEC(struct ksym_row *) subrows;
};

struct hierarchy {
	struct ksym_rows *rows;
	struct node top;
	struct ksym_index nodes;
	struct ksym_arena arena;
};

static void hierarchy_free(struct hierarchy *hierarchy)
{
	struct node *node;

	ksym_map_for_each(node, &hierarchy->nodes)
		ksym_vec_free(&node->subrows);
	ksym_vec_free(&hierarchy->top.subrows);
	ksym_index_free(&hierarchy->nodes);
	ksym_arena_free(&hierarchy->arena);
}

/* The node with the row's first `keys` values, or NULL. */
static struct node *find_node(struct hierarchy *hierarchy, const struct ksym_row *row, size_t keys,
			      uint64_t *hash)
{
	struct node *node;

	if (!keys)
		return &hierarchy->top;
	*hash = 0;
	for (size_t i = 0; i < keys; i++)
		*hash = ksym_hash_mix(*hash, (uintptr_t)ksym_row_value(row, i));
	ksym_index_for_each(node, &hierarchy->nodes, *hash) {
		size_t equal = 0;

		while (equal < keys &&
		       ksym_row_value(node->row, equal) == ksym_row_value(row, equal))
			equal++;
		if (equal == keys && node->row->level + 1U == keys)
			break;
	}
	return node;
}

static struct ksym_error *add_to_row_above(struct hierarchy *hierarchy,
					   const struct ksym_row *below)
{
	struct ksym_rows *rows = hierarchy->rows;
	uint64_t hash = 0;
	struct node *node = find_node(hierarchy, below, below->level, &hash);

	if (!node) {
		struct ksym_tuple *keys = ksym_arena_alloc(
			&rows->arena,
			sizeof(*keys) + rows->view->keys.len * sizeof(keys->values[0]));
		struct ksym_row *row = ksym_row_new(rows, &rows->arena);

		node = ksym_arena_alloc(&hierarchy->arena, sizeof(*node));
		KSYM_TRY_ALLOC(keys && row && node && ksym_vec_push(&rows->rows, row) &&
			       ksym_index_add(&hierarchy->nodes, hash, node));
		keys->frame = ksym_row_frame(below);
		for (size_t i = 0; i < below->level; i++)
			keys->values[i] = ksym_row_value(below, i);
		row->stack_keys = row->frame_keys = keys;
		row->level = below->level - 1;
		row->has_subrows = true;
		node->row = row;
	}
	ksym_row_add(rows, node->row, below, false);
	return NULL;
}

static void list_subrows(struct hierarchy *hierarchy, const struct node *node)
{
	uint64_t hash;

	ksym_vec_for_each(row, &node->subrows) {
		hierarchy->rows->rows.at[hierarchy->rows->rows.len++] = *row;
		if ((*row)->has_subrows)
			list_subrows(hierarchy,
				     find_node(hierarchy, *row, (*row)->level + 1U, &hash));
	}
}

struct ksym_error *ksym_rows_sort_hierarchy(struct ksym_rows *rows)
{
	KSYM_AUTO(hierarchy_free) struct hierarchy hierarchy = { rows };
	uint64_t hash;

	ksym_vec_for_each(row, &rows->rows)
		(*row)->level = (uint8_t)(rows->view->keys.len - 1);
	/* New rows are appended, so a level is complete before the loop reaches it. */
	for (size_t i = 0; i < rows->rows.len && rows->rows.at[i]->level; i++)
		KSYM_TRY(add_to_row_above(&hierarchy, rows->rows.at[i]));

	/* One sort of all levels puts the subrows of each row in order. */
	KSYM_TRY(ksym_rows_sort(rows));
	ksym_vec_for_each(row, &rows->rows) {
		struct node *above = find_node(&hierarchy, *row, (*row)->level, &hash);

		KSYM_TRY_ALLOC(ksym_vec_push(&above->subrows, *row));
	}
	rows->rows.len = 0;
	list_subrows(&hierarchy, &hierarchy.top);
	return NULL;
}
