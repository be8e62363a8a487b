// SPDX-License-Identifier: MIT
#include "table/paths.h"

#include <regex.h>

#include "replay/lines.h"

#define DEFAULT_PARENT "^sys_|^do_page_fault"

enum {
	CACHED_TUPLES = 1024
};

/* What one frame adds to a path. It is made once, when the frame is first seen. */
struct frame_steps {
	const struct ksym_frame *frame;
	const struct ksym_step *own; /* when the frame is a sample's leaf */
	bool is_parent, ignores_callees;
	uint32_t count;
	const struct ksym_step *chain[]; /* in a call chain, inlined functions first */
};

struct finder {
	struct ksym_rows *rows;
	const struct ksym_zoom *zoom;
	struct ksym_call_paths *out;
	const struct frame_steps **by_frame;
	const struct ksym_step *cut; /* ends a stack that could not be unwound */
	bool wants_lines;
	bool by_function;		/* all frames of one function have the same steps */
	regex_t parent, ignore_callees; /* all zeros if not in use */
	bool has_parent;
	struct ksym_index functions, steps, tuples, paths;

	KSYM_VEC(const struct ksym_step *) chain; /* of the current stack, like the next two */
	const struct frame_steps *leaf;
	const char *parent_name;
	/* A cache of stack keys, since most stacks share their thread with an earlier one. */
	struct cached_tuple {
		const struct ksym_stack *stack;
		const char *parent;
		const struct ksym_tuple *keys;
	} cache[CACHED_TUPLES];
};

static void finder_free(struct finder *finder)
{
	regfree(&finder->parent);
	regfree(&finder->ignore_callees);
	ksym_index_free(&finder->functions);
	ksym_index_free(&finder->steps);
	ksym_index_free(&finder->tuples);
	ksym_index_free(&finder->paths);
	ksym_vec_free(&finder->chain);
	free(finder->by_frame);
}

static bool matches(const regex_t *pattern, const char *name)
{
	return name && regexec(pattern, name, 0, NULL, 0) == 0;
}

/* The one tuple with these values; NULL when memory is short. */
static const struct ksym_tuple *intern_tuple(struct finder *finder,
					     const struct ksym_value *const *values)
{
	struct ksym_tuple *tuple;
	size_t size = finder->rows->view->keys.len * sizeof(tuple->values[0]);
	uint64_t hash = ksym_hash_bytes(values, size, 0);

	ksym_index_for_each(tuple, &finder->tuples, hash) {
		if (memcmp(tuple->values, values, size) == 0)
			return tuple;
	}

	tuple = ksym_arena_alloc(&finder->rows->arena, sizeof(*tuple) + size);
	if (!tuple)
		return NULL;
	tuple->id = (uint32_t)finder->tuples.count;
	memcpy(tuple->values, values, size);
	return ksym_index_add(&finder->tuples, hash, tuple) ? tuple : NULL;
}

static const struct ksym_step *intern_step(struct finder *finder, const struct ksym_step *wanted)
{
	uint64_t hash = ksym_hash_mix((uintptr_t)wanted->frame_keys, (uintptr_t)wanted->label);
	struct ksym_step *step;

	ksym_index_for_each(step, &finder->steps, hash) {
		if (step->frame_keys == wanted->frame_keys && step->label == wanted->label)
			return step;
	}
	step = ksym_arena_copy(&finder->rows->arena, wanted, sizeof(*wanted));
	return step && ksym_index_add(&finder->steps, hash, step) ? step : NULL;
}

static const struct ksym_tuple *find_frame_keys(struct finder *finder, const struct ksym_site *site)
{
	const struct ksym_value *values[KSYM_MAX_FIELDS] = { 0 };
	const struct ksym_view *view = finder->rows->view;
	struct ksym_values *pool = &finder->rows->values;

	for (size_t i = 0; i < view->keys.len; i++) {
		const struct ksym_column *column = view->keys.at[i].column;

		if (!column->of_frame)
			continue;
		values[i] = ksym_value_intern(pool, column->of_frame(&pool->text, view, site));
		if (!values[i])
			return NULL;
	}
	return intern_tuple(finder, values);
}

static bool site_is_in_zoom(const struct ksym_zoom *zoom, const struct ksym_site *site)
{
	return (!zoom->dso || ksym_streq(zoom->dso, site->frame->location.image->dso)) &&
	       (!zoom->search || (site->name && strstr(site->label ?: site->name, zoom->search)));
}

