/* SPDX-License-Identifier: MIT */
/* The page with the rows: table.c handles its keys, and table_draw.c draws it. */
#ifndef KSYM_OUTPUT_BROWSER_TABLE_H
#define KSYM_OUTPUT_BROWSER_TABLE_H

#include "output/browser/outline.h"
#include "output/browser/page.h"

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
