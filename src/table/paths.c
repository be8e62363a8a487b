// SPDX-License-Identifier: MIT
#include "table/paths.h"

#include "table/steps.h"

enum {
	CACHED_TUPLES = 1024
};

struct finder {
	struct ksym_steps steps;
	struct ksym_call_paths *out;
	struct ksym_index paths;
	KSYM_VEC(const struct ksym_step *) chain; /* of the current stack, like the next two */
	const struct ksym_frame_steps *leaf;
	const char *parent;
	/* A cache of stack keys, since most stacks share their thread with an earlier one. */
	struct cached_tuple {
		const struct ksym_stack *stack;
		const char *parent;
		const struct ksym_tuple *keys;
	} cache[CACHED_TUPLES];
};

static void finder_free(struct finder *finder)
{
	ksym_steps_free(&finder->steps);
	ksym_index_free(&finder->paths);
	ksym_vec_free(&finder->chain);
}

static inline struct ksym_error *look_up(struct ksym_steps *steps, const struct ksym_frame *frame,
					 const struct ksym_frame_steps **out)
{
	if (unlikely(!steps->by_frame[frame->id]))
		KSYM_TRY(ksym_steps_add(steps, frame));
	*out = steps->by_frame[frame->id];
	return NULL;
}

static void reverse_chain(struct finder *finder)
{
	const struct ksym_step **chain = finder->chain.at;

	for (size_t low = 0, high = finder->chain.len; low + 1 < high; low++, high--) {
		const struct ksym_step *step = chain[low];

		chain[low] = chain[high - 1];
		chain[high - 1] = step;
	}
}

/* Sets the finder's chain, leaf and parent. */
static struct ksym_error *walk_stack(struct finder *finder, const struct ksym_stack *stack)
{
	const struct ksym_view *view = finder->steps.rows->view;
	const struct ksym_frame_steps *frame;

	finder->chain.len = 0;
	finder->parent = NULL;
	KSYM_TRY(look_up(&finder->steps, stack->leaf, &finder->leaf));

	for (uint32_t i = 0; i < stack->depth; i++) {
		KSYM_TRY(look_up(&finder->steps, stack->frames[i], &frame));
		if (frame->ignores_callees) {
			finder->leaf = frame;
			finder->chain.len = 0;
		}
		/* As in perf, the parent is the first match in the call graph's order. */
		if (frame->is_parent && (!finder->parent || view->graph.callers_first))
			finder->parent = frame->frame->name;
		for (uint32_t level = 0; level < frame->count; level++)
			KSYM_TRY_ALLOC(ksym_vec_push(&finder->chain, frame->chain[level]));
	}

	if (stack->cut && stack->depth)
		KSYM_TRY_ALLOC(ksym_vec_push(&finder->chain, finder->steps.cut));
	if (!view->children && view->graph.style == KSYM_GRAPH_NONE)
		finder->chain.len = 0;
	if (view->graph.callers_first)
		reverse_chain(finder);
	return NULL;
}

static const struct ksym_tuple *make_stack_keys(struct finder *finder,
						const struct ksym_stack *stack)
{
	const struct ksym_value *values[KSYM_MAX_FIELDS] = { 0 };
	struct ksym_rows *rows = finder->steps.rows;

	for (size_t i = 0; i < rows->view->keys.len; i++) {
		const struct ksym_field *key = &rows->view->keys.at[i];

		if (key->column->of_frame)
			continue;
		values[i] =
			ksym_value_of_stack(&rows->values, rows->view, key, stack, finder->parent);
		if (!values[i])
			return NULL;
	}
	return ksym_steps_tuple(&finder->steps, values);
}

