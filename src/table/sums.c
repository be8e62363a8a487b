// SPDX-License-Identifier: MIT
/*
 * Sums paths into rows. The paths are divided into parts, and a thread sums one part at a time, in
 * tables small enough for its cache. Most parts share no row with another. Only where one command
 * or thread has too many paths for one part, the rows of callers are merged afterwards.
 */
#include "base/pages.h"
#include "base/parallel.h"
#include "base/parallel_sort.h"
#include "table/paths.h"

enum {
	SMALLEST_PART = 2048,
	PARTS_PER_JOB = 2, /* at least, so that the threads end at about the same time */
	FETCH_AHEAD = 8,
};

struct part {
	uint32_t first, count; /* in the buckets' numbers */
	bool shares_rows;
};

/* The stacks of a part that have equal members from `keys` on. */
struct path {
	struct ksym_count count;
	uint64_t *cells; /* the aggregates among the view's cells, merged over its stacks */
	struct ksym_path_keys keys;
	const struct ksym_steps *steps; /* NULL without a call chain */
	uint32_t event;			/* counts from the first of the table's range */
	uint32_t mode;
};

struct found_start {
	struct ksym_row *row;
	struct ksym_tree_start start;
};

/* One thread's state. */
struct summer {
	const struct ksym_rows *table;
	struct ksym_arena arena;
	KSYM_VEC(struct ksym_row *) rows;

	/* Of the current part. */
	KSYM_VEC(struct path) paths;
	KSYM_VEC(uint64_t) cells;
	KSYM_VEC(struct found_start) starts;
	struct ksym_index paths_by_keys, rows_by_keys;
	char padding[64]; /* so that no two threads write to one cache line */
};

struct summing {
	struct ksym_rows *table;
	const struct ksym_stack_paths *paths;
	uint64_t least_tree; /* rows of a lower period get no call tree */
	struct ksym_buckets buckets;
	KSYM_VEC(struct part) parts;
	struct ksym_shards shared_rows;
	struct summer *summers;
	unsigned int jobs;
};

struct ksym_row *ksym_row_new(const struct ksym_rows *rows, struct ksym_arena *arena)
{
	return ksym_arena_alloc(arena, sizeof(struct ksym_row) + rows->events.count *
									 rows->measure_count *
									 sizeof(uint64_t));
}

static void add_for_children(const struct ksym_view *view, uint64_t *measures,
			     const uint64_t *cells)
{
	for (size_t i = 0; i < view->cells.len; i++) {
		if (view->cells.at[i].column->flags & KSYM_COLUMN_WITH_CHILDREN)
			measures[KSYM_MEASURE_CELLS + i] += cells[i];
	}
}

void ksym_row_add(const struct ksym_rows *rows, struct ksym_row *into, const struct ksym_row *from,
		  bool with_callers)
{
	for (uint32_t event = 0; event < rows->events.count; event++) {
		uint64_t *sums = into->measures + event * rows->measure_count;
		const uint64_t *more = from->measures + event * rows->measure_count;

		if (rows->view->cells.len && more[KSYM_MEASURE_SAMPLES])
			ksym_cells_merge(rows->view, sums + KSYM_MEASURE_CELLS,
					 more + KSYM_MEASURE_CELLS, !sums[KSYM_MEASURE_SAMPLES], 0);
		else if (rows->view->cells.len && with_callers)
			add_for_children(rows->view, sums, more + KSYM_MEASURE_CELLS);
		for (size_t i = 0; i < KSYM_MIN(rows->measure_count, KSYM_MEASURE_CELLS); i++)
			sums[i] += more[i];
	}
}

/* Adds a stack to the part's path with those keys. There is room for one more. */
static struct ksym_error *add_to_path(struct summer *summer, const struct ksym_stack *stack,
				      const struct path *wanted)
{
	const size_t identity = sizeof(*wanted) - offsetof(struct path, keys);
	const struct ksym_view *view = summer->table->view;
	struct path *path = NULL;
	uint64_t hash = 0;

	/* Without a chain, a path takes less time to count again than to look up. */
	if (wanted->steps) {
		hash = ksym_hash_bytes(&wanted->keys, identity, 0);
		ksym_index_for_each(path, &summer->paths_by_keys, hash) {
			if (memcmp(&path->keys, &wanted->keys, identity) == 0)
				break;
		}
	}
	if (!path) {
		path = &summer->paths.at[summer->paths.len];
		*path = *wanted;
		if (stack->cells)
			path->cells = memset(summer->cells.at + summer->paths.len * view->cells.len,
					     0, view->cells.len * sizeof(*path->cells));
		summer->paths.len++;
		KSYM_TRY_ALLOC(!wanted->steps ||
			       ksym_index_add(&summer->paths_by_keys, hash, path));
	}
	if (stack->cells)
		ksym_cells_merge(view, path->cells, &stack->cells->number, !path->count.samples, 0);
	ksym_count_add(&path->count, stack->count);
	return NULL;
}