static struct ksym_error *find_step(struct finder *finder, const struct ksym_site *site,
				    const struct ksym_step **out)
{
	struct ksym_rows *rows = finder->rows;
	struct ksym_step step = { .frame = site->frame };

	if (site_is_in_zoom(finder->zoom, site))
		KSYM_TRY_ALLOC(step.frame_keys = find_frame_keys(finder, site));
	if (rows->view->graph.style != KSYM_GRAPH_NONE)
		KSYM_TRY_ALLOC(step.label = ksym_value_of_branch(&rows->values, rows->view, site));
	KSYM_TRY_ALLOC(*out = intern_step(finder, &step));
	return NULL;
}

static struct ksym_error *add_inline_chain(struct finder *finder, const struct ksym_lines *lines,
					   struct frame_steps *entry)
{
	bool demangle = ksym_replay_symbol_opts(finder->rows->replay)->demangle;

	for (uint32_t i = 0; i < lines->count; i++) {
		struct ksym_site site = { entry->frame, &lines->at[i], entry->frame->name,
					  entry->frame->label, .inlined = i + 1 < lines->count };

		if (site.inlined) {
			site.name = ksym_line_function(site.line, demangle);
			site.label = ksym_inline_label(finder->rows->inline_labels, site.line);
		}
		if (site.name || !site.inlined)
			KSYM_TRY(find_step(finder, &site, &entry->chain[entry->count++]));
	}
	return NULL;
}

static struct ksym_error *make_frame_steps(struct finder *finder, const struct ksym_frame *frame,
					   struct frame_steps **out)
{
	const struct ksym_view *view = finder->rows->view;
	const struct ksym_lines *lines = &(struct ksym_lines){ 0 };
	struct ksym_site site = { .frame = frame, .name = frame->name, .label = frame->label };
	struct frame_steps *entry;
	size_t room;

	if (finder->wants_lines)
		KSYM_TRY(ksym_frame_lines(finder->rows->replay, frame, &lines));
	site.line = lines->count ? &lines->at[0] : NULL;
	room = view->inline_frames && lines->count ? lines->count : 1;

	entry = ksym_arena_alloc(&finder->rows->arena,
				 sizeof(*entry) + room * sizeof(entry->chain[0]));
	KSYM_TRY_ALLOC(entry);
	*out = entry;
	entry->frame = frame;
	entry->is_parent = finder->has_parent && matches(&finder->parent, frame->name);
	entry->ignores_callees =
		view->ignore_callees && matches(&finder->ignore_callees, frame->name);
	KSYM_TRY(find_step(finder, &site, &entry->own));

	if (view->hide_unnamed && !frame->name)
		return NULL;
	if (room > 1)
		return add_inline_chain(finder, lines, entry);
	entry->chain[entry->count++] = entry->own;
	return NULL;
}

static bool is_same_function(const struct ksym_frame *a, const struct ksym_frame *b)
{
	return a->answer.symbol == b->answer.symbol && a->answer.size == b->answer.size &&
	       a->label == b->label && a->location.image == b->location.image && a->mode == b->mode;
}

static struct ksym_error *add_frame(struct finder *finder, const struct ksym_frame *frame)
{
	uint64_t hash = ksym_hash_mix((uintptr_t)frame->answer.symbol, (uintptr_t)frame->label);
	bool shared = finder->by_function && frame->name;
	struct frame_steps *entry = NULL;

	if (shared) {
		ksym_index_for_each(entry, &finder->functions, hash) {
			if (is_same_function(entry->frame, frame))
				break;
		}
	}
	if (!entry) {
		KSYM_TRY(make_frame_steps(finder, frame, &entry));
		KSYM_TRY_ALLOC(!shared || ksym_index_add(&finder->functions, hash, entry));
	}
	finder->by_frame[frame->id] = entry;
	return NULL;
}

static inline struct ksym_error *look_up(struct finder *finder, const struct ksym_frame *frame,
					 const struct frame_steps **out)
{
	if (unlikely(!finder->by_frame[frame->id]))
		KSYM_TRY(add_frame(finder, frame));
	*out = finder->by_frame[frame->id];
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
	const struct ksym_view *view = finder->rows->view;
	const struct frame_steps *frame;

	finder->chain.len = 0;
	finder->parent_name = NULL;
	KSYM_TRY(look_up(finder, stack->leaf, &finder->leaf));

	for (uint32_t i = 0; i < stack->depth; i++) {
		KSYM_TRY(look_up(finder, stack->frames[i], &frame));
		if (frame->ignores_callees) {
			finder->leaf = frame;
			finder->chain.len = 0;
		}
		/* As in perf, the parent is the first match in the call graph's order. */
		if (frame->is_parent && (!finder->parent_name || view->graph.callers_first))
			finder->parent_name = ksym_frame_shown_name(frame->frame);
		for (uint32_t level = 0; level < frame->count; level++)
			KSYM_TRY_ALLOC(ksym_vec_push(&finder->chain, frame->chain[level]));
	}

	if (stack->cut && stack->depth)
		KSYM_TRY_ALLOC(ksym_vec_push(&finder->chain, finder->cut));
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
	struct ksym_rows *rows = finder->rows;

	for (size_t i = 0; i < rows->view->keys.len; i++) {
		const struct ksym_field *key = &rows->view->keys.at[i];

		if (key->column->of_frame)
			continue;
		values[i] = ksym_value_of_stack(&rows->values, rows->view, key, stack,
						finder->parent_name);
		if (!values[i])
			return NULL;
	}
	return intern_tuple(finder, values);
}