static const struct ksym_tuple *find_stack_keys(struct finder *finder,
						const struct ksym_stack *stack)
{
	uint64_t hash = ksym_hash_mix((uintptr_t)stack->comm ^ (uintptr_t)finder->parent,
				      (uint64_t)(uint32_t)stack->tid << 32 | (uint32_t)stack->cpu);
	struct cached_tuple *cached = &finder->cache[hash % CACHED_TUPLES];
	const struct ksym_stack *like = cached->stack;

	if (!like || stack->cells || like->comm != stack->comm || like->pid != stack->pid ||
	    like->tid != stack->tid || like->cpu != stack->cpu || cached->parent != finder->parent)
		*cached = (struct cached_tuple){ stack, finder->parent,
						 make_stack_keys(finder, stack) };
	return cached->keys;
}

static struct ksym_path *intern_path(struct finder *finder, const struct ksym_path *wanted)
{
	size_t identity =
		offsetof(struct ksym_path, steps) - offsetof(struct ksym_path, stack_keys);
	size_t size = wanted->depth * sizeof(wanted->steps[0]);
	uint64_t hash = ksym_hash_bytes(&wanted->stack_keys, identity, 0);
	struct ksym_path *path;

	if (size)
		hash = ksym_hash_mix(hash, ksym_hash_bytes(finder->chain.at, size, 0));
	ksym_index_for_each(path, &finder->paths, hash) {
		if (memcmp(&path->stack_keys, &wanted->stack_keys, identity) == 0 &&
		    (!size || memcmp(path->steps, finder->chain.at, size) == 0))
			return path;
	}

	path = ksym_arena_alloc(&finder->steps.rows->arena, sizeof(*path) + size);
	if (!path || !ksym_index_add(&finder->paths, hash, path) ||
	    !ksym_vec_push(finder->out, path))
		return NULL;
	*path = *wanted;
	if (size)
		memcpy(path->steps, finder->chain.at, size);
	return path;
}

static bool is_in_zoom(const struct ksym_zoom *zoom, const struct ksym_stack *stack)
{
	return (!zoom->by_thread || stack->tid == zoom->tid) &&
	       (!zoom->comm || (stack->comm && ksym_streq(stack->comm, zoom->comm)));
}

static struct ksym_error *add_stack(struct finder *finder, const struct ksym_stack *stack)
{
	struct ksym_rows *rows = finder->steps.rows;
	struct ksym_path wanted = { .event = stack->event - rows->events.first,
				    .mode = stack->leaf->mode };
	struct ksym_path *path;
	bool shown;

	if (rows->view->hide_unnamed && !stack->leaf->name)
		return NULL;
	KSYM_TRY(walk_stack(finder, stack));
	shown = is_in_zoom(finder->steps.zoom, stack) &&
		(finder->parent || !rows->view->hide_orphans);
	if (rows->view->relative && !finder->leaf->own->frame_keys)
		shown = false;
	if (shown || !rows->view->relative)
		ksym_count_add(&rows->totals[wanted.event], stack->count);
	if (!shown)
		return NULL;

	wanted.leaf = finder->leaf->own;
	wanted.depth = finder->chain.len;
	KSYM_TRY_ALLOC(wanted.stack_keys = find_stack_keys(finder, stack));
	KSYM_TRY_ALLOC(path = intern_path(finder, &wanted));
	if (stack->cells) {
		size_t size = rows->view->cells.len * sizeof(*path->cells);

		KSYM_TRY_ALLOC(path->cells || (path->cells = ksym_arena_alloc(&rows->arena, size)));
		ksym_cells_merge(rows->view, path->cells, &stack->cells->number,
				 !path->count.samples);
	}
	ksym_count_add(&path->count, stack->count);
	return NULL;
}

struct ksym_error *ksym_paths_find(struct ksym_rows *rows, const struct ksym_stack_list *stacks,
				   size_t frame_count, const struct ksym_zoom *zoom,
				   struct ksym_call_paths *out)
{
	KSYM_AUTO(finder_free) struct finder finder = { .out = out };

	KSYM_TRY(ksym_steps_init(&finder.steps, rows, zoom, frame_count));
	ksym_vec_for_each(stack, stacks) {
		ksym_stacks_prefetch(stack, stacks->at + stacks->len);
		KSYM_TRY(add_stack(&finder, *stack));
	}
	return NULL;
}
