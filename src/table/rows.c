// SPDX-License-Identifier: MIT
#include "table/rows.h"

#include "replay/lines.h"
#include "table/paths.h"

int ksym_row_compare_keys(const struct ksym_view *view, const struct ksym_row *a,
			  const struct ksym_row *b)
{
	int order = 0;

	for (size_t i = 0; !order && i < view->keys.len; i++)
		order = ksym_value_compare(ksym_row_value(a, i), ksym_row_value(b, i));
	return order;
}

/* A table may have millions of rows, so they lack the last measures if nothing reads those. */
static size_t count_measures(const struct ksym_view *view)
{
	size_t last = view->children ? KSYM_MEASURE_CHILDREN : KSYM_MEASURE_PERIOD;

	ksym_fields_for_each(field, &view->columns) {
		if (field->column->aggregate)
			last = KSYM_MAX(last, field->index);
	}
	if (view->cells.len || last > KSYM_MEASURE_CHILDREN)
		return KSYM_MEASURE_CELLS + view->cells.len;
	return last + 1;
}

static struct ksym_rows *new_table(struct ksym_replay *replay, const struct ksym_view *view,
				   struct ksym_event_range events)
{
	struct ksym_rows *rows = calloc(1, sizeof(*rows));

	if (!rows)
		return NULL;
	*rows = (struct ksym_rows){ view, replay, events, count_measures(view) };
	rows->totals = ksym_arena_alloc(&rows->arena, events.count * sizeof(*rows->totals));
	rows->cell_totals = ksym_arena_alloc(&rows->arena, (events.count * view->cells.len + 1) *
								   sizeof(uint64_t));
	if (!rows->totals || !rows->cell_totals)
		ksym_rows_free(KSYM_TAKE(rows));
	return rows;
}

struct ksym_error *ksym_rows_new(const struct ksym_profile *profile, const struct ksym_view *view,
				 struct ksym_event_range events, const struct ksym_zoom *zoom,
				 struct ksym_rows **out)
{
	static const struct ksym_zoom everything;
	KSYM_AUTO(ksym_rows_freep)
	struct ksym_rows *rows = new_table(profile->replay, view, events);
	KSYM_AUTO(ksym_stack_paths_free) struct ksym_stack_paths paths = { 0 };

	KSYM_TRY_ALLOC(rows);
	for (size_t i = 0, cells = view->cells.len; i < events.count && !view->relative; i++) {
		size_t event = events.first + i;

		if (event >= profile->skipped.len)
			break;
		rows->totals[i] = profile->skipped.at[event];
		for (size_t cell = 0; cell < cells; cell++)
			rows->cell_totals[i * cells + cell] =
				profile->skipped_cells.at[event * cells + cell];
	}
	if (ksym_view_needs_lines(view))
		KSYM_TRY(ksym_replay_load_lines(profile->replay));
	if (ksym_view_inlines(view))
		KSYM_TRY(ksym_replay_label_inlines(&profile->replay, 1, ksym_view_inlines(view),
						   &rows->inline_labels));

	zoom = zoom ?: &everything;
	KSYM_TRY(ksym_stack_paths_find(rows, profile, zoom, &paths));
	KSYM_TRY(ksym_rows_sum(rows, &paths, zoom->tree_threshold));
	ksym_stack_paths_free(&paths);
	KSYM_TRY(view->hierarchy ? ksym_rows_sort_hierarchy(rows) : ksym_rows_sort(rows));
	*out = KSYM_TAKE(rows);
	return NULL;
}

void ksym_rows_free(struct ksym_rows *rows)
{
	if (!rows)
		return;
	ksym_vec_free(&rows->rows);
	ksym_inline_labels_free(&rows->inline_labels);
	ksym_arena_free(&rows->arena);
	free(rows);
}