static const struct ksym_tuple *find_stack_keys(struct finder *finder,
						const struct ksym_stack *stack)
{
	uint64_t hash = ksym_hash_mix((uintptr_t)stack->comm ^ (uintptr_t)finder->parent_name,
				      (uint64_t)(uint32_t)stack->tid << 32 | (uint32_t)stack->cpu);
	struct cached_tuple *cached = &finder->cache[hash % CACHED_TUPLES];
	const struct ksym_stack *like = cached->stack;

	if (!like || stack->cells || like->comm != stack->comm || like->pid != stack->pid ||
	    like->tid != stack->tid || like->cpu != stack->cpu ||
	    cached->parent != finder->parent_name)
		*cached = (struct cached_tuple){ stack, finder->parent_name,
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

	path = ksym_arena_alloc(&finder->rows->arena, sizeof(*path) + size);
	if (!path || !ksym_index_add(&finder->paths, hash, path) ||
	    !ksym_vec_push(finder->out, path))
		return NULL;
	*path = *wanted;
	if (size)
		memcpy(path->steps, finder->chain.at, size);
	return path;
}

static struct ksym_error *add_stack(struct finder *finder, const struct ksym_stack *stack)
{
	struct ksym_rows *rows = finder->rows;
	struct ksym_path wanted = { .event = stack->event - rows->events.first,
				    .mode = stack->leaf->mode };
	struct ksym_path *path;
	bool shown;

	if (rows->view->hide_unnamed && !stack->leaf->name)
		return NULL;
	KSYM_TRY(walk_stack(finder, stack));
	shown = ksym_zoom_has_thread(finder->zoom, stack) &&
		(finder->parent_name || !rows->view->hide_orphans);
	if (rows->view->relative && !finder->leaf->own->frame_keys)
		shown = false;
	if (shown || !rows->view->relative) {
		ksym_count_add(&rows->totals[wanted.event], stack->count);
		for (size_t i = 0, count = stack->cells ? rows->view->cells.len : 0; i < count; i++)
			rows->cell_totals[wanted.event * count + i] += stack->cells[i].number;
	}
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
				 !path->count.samples, 0);
	}
	ksym_count_add(&path->count, stack->count);
	return NULL;
}

struct ksym_error *ksym_paths_find(struct ksym_rows *rows, const struct ksym_stack_list *stacks,
				   size_t frame_count, const struct ksym_zoom *zoom,
				   struct ksym_call_paths *out)
{
	const struct ksym_view *view = rows->view;
	const int syntax = REG_EXTENDED | REG_NOSUB;
	KSYM_AUTO(finder_free)
	struct finder finder = {
		.rows = rows,
		.zoom = zoom,
		.out = out,
		.by_frame = calloc(frame_count + 1, sizeof(finder.by_frame[0])),
		.wants_lines = ksym_view_needs_lines(view),
		.has_parent = view->hide_orphans || ksym_fields_find(&view->keys, "parent"),
	};
	struct ksym_step cut = { 0 };

	finder.by_function =
		!finder.wants_lines && !ksym_view_has_flag(view, KSYM_COLUMN_BY_ADDRESS);
	ksym_buf_puts(&rows->values.text, "[cut]");
	cut.label = ksym_value_intern(&rows->values, (struct ksym_value){ 0 });
	KSYM_TRY_ALLOC(finder.by_frame && cut.label && (finder.cut = intern_step(&finder, &cut)));
	KSYM_TRY_ALLOC(!finder.has_parent ||
		       !regcomp(&finder.parent, view->parent ?: DEFAULT_PARENT, syntax));
	KSYM_TRY_ALLOC(!view->ignore_callees ||
		       !regcomp(&finder.ignore_callees, view->ignore_callees, syntax));

	ksym_vec_for_each(stack, stacks) {
		ksym_stacks_prefetch(stack, stacks->at + stacks->len);
		KSYM_TRY(add_stack(&finder, *stack));
	}
	return NULL;
}