static struct ksym_error *gather_paths(struct summer *summer, const struct ksym_stack_paths *all,
				       const uint32_t *numbers, size_t count)
{
	const struct ksym_rows *table = summer->table;

	summer->paths.len = 0;
	KSYM_TRY_ALLOC(ksym_vec_reserve(&summer->paths, count));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&summer->cells, count * table->view->cells.len));
	for (const uint32_t *at = numbers, *end = numbers + count; at < end; at++) {
		const struct ksym_stack *stack = all->stacks[*at];
		struct path wanted = { .keys = all->keys[*at],
				       .event = stack->event - table->events.first };

		if (end - at > 2L * FETCH_AHEAD) {
			__builtin_prefetch(&all->stacks[at[2 * FETCH_AHEAD]]);
			__builtin_prefetch(&all->keys[at[2 * FETCH_AHEAD]]);
			ksym_prefetch(all->stacks[at[FETCH_AHEAD]], 0, sizeof(*stack));
		}
		if (all->steps)
			wanted.steps = all->steps[*at];
		if (table->measure_count > KSYM_MEASURE_BY_MODE)
			wanted.mode = stack->leaf->mode;
		if (wanted.keys.of_stack)
			KSYM_TRY(add_to_path(summer, stack, &wanted));
	}
	ksym_index_free(&summer->paths_by_keys);
	return NULL;
}

static uint64_t hash_keys(const struct ksym_tuple *of_stack, const struct ksym_tuple *of_frame)
{
	return ksym_hash_mix((uintptr_t)of_stack, (uintptr_t)of_frame);
}

static inline struct ksym_row *look_up(const struct ksym_index *index, uint64_t hash,
				       const struct ksym_tuple *of_stack,
				       const struct ksym_tuple *of_frame)
{
	struct ksym_row *row;

	ksym_index_for_each(row, index, hash) {
		if (row->stack_keys == of_stack && row->frame_keys == of_frame)
			break;
	}
	return row;
}

static inline struct ksym_row *find_row(struct summer *summer, const struct ksym_tuple *of_stack,
					const struct ksym_tuple *of_frame)
{
	uint64_t hash = hash_keys(of_stack, of_frame);
	struct ksym_row *row = look_up(&summer->rows_by_keys, hash, of_stack, of_frame);

	if (row)
		return row;
	row = ksym_row_new(summer->table, &summer->arena);
	if (!row || !ksym_vec_push(&summer->rows, row) ||
	    !ksym_index_add(&summer->rows_by_keys, hash, row))
		return NULL;
	row->stack_keys = of_stack;
	row->frame_keys = of_frame;
	return row;
}

/* Adds a path to a row's Children and call tree: once, even if it is recursive. */
static inline bool count_children(struct summer *summer, struct ksym_row *row,
				  const struct path *path, uint32_t step)
{
	const struct ksym_rows *table = summer->table;
	uint64_t *measures = row->measures + path->event * table->measure_count;
	uint32_t number = (uint32_t)(path - summer->paths.at);

	if (row->summing.paths_seen > number)
		return true;
	row->summing.paths_seen = number + 1;
	if (table->measure_count > KSYM_MEASURE_CHILDREN)
		measures[KSYM_MEASURE_CHILDREN] += path->count.period;
	if (path->cells)
		add_for_children(table->view, measures, path->cells);

	if (table->view->graph.style == KSYM_GRAPH_NONE || path->event || !path->steps ||
	    !path->steps->depth)
		return true;
	row->longest_chain = KSYM_MAX(row->longest_chain, (uint32_t)path->steps->depth - step);
	row->summing.start_count++;
	return ksym_vec_push(&summer->starts, (struct found_start){ row, { number, step } });
}

static void count_self(const struct ksym_rows *table, struct ksym_row *row, const struct path *path)
{
	uint64_t *measures = row->measures + path->event * table->measure_count;

	if (path->cells)
		ksym_cells_merge(table->view, measures + KSYM_MEASURE_CELLS, path->cells,
				 !measures[KSYM_MEASURE_SAMPLES], KSYM_COLUMN_WITH_CHILDREN);
	measures[KSYM_MEASURE_PERIOD] += path->count.period;
	measures[KSYM_MEASURE_SAMPLES] += path->count.samples;
	if (table->measure_count > KSYM_MEASURE_BY_MODE && path->mode <= KSYM_MODE_GUEST_USER)
		measures[KSYM_MEASURE_BY_MODE + path->mode] += path->count.period;
}

