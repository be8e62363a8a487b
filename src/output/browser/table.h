/* SPDX-License-Identifier: MIT */
/* The page with the rows: table.c handles its keys, and table_draw.c draws it. */
#ifndef KSYM_OUTPUT_BROWSER_TABLE_H
#define KSYM_OUTPUT_BROWSER_TABLE_H

#include "output/browser/page.h"
#include "table/call_tree.h"

/* outline.c: the rows and call trees as a list of lines, as far as they are unfolded. */

enum ksym_fold_state {
	KSYM_FOLD_NONE, /* there is nothing below the line */
	KSYM_FOLD_CLOSED,
	KSYM_FOLD_OPEN,
	KSYM_FOLD_DEEP, /* open, like all below it that the user has not folded */
};

struct ksym_outline_line {
	uint64_t id; /* a hash of its and its ancestors' names, so it survives an update */
	const struct ksym_row *row;
	const struct ksym_branch *branch; /* NULL on the row's own line */
	uint32_t depth;			  /* of a branch: its indentation, from 1 */
	enum ksym_fold_state fold;
	bool is_only_child; /* it is the only child of the previous line */
};

/* All zeros is empty, with every row closed. */
struct ksym_outline {
	KSYM_VEC(struct ksym_outline_line) lines;
	bool is_cut; /* it has too many lines to unfold more */

	bool all_open;
	struct ksym_map folds; /* the user's choices, by id */
	KSYM_VEC(struct ksym_call_tree *) trees;
	uint64_t *row_ids; /* by row of the table; NULL until it is laid out */
};

/* The table outlives the lines. `max_rows` limits the top level. */
struct ksym_error *ksym_outline_lay_out(struct ksym_outline *outline, const struct ksym_rows *rows,
					const struct ksym_table_style *style, size_t max_rows);
/* Call this before laying out another table. */
void ksym_outline_forget_table(struct ksym_outline *outline);
/* These two take effect at the next ksym_outline_lay_out(). */
struct ksym_error *ksym_outline_fold(struct ksym_outline *outline, size_t line,
				     enum ksym_fold_state fold);
void ksym_outline_fold_all(struct ksym_outline *outline, bool open);
void ksym_outline_free(struct ksym_outline *outline);

struct ksym_table_page {
	struct ksym_page page;

	/* What the user chose. The strings are from malloc(), or NULL. */
	struct ksym_view view;
	struct ksym_table_style style;
	size_t current; /* in the browser's tables */
	char *sort, *comm, *dso, *search;
	bool by_thread, shows_objects;
	int32_t tid;

	struct ksym_rows *rows;
	struct ksym_outline outline;
	struct ksym_columns columns;
	int widths[KSYM_MAX_FIELDS]; /* on the screen, by column */
	int fitted_to;		     /* the screen's width; 0 once other rows are shown */
	uint64_t full_bar;	     /* the period of the heaviest row */
};

static inline struct ksym_table_page *ksym_table_page_of(const struct ksym_page *page)
{
	return container_of(page, struct ksym_table_page, page);
}

/* Sets the columns' widths, once the outline is laid out. */
void ksym_table_page_fit(struct ksym_table_page *table);
void ksym_table_page_put_heading(const struct ksym_page *page, struct ksym_pen *pen);
void ksym_table_page_put_line(const struct ksym_page *page, size_t index, struct ksym_pen *pen);
/* What unfolding a row shows, such as "callers". */
const char *ksym_table_page_tree_kind(const struct ksym_view *view);

#endif
