// SPDX-License-Identifier: MIT
/* The lines of the table page: the rows, and the unfolded branches of their call trees. */
#include "output/browser/table.h"

#include "base/parallel.h"
#include "output/table_text.h"

enum {
	MAX_BRANCH_LINES = 200000,
	MAX_NESTED_FORKS = 1000,
	FETCH_AHEAD = 16,
};

struct layout {
	struct ksym_outline *outline;
	const struct ksym_rows *rows;
	size_t branch_lines;
	uint32_t own_frames;	     /* of a chain, those that its row shows already */
	struct ksym_call_tree *tree; /* of the current row, like `least` */
	uint64_t least;
};

static uint64_t mix_value(uint64_t id, const struct ksym_value *value)
{
	id = ksym_hash_bytes(value->text, value->text_len, id);
	id = ksym_hash_mix(id, value->label ? ksym_hash_string(value->label) : 0);
	return ksym_hash_mix(id, (value->dso ? ksym_hash_string(value->dso) : 0) + value->size);
}

static enum ksym_fold_state fold_of(const struct ksym_outline *outline, uint64_t id,
				    bool is_below_deep)
{
	enum ksym_fold_state chosen =
		(enum ksym_fold_state)(uintptr_t)ksym_map_get(&outline->folds, id);

	return chosen ? chosen : is_below_deep ? KSYM_FOLD_DEEP : KSYM_FOLD_CLOSED;
}

static uint32_t count_shown(const struct layout *layout, const struct ksym_branch *fork)
{
	uint32_t limit = layout->rows->view->graph.limit, count = 0;

	while (count < fork->child_count && fork->children[count].all.period >= layout->least &&
	       (!limit || count < limit))
		count++;
	return count;
}

static struct ksym_error *add_line(struct layout *layout, const struct ksym_outline_line *line)
{
	KSYM_TRY_ALLOC(ksym_vec_push(&layout->outline->lines, *line));
	if (line->branch && ++layout->branch_lines >= MAX_BRANCH_LINES)
		layout->outline->is_cut = true;
	return NULL;
}

static struct ksym_error *add_fork(struct layout *layout, const struct ksym_branch *fork,
				   const struct ksym_outline_line *above);

/* Unfolding a branch shows its chain of single children, and the children of the last. */
static struct ksym_error *add_branch(struct layout *layout, struct ksym_branch *branch,
				     const struct ksym_outline_line *above)
{
	struct ksym_outline_line line = { mix_value(above->id, branch->label), above->row, branch,
					  above->depth + 1 };

	KSYM_TRY(ksym_call_tree_expand(layout->tree, branch));
	if (count_shown(layout, branch) && line.depth < MAX_NESTED_FORKS)
		line.fold = fold_of(layout->outline, line.id, above->fold == KSYM_FOLD_DEEP);
	KSYM_TRY(add_line(layout, &line));
	if (line.fold < KSYM_FOLD_OPEN)
		return NULL;

	for (struct ksym_outline_line next = line; ksym_branch_is_straight(branch);) {
		branch = branch->children;
		next = (struct ksym_outline_line){ mix_value(next.id, branch->label), line.row,
						   branch, line.depth, .is_only_child = true };
		KSYM_TRY(ksym_call_tree_expand(layout->tree, branch));
		KSYM_TRY(add_line(layout, &next));
	}
	return add_fork(layout, branch, &line);
}

static struct ksym_error *add_fork(struct layout *layout, const struct ksym_branch *fork,
				   const struct ksym_outline_line *above)
{
	uint32_t count = count_shown(layout, fork);

	for (uint32_t i = 0; i < count && !layout->outline->is_cut; i++)
		KSYM_TRY(add_branch(layout, &fork->children[i], above));
	return NULL;
}

static bool repeats_row(const struct ksym_rows *rows, const struct ksym_row *row,
			const struct ksym_branch *branch)
{
	const struct ksym_value *symbol = ksym_row_key(rows->view, row, "symbol");

	return symbol && rows->view->graph.key == KSYM_GRAPH_BY_FUNCTION && branch->frame &&
	       (symbol->name ? branch->label->name && ksym_streq(symbol->name, branch->label->name)
			     : symbol->address == branch->label->address);
}

static struct ksym_error *add_tree(struct layout *layout, const struct ksym_outline_line *line)
{
	struct ksym_outline *outline = layout->outline;
	struct ksym_branch *root;

	KSYM_TRY_ALLOC(ksym_vec_reserve(&outline->trees, outline->trees.len + 1));
	KSYM_TRY_ALLOC(layout->tree = calloc(1, sizeof(*layout->tree)));
	outline->trees.at[outline->trees.len++] = layout->tree;
	root = &layout->tree->root;
	KSYM_TRY(ksym_call_tree_init(layout->tree, &layout->rows->view->graph, line->row));
	KSYM_TRY(ksym_call_tree_expand(layout->tree, root));