static struct ksym_error *count_path(struct summer *summer, const struct path *path)
{
	const struct ksym_view *view = summer->table->view;
	uint32_t depth = path->steps ? (uint32_t)path->steps->depth : 0;
	struct ksym_row *row, *own = NULL;

	if (path->keys.of_leaf) {
		KSYM_TRY_ALLOC(own = find_row(summer, path->keys.of_stack, path->keys.of_leaf));
		count_self(summer->table, own, path);
		if (!view->graph.from_row || !view->graph.callers_first)
			KSYM_TRY_ALLOC(count_children(summer, own, path, 0));
	}
	for (uint32_t i = 0; view->children && i < depth; i++) {
		const struct ksym_tuple *keys = path->steps->at[i]->frame_keys;

		if (!keys)
			continue;
		KSYM_TRY_ALLOC(row = find_row(summer, path->keys.of_stack, keys));
		KSYM_TRY_ALLOC(count_children(summer, row, path, i));
	}
	/* A call chain may lack the sample's own address. */
	KSYM_TRY_ALLOC(!own || count_children(summer, own, path, depth));
	return NULL;
}

static struct ksym_error *copy_paths(struct summer *summer, struct ksym_path_cursor **out)
{
	KSYM_TRY_ALLOC(*out = ksym_arena_alloc(&summer->arena, summer->paths.len * sizeof(**out)));
	for (size_t i = 0; i < summer->paths.len; i++) {
		const struct path *path = &summer->paths.at[i];

		(*out)[i] = (struct ksym_path_cursor){ path->steps ? path->steps->at : NULL,
						       path->count };
	}
	return NULL;
}

/* Gives the rows from `first` on their starts, if their period is at least `least`. */
static struct ksym_error *keep_starts(struct summer *summer, size_t first, uint64_t least)
{
	struct ksym_path_cursor *paths = NULL;

	for (size_t i = first; i < summer->rows.len; i++) {
		struct ksym_row *row = summer->rows.at[i];
		size_t count = row->summing.start_count;

		row->starts = NULL;
		if (!count || ksym_row_period(summer->table, row) < least)
			continue;
		if (!paths)
			KSYM_TRY(copy_paths(summer, &paths));
		row->starts = ksym_arena_alloc(
			&summer->arena, sizeof(*row->starts) + count * sizeof(row->starts->at[0]));
		KSYM_TRY_ALLOC(row->starts);
		row->starts->paths = paths;
	}
	for (size_t i = 0; paths && i < summer->starts.len; i++) {
		struct ksym_tree_starts *starts = summer->starts.at[i].row->starts;

		if (starts)
			starts->at[starts->count++] = summer->starts.at[i].start;
	}
	summer->starts.len = 0;
	return NULL;
}

/* Keeps the row, or adds it to the one that another part made for its keys. */
static bool share_row(struct summing *summing, struct summer *summer, struct ksym_row *row)
{
	uint64_t hash = hash_keys(row->stack_keys, row->frame_keys);
	KSYM_LOCKED_INDEX(index, &summing->shared_rows, hash);
	struct ksym_row *first = look_up(index, hash, row->stack_keys, row->frame_keys);

	if (!first)
		return ksym_index_add(index, hash, row) && ksym_vec_push(&summer->rows, row);
	ksym_row_add(summing->table, first, row, true);
	first->longest_chain = KSYM_MAX(first->longest_chain, row->longest_chain);
	if (row->starts) {
		row->starts->more = first->starts;
		first->starts = row->starts;
	}
	return true;
}

static struct ksym_error *sum_part(void *context, unsigned int worker, size_t index)
{
	struct summing *summing = context;
	struct summer *summer = &summing->summers[worker];
	const struct part *part = &summing->parts.at[index];
	size_t first = summer->rows.len, end;

	summer->table = summing->table;
	KSYM_TRY(gather_paths(summer, summing->paths, summing->buckets.numbers + part->first,
			      part->count));
	for (size_t i = 0; i < summer->paths.len; i++) {
		if (i + 2 < summer->paths.len && summer->paths.at[i + 2].steps)
			ksym_prefetch(summer->paths.at[i + 2].steps, 0, 256);
		KSYM_TRY(count_path(summer, &summer->paths.at[i]));
	}
	ksym_index_free(&summer->rows_by_keys);
	KSYM_TRY(keep_starts(summer, first, part->shares_rows ? 0 : summing->least_tree));
	if (!part->shares_rows)
		return NULL;

