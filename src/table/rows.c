// SPDX-License-Identifier: MIT
#include "table/rows.h"

#include "base/parallel.h"
#include "replay/lines.h"
#include "table/paths.h"

static struct ksym_row *new_row(struct ksym_rows *rows)
{
	struct ksym_row *row = ksym_arena_alloc(
		&rows->arena,
		sizeof(*row) + rows->events.count * rows->measure_count * sizeof(row->measures[0]));

	if (!row)
		return NULL;
	row->values =
		ksym_arena_alloc(&rows->arena, (rows->view->keys.len + 1) * sizeof(row->values[0]));
	return row->values && ksym_vec_push(&rows->rows, row) ? row : NULL;
}

static struct ksym_row *find_row(struct ksym_rows *rows, struct ksym_map *known,
				 const struct ksym_tuple *stack_keys, const struct ksym_step *step)
{
	uint64_t key = (uint64_t)stack_keys->id << 32 | step->frame_keys->id;
	struct ksym_row *row = ksym_map_get(known, key);

	if (row)
		return row;
	row = new_row(rows);
	if (!row || !ksym_map_put(known, key, row))
		return NULL;
	row->frame = step->frame;
	for (size_t i = 0; i < rows->view->keys.len; i++)
		row->values[i] = stack_keys->values[i] ?: step->frame_keys->values[i];
	return row;
}

/* Adds a path to a row's Children and call tree: once, even if it is recursive. */
static bool count_children(const struct ksym_rows *rows, struct ksym_row *row,
			   const struct ksym_path *path, uint32_t start)
{
	uint64_t *measures = row->measures + path->event * rows->measure_count;

	if (row->last_path == path)
		return true;
	row->last_path = path;
	measures[KSYM_MEASURE_CHILDREN] += path->count.period;
	for (size_t i = 0; path->cells && i < rows->view->cells.len; i++) {
		if (rows->view->cells.at[i].column->flags & KSYM_COLUMN_WITH_CHILDREN)
			measures[KSYM_MEASURE_CELLS + i] += path->cells[i];
	}

	if (rows->view->graph.style == KSYM_GRAPH_NONE || path->event || !path->depth)
		return true;
	row->longest_chain = KSYM_MAX(row->longest_chain, (uint32_t)path->depth - start);
	return ksym_vec_push(&row->starts, (struct ksym_path_cursor){ path, start });
}

static struct ksym_error *count_path(struct ksym_rows *rows, struct ksym_map *known,
				     const struct ksym_path *path)
{
	bool callees_only = rows->view->graph.from_row && rows->view->graph.callers_first;
	struct ksym_row *row, *own = NULL;

	if (path->leaf->frame_keys) {
		uint64_t *measures;

		KSYM_TRY_ALLOC(row = find_row(rows, known, path->stack_keys, path->leaf));
		measures = row->measures + path->event * rows->measure_count;
		if (path->cells)
			ksym_cells_merge(rows->view, measures + KSYM_MEASURE_CELLS, path->cells,
					 !measures[KSYM_MEASURE_SAMPLES],
					 KSYM_COLUMN_WITH_CHILDREN);
		measures[KSYM_MEASURE_PERIOD] += path->count.period;
		measures[KSYM_MEASURE_SAMPLES] += path->count.samples;
		if (path->mode <= KSYM_MODE_GUEST_USER)
			measures[KSYM_MEASURE_BY_MODE + path->mode] += path->count.period;
		if (callees_only)
			own = row;
		else
			KSYM_TRY_ALLOC(count_children(rows, row, path, 0));
	}

	for (uint32_t i = 0; rows->view->children && i < path->depth; i++) {
		if (!path->steps[i]->frame_keys)
			continue;
		KSYM_TRY_ALLOC(row = find_row(rows, known, path->stack_keys, path->steps[i]));
		KSYM_TRY_ALLOC(count_children(rows, row, path, i));
	}
	/* A call chain may lack the sample's own address. */
	KSYM_TRY_ALLOC(!own || count_children(rows, own, path, (uint32_t)path->depth));
	return NULL;
}

int ksym_row_compare_keys(const struct ksym_view *view, const struct ksym_row *a,
			  const struct ksym_row *b)
{
	int order = 0;

	for (size_t i = 0; !order && i < view->keys.len; i++)
		order = ksym_value_compare(a->values[i], b->values[i]);
	return order;
}

static int compare_event(const struct ksym_rows *rows, const struct ksym_field *field,
			 uint32_t event, const struct ksym_row *a, const struct ksym_row *b)
{
	if (field->column->percent)
		return KSYM_COMPARE(ksym_row_percent(rows, a, event, field),
				    ksym_row_percent(rows, b, event, field));
	return KSYM_COMPARE(ksym_row_number(rows, a, event, field),
			    ksym_row_number(rows, b, event, field));
}