	/* The threshold is relative to the row, so that a small row still has branches. */
	layout->least =
		(uint64_t)((double)root->all.period * layout->rows->view->graph.threshold / 100);
	if (root->child_count == 1 && repeats_row(layout->rows, line->row, root->children)) {
		root = root->children;
		KSYM_TRY(ksym_call_tree_expand(layout->tree, root));
	}
	return add_fork(layout, root, line);
}

static struct ksym_error *find_row_ids(void *context, unsigned int worker KSYM_UNUSED, size_t first,
				       size_t end)
{
	const struct layout *layout = context;
	const struct ksym_rows *rows = layout->rows;

	for (size_t index = first; index < end; index++) {
		const struct ksym_row *row = rows->rows.at[index];
		uint64_t id = 0;

		ksym_rows_prefetch(rows, index);
		for (size_t i = 0; i < rows->view->keys.len && ksym_row_value(row, i); i++)
			id = mix_value(id, ksym_row_value(row, i));
		layout->outline->row_ids[index] = id;
	}
	return NULL;
}

static struct ksym_outline_line make_row_line(const struct layout *layout, size_t index,
					      bool is_below_deep)
{
	const struct ksym_row *row = layout->rows->rows.at[index];
	struct ksym_outline_line line = { layout->outline->row_ids[index], row };

	if (row->has_subrows || (ksym_row_has_tree(row) && row->longest_chain > layout->own_frames))
		line.fold = fold_of(layout->outline, line.id, is_below_deep);
	return line;
}

static void forget_lines(struct ksym_outline *outline)
{
	ksym_vec_for_each(tree, &outline->trees) {
		ksym_call_tree_free(*tree);
		free(*tree);
	}
	outline->trees.len = outline->lines.len = 0;
	outline->is_cut = false;
}

struct ksym_error *ksym_outline_lay_out(struct ksym_outline *outline, const struct ksym_rows *rows,
					const struct ksym_table_style *style, size_t max_rows)
{
	/* By level: the fold of the row above, in a hierarchy. */
	enum ksym_fold_state above[KSYM_MAX_FIELDS + 1] = { outline->all_open ? KSYM_FOLD_DEEP
									      : KSYM_FOLD_OPEN };
	struct layout layout = { outline, rows };
	size_t top_rows = 0;

	forget_lines(outline);
	layout.own_frames = ksym_fields_find(&rows->view->keys, "symbol") != NULL;
	if (!outline->row_ids) {
		KSYM_TRY_ALLOC(outline->row_ids =
				       calloc(rows->rows.len + 1, sizeof(*outline->row_ids)));
		KSYM_TRY(ksym_parallel_ranges(ksym_replay_jobs(rows->replay), rows->rows.len,
					      find_row_ids, &layout));
	}
	ksym_vec_for_each(row, &rows->rows) {
		size_t index = (size_t)(row - rows->rows.at);
		uint32_t level = (*row)->level;
		struct ksym_outline_line line;

		if (index + FETCH_AHEAD < rows->rows.len)
			ksym_prefetch(row[FETCH_AHEAD], 0, 128);
		above[level + 1] = KSYM_FOLD_CLOSED;
		if (above[level] < KSYM_FOLD_OPEN || !ksym_row_is_shown(rows, *row, style))
			continue;
		if (!level && ++top_rows > max_rows)
			break;
		line = make_row_line(&layout, index, above[level] == KSYM_FOLD_DEEP);
		above[level + 1] = line.fold;
		KSYM_TRY(add_line(&layout, &line));
		if (line.fold >= KSYM_FOLD_OPEN && !(*row)->has_subrows && !outline->is_cut)
			KSYM_TRY(add_tree(&layout, &line));
	}
	return NULL;
}

void ksym_outline_forget_table(struct ksym_outline *outline)
{
	free(KSYM_TAKE(outline->row_ids));
}

static uint64_t rank_of(const struct ksym_outline_line *line)
{
	return (uint64_t)line->row->level + line->depth + line->is_only_child;
}

struct ksym_error *ksym_outline_fold(struct ksym_outline *outline, size_t line,
				     enum ksym_fold_state fold)
{
	const struct ksym_outline_line *lines = outline->lines.at;

	for (size_t i = line + 1;
	     i < outline->lines.len && rank_of(&lines[i]) > rank_of(&lines[line]); i++)
		ksym_map_remove(&outline->folds, lines[i].id);
	KSYM_TRY_ALLOC(ksym_map_put(&outline->folds, lines[line].id, (void *)(uintptr_t)fold));
	return NULL;
}

void ksym_outline_fold_all(struct ksym_outline *outline, bool open)
{
	ksym_map_free(&outline->folds);
	outline->all_open = open;
}

void ksym_outline_free(struct ksym_outline *outline)
{
	forget_lines(outline);
	ksym_outline_forget_table(outline);
	ksym_vec_free(&outline->trees);
	ksym_vec_free(&outline->lines);
	ksym_map_free(&outline->folds);
}
