/* SPDX-License-Identifier: MIT */
/* A table: a profile's stacks, summed up into rows by the keys of a view. */
#ifndef KSYM_TABLE_ROWS_H
#define KSYM_TABLE_ROWS_H

#include "replay/labels.h"
#include "table/value.h"

/* Narrows a table. All zeros shows everything. */
struct ksym_zoom {
	const char *comm; /* samples of this command; the profile has KSYM_BY_COMM */
	bool by_thread;	  /* samples of the thread `tid`; the profile has KSYM_BY_TID */
	int32_t tid;
	const char *dso;    /* rows of code in this object */
	const char *search; /* rows of symbols that contain this text */
};

static inline bool ksym_zoom_has_thread(const struct ksym_zoom *zoom,
					const struct ksym_stack *stack)
{
	return (!zoom->by_thread || stack->tid == zoom->tid) &&
	       (!zoom->comm || (stack->comm && ksym_streq(stack->comm, zoom->comm)));
}

/* Where a row's call tree starts in one call path. */
struct ksym_path_cursor {
	const struct ksym_path *path;
	uint32_t next;
};

struct ksym_row {
	/* By the view's keys. In a hierarchy, those after `level` are NULL. */
	const struct ksym_value **values;
	const struct ksym_frame *frame; /* any one of its frames, to annotate or explain it */
	uint32_t level;			/* in a hierarchy, the key that it shows; else 0 */
	bool has_subrows;		/* they follow it, at the next level */

	/* Private to rows.c and call_tree.c. */
	KSYM_VEC(struct ksym_path_cursor) starts;
	const struct ksym_path *last_path;
	struct ksym_row *above;
	uint32_t longest_chain;

	uint64_t measures[]; /* for each event, an array that enum ksym_measure indexes */
};

/* The view and the profile's replay outlive it; the profile need not. */
struct ksym_rows {
	const struct ksym_view *view;
	struct ksym_replay *replay;
	struct ksym_event_range events;
	size_t measure_count;	   /* of one event in one row */
	struct ksym_count *totals; /* by event of the range: what percentages are of */
	uint64_t *cell_totals;	   /* the same for each of the view's cells, event by event */
	KSYM_VEC(struct ksym_row *) rows; /* sorted; the order does not depend on --jobs */

	KSYM_VEC(struct ksym_rows *) parts; /* own the rows that other threads made */
	struct ksym_inline_labels own_labels;
	const struct ksym_inline_labels *inline_labels; /* those of the table that owns this part */
	struct ksym_values values;
	struct ksym_arena arena;
};

/* The profile was counted by the view's cells and details. `zoom` may be NULL. */
struct ksym_error *ksym_rows_new(const struct ksym_profile *profile, const struct ksym_view *view,
				 struct ksym_event_range events, const struct ksym_zoom *zoom,
				 struct ksym_rows **out);
void ksym_rows_free(struct ksym_rows *rows);
KSYM_DEFINE_CLEANUP(struct ksym_rows, ksym_rows_free);

/* By the index of one of the view's keys. In a hierarchy, those after the row's level are NULL. */
static inline const struct ksym_value *ksym_row_value(const struct ksym_row *row, size_t key)
{
	return row->values[key];
}

/* Any one of its frames, to annotate or explain it. */
static inline const struct ksym_frame *ksym_row_frame(const struct ksym_row *row)
{
	return row->frame;
}

/* By their keys alone. The rows may be of two tables with one view. */
int ksym_row_compare_keys(const struct ksym_view *view, const struct ksym_row *a,
			  const struct ksym_row *b);

/* The period that a row stands for: with its children's, if the view counts them. */
static inline uint64_t ksym_row_period(const struct ksym_rows *rows, const struct ksym_row *row)
{
	return row->measures[rows->view->children ? KSYM_MEASURE_CHILDREN : KSYM_MEASURE_PERIOD];
}

static inline double ksym_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* An aggregate of the row, for an event of the table's range. */
static inline uint64_t ksym_row_number(const struct ksym_rows *rows, const struct ksym_row *row,
				       uint32_t event, const struct ksym_field *field)
{
	const uint64_t *measures = row->measures + event * rows->measure_count;

	if (field->column->number)
		return field->column->number(measures);
	if (field->column->aggregate == KSYM_MEAN && measures[KSYM_MEASURE_SAMPLES])
		return measures[field->index] / measures[KSYM_MEASURE_SAMPLES];
	return measures[field->index];
}

/* The same for a column of KSYM_TYPE_PERCENT. */
static inline double ksym_row_percent(const struct ksym_rows *rows, const struct ksym_row *row,
				      uint32_t event, const struct ksym_field *field)
{
	if (field->column->percent)
		return field->column->percent(row->measures + event * rows->measure_count);
	return ksym_percent(
		ksym_row_number(rows, row, event, field),
		field->column->measure
			? rows->totals[event].period
			: rows->cell_totals[event * rows->view->cells.len + field->cell]);
}

/* The value of the key with that name, or NULL. */
static inline const struct ksym_value *ksym_row_key(const struct ksym_view *view,
						    const struct ksym_row *row, const char *name)
{
	const struct ksym_field *key = ksym_fields_find(&view->keys, name);

	return key ? row->values[key->index] : NULL;
}

#endif