static int compare_aggregate(const struct ksym_rows *rows, const struct ksym_field *field,
			     const struct ksym_row *a, const struct ksym_row *b)
{
	uint32_t first = rows->view->sort_event < rows->events.count ? rows->view->sort_event : 0;
	int order = compare_event(rows, field, first, a, b);

	for (uint32_t i = 0; !order && i < rows->events.count; i++)
		order = i == first ? 0 : compare_event(rows, field, i, a, b);
	if (order || field->index != KSYM_MEASURE_CHILDREN)
		return order;

	/* This puts a caller above a callee that has all of its samples. */
	order = KSYM_COMPARE(a->longest_chain, b->longest_chain);
	return rows->view->graph.callers_first ? order : -order;
}

static int compare_siblings(const struct ksym_rows *rows, const struct ksym_row *a,
			    const struct ksym_row *b)
{
	ksym_fields_for_each(field, &rows->view->order) {
		int order = field->column->aggregate ? compare_aggregate(rows, field, a, b)
						     : ksym_value_compare(a->values[field->index],
									  b->values[field->index]);

		if (order)
			return field->largest_first ? -order : order;
	}
	return 0;
}

/* In a hierarchy a row precedes its subrows, and other rows are ordered as their ancestors are. */
static int compare_rows(const void *left, const void *right, void *rows)
{
	const struct ksym_row *a = *(struct ksym_row *const *)left;
	const struct ksym_row *b = *(struct ksym_row *const *)right;
	int by_level = KSYM_COMPARE(a->level, b->level);

	while (a->level > b->level)
		a = a->above;
	while (b->level > a->level)
		b = b->above;
	if (a == b)
		return by_level;
	while (a->above != b->above) {
		a = a->above;
		b = b->above;
	}
	return compare_siblings(rows, a, b);
}

static struct ksym_row *find_row_above(struct ksym_rows *rows, struct ksym_index *known,
				       const struct ksym_row *below)
{
	size_t size = below->level * sizeof(below->values[0]);
	uint64_t hash = ksym_hash_bytes(below->values, size, 0);
	struct ksym_row *row;

	ksym_index_for_each(row, known, hash) {
		if (row->level + 1 == below->level && memcmp(row->values, below->values, size) == 0)
			return row;
	}

	row = new_row(rows);
	if (!row || !ksym_index_add(known, hash, row))
		return NULL;
	memcpy(row->values, below->values, size);
	row->frame = below->frame;
	row->level = below->level - 1;
	row->has_subrows = true;
	return row;
}

static struct ksym_error *add_upper_levels(struct ksym_rows *rows)
{
	KSYM_AUTO(ksym_index_free) struct ksym_index known = { 0 };

	ksym_vec_for_each(row, &rows->rows)
		(*row)->level = (uint32_t)rows->view->keys.len - 1;

	/* New rows are appended, so a level is complete before the loop reaches it. */
	for (size_t i = 0; i < rows->rows.len && rows->rows.at[i]->level; i++) {
		struct ksym_row *row = rows->rows.at[i];

		KSYM_TRY_ALLOC(row->above = find_row_above(rows, &known, row));
		for (uint32_t event = 0; event < rows->events.count; event++) {
			uint64_t *sums = row->above->measures + event * rows->measure_count;
			const uint64_t *more = row->measures + event * rows->measure_count;

			if (more[KSYM_MEASURE_SAMPLES])
				ksym_cells_merge(rows->view, sums + KSYM_MEASURE_CELLS,
						 more + KSYM_MEASURE_CELLS,
						 !sums[KSYM_MEASURE_SAMPLES], 0);
			for (size_t measure = 0; measure < KSYM_MEASURE_CELLS; measure++)
				sums[measure] += more[measure];
		}
	}
	return NULL;
}

static struct ksym_rows *new_table(struct ksym_replay *replay, const struct ksym_view *view,
				   struct ksym_event_range events)
{
	struct ksym_rows *rows = calloc(1, sizeof(*rows));

	if (!rows)
		return NULL;
	*rows = (struct ksym_rows){ view, replay, events, KSYM_MEASURE_CELLS + view->cells.len };
	rows->totals = ksym_arena_alloc(&rows->arena, events.count * sizeof(*rows->totals));
	rows->cell_totals = ksym_arena_alloc(&rows->arena, (events.count * view->cells.len + 1) *
								   sizeof(uint64_t));
	if (!rows->totals || !rows->cell_totals)
		ksym_rows_free(KSYM_TAKE(rows));
	return rows;
}

