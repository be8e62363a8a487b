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
	const char *dso;       /* rows of code in this object */
	const char *search;    /* rows of symbols that contain this text */
	double tree_threshold; /* in percent: smaller rows need no call tree, which saves memory */
};

static inline bool ksym_zoom_has_thread(const struct ksym_zoom *zoom,
					const struct ksym_stack *stack)
{
	return (!zoom->by_thread || stack->tid == zoom->tid) &&
	       (!zoom->comm || (stack->comm && ksym_streq(stack->comm, zoom->comm)));
}

/* A value for each key: either for those with `of_frame`, or for the others. The rest are NULL. */
struct ksym_tuple {
	const struct ksym_frame *frame; /* any one that has these values */
	const struct ksym_value *values[];
};

/* A place in a call path, and the path's count. */
struct ksym_path_cursor {
	const struct ksym_step *const *next;
	struct ksym_count count;
};

/* Where a row's call tree starts in some call paths. */
struct ksym_tree_starts {
	const struct ksym_tree_starts *more;
	const struct ksym_path_cursor *paths; /* each at its first step */
	size_t count;
	struct ksym_tree_start {
		uint32_t path, step;
	} at[];
};

struct ksym_row {
	const struct ksym_tuple *stack_keys, *frame_keys; /* see ksym_row_value() */
	union {
		struct ksym_tree_starts *starts; /* NULL if it has no call tree */
		struct {
			uint32_t paths_seen, start_count;
		} summing; /* private to sums.c */
	};
	uint32_t longest_chain; /* in its call tree */
	uint8_t level;		/* in a hierarchy, the key that it shows; else 0 */
	bool has_subrows;	/* they follow it, at the next level */
	/* For each event, an array that enum ksym_measure indexes, as far as the view needs it. */
	uint64_t measures[];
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

	struct ksym_inline_labels inline_labels;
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
	return row->stack_keys->values[key] ?: row->frame_keys->values[key];
}

/* Any one of its frames, to annotate or explain it. */
static inline const struct ksym_frame *ksym_row_frame(const struct ksym_row *row)
{
	return row->frame_keys->frame;
}

/* In a loop over the rows, which lie in memory in another order. */
static inline void ksym_rows_prefetch(const struct ksym_rows *rows, size_t index)
{
	enum {
		DISTANCE = 8
	};

	if (index + 2 * DISTANCE >= rows->rows.len)
		return;
	ksym_prefetch(rows->rows.at[index + 2 * DISTANCE], 0, 2 * 64);
	__builtin_prefetch(rows->rows.at[index + DISTANCE]->frame_keys->values);
}

/* By their keys alone. The rows may be of two tables with one view. */
int ksym_row_compare_keys(const struct ksym_view *view, const struct ksym_row *a,
			  const struct ksym_row *b);

/* The period that a row stands for: with its children's, if the view counts them. */
static inline uint64_t ksym_row_period(const struct ksym_rows *rows, const struct ksym_row *row)
{
	return row->measures[rows->view->children ? KSYM_MEASURE_CHILDREN : KSYM_MEASURE_PERIOD];
}

/* The period that is that share of the first event's total. */
static inline uint64_t ksym_rows_period_at(const struct ksym_rows *rows, double percent)
{
	return (uint64_t)((double)rows->totals[0].period * (percent / 100));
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

	return key ? ksym_row_value(row, key->index) : NULL;
}

#endif