	end = summer->rows.len;
	summer->rows.len = first;
	for (size_t i = first; i < end; i++)
		KSYM_TRY_ALLOC(share_row(summing, summer, summer->rows.at[i]));
	return NULL;
}

static int compare_parts(const void *a, const void *b)
{
	return KSYM_COMPARE(((const struct part *)b)->count, ((const struct part *)a)->count);
}

/* Joins small groups of buckets, and cuts large ones. */
static struct ksym_error *divide(struct summing *summing, unsigned int jobs)
{
	size_t count = summing->paths->count;
	size_t largest = jobs > 1 ? KSYM_MAX(count / (PARTS_PER_JOB * jobs), SMALLEST_PART) : count;
	size_t groups = count > SMALLEST_PART ? KSYM_GROUPS : 0;
	uint32_t first = 0;

	if (!groups)
		memset(summing->paths->bucket_of, 0, count * sizeof(*summing->paths->bucket_of));
	KSYM_TRY(ksym_buckets_fill(&summing->buckets, summing->paths->bucket_of, count,
				   groups * KSYM_BUCKETS_PER_GROUP ?: 1));
	for (size_t group = 0; group < groups; group++) {
		const uint32_t *starts = summing->buckets.starts + group * KSYM_BUCKETS_PER_GROUP;
		const uint32_t *last = starts + KSYM_BUCKETS_PER_GROUP;
		bool is_cut = *last - *starts > largest;

		for (const uint32_t *end = is_cut ? starts : last; end <= last; end++) {
			/* The groups before one that is cut end their part, too. */
			bool is_full =
				is_cut ? end == starts || end == last || *end - first >= largest
				       : *end - first >= SMALLEST_PART;
			bool shares_rows =
				is_cut && end != starts && summing->table->view->children;

			if (!is_full || *end == first)
				continue;
			KSYM_TRY_ALLOC(
				ksym_vec_push(&summing->parts,
					      (struct part){ first, *end - first, shares_rows }));
			first = *end;
		}
	}
	if (first < count)
		KSYM_TRY_ALLOC(ksym_vec_push(&summing->parts,
					     (struct part){ first, (uint32_t)count - first }));
	ksym_vec_sort(&summing->parts, compare_parts);
	return NULL;
}

static struct ksym_error *take_rows(struct summing *summing)
{
	__auto_type rows = &summing->table->rows;
	size_t count = 0;

	for (unsigned int i = 0; i < summing->jobs; i++)
		count += summing->summers[i].rows.len;
	KSYM_TRY_ALLOC(ksym_vec_reserve(rows, count));
	ksym_pages_prefer_huge(rows->at, count * sizeof(rows->at[0]));
	for (unsigned int i = 0; i < summing->jobs; i++) {
		struct summer *summer = &summing->summers[i];

		ksym_vec_for_each(row, &summer->rows)
			rows->at[rows->len++] = *row;
		ksym_vec_free(&summer->rows);
		ksym_arena_take(&summing->table->arena, &summer->arena);
	}
	return NULL;
}

static void summing_free(struct summing *summing)
{
	for (unsigned int i = 0; summing->summers && i < summing->jobs; i++) {
		struct summer *summer = &summing->summers[i];

		ksym_arena_free(&summer->arena);
		ksym_vec_free(&summer->rows);
		ksym_vec_free(&summer->paths);
		ksym_vec_free(&summer->cells);
		ksym_vec_free(&summer->starts);
		ksym_index_free(&summer->paths_by_keys);
		ksym_index_free(&summer->rows_by_keys);
	}
	free(summing->summers);
	ksym_buckets_free(&summing->buckets);
	ksym_vec_free(&summing->parts);
	ksym_shards_free(&summing->shared_rows);
}

struct ksym_error *ksym_rows_sum(struct ksym_rows *rows, const struct ksym_stack_paths *paths,
				 double tree_threshold)
{
	KSYM_AUTO(summing_free)
	struct summing summing = { rows, paths, ksym_rows_period_at(rows, tree_threshold),
				   .jobs = ksym_replay_jobs(rows->replay) };

	if (!paths->count)
		return NULL;
	ksym_shards_init(&summing.shared_rows);
	KSYM_TRY_ALLOC(summing.summers = calloc(summing.jobs, sizeof(*summing.summers)));
	KSYM_TRY(divide(&summing, summing.jobs));
	KSYM_TRY(ksym_parallel_for(summing.jobs, summing.parts.len, sum_part, &summing));
	return take_rows(&summing);
}