/* Each part of the stacks becomes a sorted table on a thread of its own. Then pairs are merged. */
struct builder {
	const struct ksym_profile *profile;
	const struct ksym_zoom *zoom;
	const struct ksym_partition *partition;
	struct ksym_rows *tables[KSYM_MAX_JOBS]; /* the first ends up owning the others */
	size_t stride;
};

static struct ksym_error *build_part(void *context, unsigned int worker KSYM_UNUSED, size_t index)
{
	const struct builder *builder = context;
	KSYM_AUTO(ksym_vec_free) struct ksym_call_paths paths = { 0 };
	KSYM_AUTO(ksym_map_free) struct ksym_map known = { 0 };
	struct ksym_rows *rows = builder->tables[index];

	KSYM_TRY(ksym_paths_find(rows, &builder->partition->parts[index],
				 builder->profile->frame_count, builder->zoom, &paths));
	ksym_vec_for_each(path, &paths)
		KSYM_TRY(count_path(rows, &known, *path));
	if (rows->view->hierarchy)
		KSYM_TRY(add_upper_levels(rows));
	if (rows->rows.len)
		qsort_r(rows->rows.at, rows->rows.len, sizeof(rows->rows.at[0]), compare_rows,
			rows);
	return NULL;
}

static struct ksym_error *merge_pair(void *context, unsigned int worker KSYM_UNUSED, size_t pair)
{
	const struct builder *builder = context;
	struct ksym_rows *into = builder->tables[2 * pair * builder->stride];
	struct ksym_rows *from = builder->tables[(2 * pair + 1) * builder->stride];
	size_t own = into->rows.len, other = from->rows.len;

	KSYM_TRY_ALLOC(ksym_vec_reserve(&into->rows, own + other));
	into->rows.len += other;
	from->rows.len = 0;
	for (size_t last = into->rows.len; other;) {
		bool own_is_later = own && compare_rows(&into->rows.at[own - 1],
							&from->rows.at[other - 1], into) > 0;

		into->rows.at[--last] =
			own_is_later ? into->rows.at[--own] : from->rows.at[--other];
	}

	for (uint32_t i = 0; i < into->events.count; i++)
		ksym_count_add(&into->totals[i], from->totals[i]);
	for (size_t i = 0; i < into->events.count * into->view->cells.len; i++)
		into->cell_totals[i] += from->cell_totals[i];
	return NULL;
}

static struct ksym_error *build(struct builder *builder, struct ksym_rows *rows)
{
	unsigned int count = builder->partition->count;

	builder->tables[0] = rows;
	rows->inline_labels = &rows->own_labels;
	KSYM_TRY_ALLOC(ksym_vec_reserve(&rows->parts, count));
	for (size_t i = 1; i < count; i++) {
		builder->tables[i] = new_table(rows->replay, rows->view, rows->events);
		KSYM_TRY_ALLOC(builder->tables[i]);
		builder->tables[i]->inline_labels = rows->inline_labels;
		rows->parts.at[rows->parts.len++] = builder->tables[i];
	}

	KSYM_TRY(ksym_parallel_for(count, count, build_part, builder));
	for (builder->stride = 1; builder->stride < count; builder->stride *= 2) {
		size_t pairs = (count + builder->stride - 1) / (2 * builder->stride);

		KSYM_TRY(ksym_parallel_for(count, pairs, merge_pair, builder));
	}
	return NULL;
}

struct ksym_error *ksym_rows_new(const struct ksym_profile *profile, const struct ksym_view *view,
				 struct ksym_event_range events, const struct ksym_zoom *zoom,
				 struct ksym_rows **out)
{
	static const struct ksym_zoom everything;
	KSYM_AUTO(ksym_rows_freep)
	struct ksym_rows *rows = new_table(profile->replay, view, events);
	KSYM_AUTO(ksym_partition_free) struct ksym_partition partition = { 0 };
	struct builder builder = { profile, zoom ? zoom : &everything, &partition };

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
		KSYM_TRY(view->inline_frames
				 ? ksym_replay_label_inlines(&profile->replay, 1, &rows->own_labels)
				 : ksym_replay_load_lines(profile->replay));

	KSYM_TRY(ksym_partition_init(&partition, profile, view, events));
	KSYM_TRY(build(&builder, rows));
	*out = KSYM_TAKE(rows);
	return NULL;
}

void ksym_rows_free(struct ksym_rows *rows)
{
	if (!rows)
		return;
	ksym_vec_for_each(row, &rows->rows)
		ksym_vec_free(&(*row)->starts);
	ksym_vec_free(&rows->rows);
	ksym_vec_for_each(part, &rows->parts)
		ksym_rows_free(*part);
	ksym_vec_free(&rows->parts);
	ksym_inline_labels_free(&rows->own_labels);
	ksym_values_free(&rows->values);
	ksym_arena_free(&rows->arena);
	free(rows);
}
