/* SPDX-License-Identifier: MIT */
/* A profile summed up by the keys of a view: the table that report, top and diff show. */
#ifndef KSYM_TABLE_ROWS_H
#define KSYM_TABLE_ROWS_H

#include "table/value.h"

/* Narrows a table. All zeros shows everything. */
struct ksym_zoom {
	const char *comm; /* samples of this command; the profile has KSYM_BY_COMM */
	bool by_thread;	  /* samples of the thread `tid`; the profile has KSYM_BY_TID */
	int32_t tid;
	const char *dso;    /* rows of code in this object */
	const char *search; /* rows of symbols that contain this text */
};

/* Events that share a table, with a set of columns each. Call trees are those of the first. */
struct ksym_event_range {
	uint32_t first, count;
};

/* Indexed by the kinds of field that are measures. All but the samples are sums of periods. */
struct ksym_measures {
	uint64_t of[KSYM_SORT_PERIOD + 1];
};

/* Where a row's call tree starts in one call path. */
struct ksym_path_cursor {
	const struct ksym_path *path;
	uint32_t next;
};

struct ksym_row {
	const struct ksym_value *
		*values;		/* by the view's keys; NULL below `level` in a hierarchy */
	const struct ksym_frame *frame; /* any one of its frames, to annotate or explain it */
	uint32_t level;			/* in a hierarchy, the key that it shows; else 0 */
	bool has_subrows;		/* they follow it, at the next level */

	/* The business of rows.c and tree.c. */
	KSYM_VEC(struct ksym_path_cursor) starts;
	const struct ksym_path *last_path;
	struct ksym_row *above;
	uint32_t longest_chain;

	struct ksym_measures measures[]; /* by event */
};

/* The view and the profile's timeline outlive it; the profile need not. */
struct ksym_rows {
	const struct ksym_view *view;
	struct ksym_replay *replay;
	struct ksym_event_range events;
	struct ksym_count *totals;	  /* by event of the range: what percentages are of */
	KSYM_VEC(struct ksym_row *) rows; /* in order, which depends on their content alone */

	KSYM_VEC(struct ksym_rows *) parts; /* own the rows that other threads made */
	struct ksym_values values;
	struct ksym_arena arena;
};

/* The profile was collected with the options that ksym_labeler_new() gave. `zoom` may be NULL. */
struct ksym_error *ksym_rows_new(const struct ksym_profile *profile, const struct ksym_view *view,
				 struct ksym_event_range events, const struct ksym_zoom *zoom,
				 struct ksym_rows **out);
void ksym_rows_free(struct ksym_rows *rows);
KSYM_DEFINE_CLEANUP(struct ksym_rows, ksym_rows_free);

/* By their keys alone. The rows may be of two tables with one view. */
int ksym_row_compare_keys(const struct ksym_view *view, const struct ksym_row *a,
			  const struct ksym_row *b);

/* The period that a row stands for: with its children's, if the view counts them. */
static inline uint64_t ksym_row_period(const struct ksym_rows *rows, const struct ksym_row *row)
{
	return row->measures[0].of[rows->view->children ? KSYM_SORT_CHILDREN : KSYM_SORT_PERIOD];
}

static inline double ksym_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

#endif
