// SPDX-License-Identifier: MIT
#include "table/steps.h"

#include <regex.h>

#include "replay/lines.h"

#define DEFAULT_PARENT "^sys_|^do_page_fault"

enum {
	CACHED_TUPLES = 1024
};

/* What one frame adds to a path. It is made when the frame is first seen. */
struct frame_steps {
	const struct ksym_frame *frame;
	const struct ksym_step *own; /* when the frame is a sample's leaf */
	bool is_parent, ignores_callees;
	uint32_t count;
	const struct ksym_step *chain[]; /* in a call chain, inlined functions first */
};

struct ksym_reducer {
	struct ksym_reduction *shared;
	struct ksym_arena arena;
	struct ksym_values values, labels;
	struct ksym_buf steps; /* holds the current struct ksym_steps */
	/* A cache of stack keys, since most stacks share their thread with an earlier one. */
	struct cached_tuple {
		const struct ksym_stack *stack;
		const struct ksym_tuple *keys;
	} cache[CACHED_TUPLES];
};

struct ksym_reduction {
	struct ksym_rows *rows;
	const struct ksym_view *view;
	const struct ksym_zoom *zoom;
	bool wants_lines, has_parent;
	bool by_function;		/* a function's frames without inlined code are alike */
	bool caches_keys;		/* no key reads a stack's cells or its chain */
	regex_t parent, ignore_callees; /* all zeros if not in use */
	const struct ksym_step *cut;	/* ends a stack that could not be unwound */

	const struct frame_steps *_Atomic *by_frame;
	const struct ksym_steps *_Atomic *by_chain; /* two for each: whole, and cut */
	struct ksym_shards functions, values, labels, tuples, steps, chains;

	unsigned int jobs;
	struct ksym_reducer reducers[];
};

static const struct ksym_step end_of_chain;

/* The one object with these bytes, of which the first `ignored` do not count; or NULL. */
static const void *intern(struct ksym_reducer *reducer, struct ksym_shards *set, const void *wanted,
			  size_t size, size_t ignored)
{
	const char *identity = (const char *)wanted + ignored;
	uint64_t hash = ksym_hash_mix(ksym_hash_bytes(identity, size - ignored, 0), size);
	KSYM_LOCKED_INDEX(index, set, hash);
	char *object;

	ksym_index_for_each(object, index, hash) {
		if (memcmp(object + ignored, identity, size - ignored) == 0)
			return object;
	}
	object = ksym_arena_copy(&reducer->arena, wanted, size);
	return object && ksym_index_add(index, hash, object) ? object : NULL;
}

/* Makes the keys of a site, or those of a stack if `site` is NULL. */
static const struct ksym_tuple *make_tuple(struct ksym_reducer *reducer,
					   const struct ksym_site *site,
					   const struct ksym_stack *stack, const char *parent)
{
	const struct ksym_view *view = reducer->shared->view;
	struct ksym_values *pool = &reducer->values;
	struct {
		const struct ksym_frame *frame;
		const struct ksym_value *values[KSYM_MAX_FIELDS];
	} tuple;

	tuple.frame = site ? site->frame : stack->leaf;
	for (size_t i = 0; i < view->keys.len; i++) {
		const struct ksym_field *key = &view->keys.at[i];

		tuple.values[i] = NULL;
		if (!key->column->of_frame != !site)
			continue;
		tuple.values[i] = site ? ksym_value_intern(pool, key->column->of_frame(&pool->text,
										       view, site))
				       : ksym_value_of_stack(pool, view, key, stack, parent);
		if (!tuple.values[i])
			return NULL;
	}
	return intern(reducer, &reducer->shared->tuples, &tuple,
		      sizeof(struct ksym_tuple) + view->keys.len * sizeof(tuple.values[0]),
		      offsetof(struct ksym_tuple, values));
}

static const struct ksym_step *intern_step(struct ksym_reducer *reducer, struct ksym_step step)
{
	return intern(reducer, &reducer->shared->steps, &step, sizeof(step),
		      offsetof(struct ksym_step, frame_keys));
}

static bool site_is_in_zoom(const struct ksym_zoom *zoom, const struct ksym_site *site)
{
	return (!zoom->dso || ksym_streq(zoom->dso, site->frame->location.image->dso)) &&
	       (!zoom->search || (site->name && strstr(site->label ?: site->name, zoom->search)));
}

static struct ksym_error *find_step(struct ksym_reducer *reducer, const struct ksym_site *site,
				    const struct ksym_step **out)
{
	const struct ksym_view *view = reducer->shared->view;
	struct ksym_step step = { site->frame };

	if (site_is_in_zoom(reducer->shared->zoom, site))
		KSYM_TRY_ALLOC(step.frame_keys = make_tuple(reducer, site, NULL, NULL));
	if (view->graph.style != KSYM_GRAPH_NONE)
		KSYM_TRY_ALLOC(step.label = ksym_value_of_branch(&reducer->labels, view, site));
	KSYM_TRY_ALLOC(*out = intern_step(reducer, step));
	return NULL;
}

static struct ksym_error *add_inline_chain(struct ksym_reducer *reducer,
					   const struct ksym_lines *lines,
					   struct frame_steps *entry)
{
	const struct ksym_rows *rows = reducer->shared->rows;
	bool demangle = ksym_replay_symbol_opts(rows->replay)->demangle;

	for (uint32_t i = 0; i < lines->count; i++) {
		struct ksym_site site = { entry->frame, &lines->at[i], entry->frame->name,
					  entry->frame->label, .inlined = i + 1 < lines->count };

		if (site.inlined) {
			site.name = ksym_line_function(site.line, demangle);
			site.label = ksym_inline_label(&rows->inline_labels, site.line);
		}
		if (site.name || !site.inlined)
			KSYM_TRY(find_step(reducer, &site, &entry->chain[entry->count++]));
	}
	return NULL;
}

static bool matches(const regex_t *pattern, const char *name)
{
	return name && regexec(pattern, name, 0, NULL, 0) == 0;
}

static struct ksym_error *make_frame_steps(struct ksym_reducer *reducer,
					   const struct ksym_frame *frame, struct frame_steps **out)
{
	const struct ksym_reduction *shared = reducer->shared;
	const struct ksym_view *view = shared->view;
	const struct ksym_lines *lines;
	struct ksym_site site = { .frame = frame, .name = frame->name, .label = frame->label };
	struct frame_steps *entry;
	size_t room;

	if (shared->wants_lines)
		KSYM_TRY(ksym_frame_lines(shared->rows->replay, frame, &lines));
	else
		KSYM_TRY(ksym_frame_inlines(shared->rows->replay, frame, ksym_view_inlines(view),
					    &lines));
	site.line = lines->count ? &lines->at[0] : NULL;
	room = view->inline_frames && lines->count ? lines->count : 1;

	entry = ksym_arena_alloc(&reducer->arena, sizeof(*entry) + room * sizeof(entry->chain[0]));
	KSYM_TRY_ALLOC(entry);
	*out = entry;
	entry->frame = frame;
	entry->is_parent = shared->has_parent && matches(&shared->parent, frame->name);
	entry->ignores_callees =
		view->ignore_callees && matches(&shared->ignore_callees, frame->name);
	KSYM_TRY(find_step(reducer, &site, &entry->own));

	if (view->hide_unnamed && !frame->name)
		return NULL;
	if (room > 1)
		return add_inline_chain(reducer, lines, entry);
	entry->chain[entry->count++] = entry->own;
	return NULL;
}

/* The lines are loaded by now, if the view wants them. */
static bool has_inlined_code(const struct ksym_frame *frame)
{
	const struct ksym_lines *lines = frame->lines;

	return lines && lines->count > 1;
}

static bool is_same_function(const struct ksym_frame *a, const struct ksym_frame *b)
{
	return a->answer.symbol == b->answer.symbol && a->answer.size == b->answer.size &&
	       a->label == b->label && a->location.image == b->location.image && a->mode == b->mode;
}

static struct ksym_error *find_function_steps(struct ksym_reducer *reducer,
					      const struct ksym_frame *frame,
					      struct frame_steps **out)
{
	uint64_t hash = ksym_hash_mix((uintptr_t)frame->answer.symbol, (uintptr_t)frame->label);
	KSYM_LOCKED_INDEX(index, &reducer->shared->functions, hash);

	ksym_index_for_each(*out, index, hash) {
		if (is_same_function((*out)->frame, frame))
			return NULL;
	}
	KSYM_TRY(make_frame_steps(reducer, frame, out));
	KSYM_TRY_ALLOC(ksym_index_add(index, hash, *out));
	return NULL;
}

/* Two threads may both make a frame's entry, but they get the same steps. */
static inline struct ksym_error *look_up(struct ksym_reducer *reducer,
					 const struct ksym_frame *frame,
					 const struct frame_steps **out)
{
	const struct frame_steps *_Atomic *known = &reducer->shared->by_frame[frame->id];
	struct frame_steps *made;

	*out = atomic_load_explicit(known, memory_order_acquire);
	if (likely(*out))
		return NULL;
	KSYM_TRY(reducer->shared->by_function && frame->name && !has_inlined_code(frame)
			 ? find_function_steps(reducer, frame, &made)
			 : make_frame_steps(reducer, frame, &made));
	atomic_store_explicit(known, *out = made, memory_order_release);
	return NULL;
}

struct ksym_error *ksym_reduce_leaf(struct ksym_reducer *reducer, const struct ksym_frame *leaf,
				    const struct ksym_step **out)
{
	const struct frame_steps *frame;

	KSYM_TRY(look_up(reducer, leaf, &frame));
	*out = frame->own;
	return NULL;
}

static void reverse(struct ksym_steps *steps)
{
	for (size_t low = 0, high = steps->depth; low + 1 < high; low++, high--) {
		const struct ksym_step *step = steps->at[low];

		steps->at[low] = steps->at[high - 1];
		steps->at[high - 1] = step;
	}
}

/* Gives a frame's note to the last of its steps, which is the one that is not inlined. */
static struct ksym_error *add_note(struct ksym_reducer *reducer, uint64_t note)
{
	struct ksym_buf *buf = &reducer->steps;
	const struct ksym_step *last;
	struct ksym_step noted;

	KSYM_TRY_ALLOC(!buf->failed);
	buf->len -= sizeof(last);
	memcpy(&last, buf->data + buf->len, sizeof(last));
	noted = *last;
	noted.note = note;
	KSYM_TRY_ALLOC(last = intern_step(reducer, noted));
	ksym_buf_put(buf, &last, sizeof(last));
	return NULL;
}

static struct ksym_error *make_steps(struct ksym_reducer *reducer, const struct ksym_stack *stack,
				     const struct ksym_steps **out)
{
	const struct ksym_view *view = reducer->shared->view;
	struct ksym_buf *buf = &reducer->steps;
	const uint64_t *notes = view->graph.put_note ? stack->cells[0].object : NULL;
	struct ksym_steps head = { 0 }, *steps;

	buf->len = 0;
	ksym_buf_put(buf, &head, sizeof(head));
	for (uint32_t i = 0; i < stack->depth; i++)
		__builtin_prefetch(&stack->frames[i]->id);
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct frame_steps *frame;

		KSYM_TRY(look_up(reducer, stack->frames[i], &frame));
		if (frame->ignores_callees) {
			head.leaf = frame->own;
			buf->len = sizeof(head);
		}
		/* As in perf, the parent is the first match in the call graph's order. */
		if (frame->is_parent && (!head.parent || view->graph.callers_first))
			head.parent = ksym_frame_shown_name(frame->frame);
		for (uint32_t level = 0; level < frame->count; level++)
			ksym_buf_put(buf, &frame->chain[level], sizeof(head.at[0]));
		if (notes && notes[i] && frame->count)
			KSYM_TRY(add_note(reducer, notes[i]));
	}
	if (stack->cut)
		ksym_buf_put(buf, &reducer->shared->cut, sizeof(head.at[0]));
	if (!view->children && view->graph.style == KSYM_GRAPH_NONE)
		buf->len = sizeof(head);
	head.depth = (buf->len - sizeof(head)) / sizeof(head.at[0]);
	ksym_buf_put(buf, &(const struct ksym_step *){ &end_of_chain }, sizeof(head.at[0]));
	KSYM_TRY_ALLOC(!buf->failed);

	steps = memcpy(buf->data, &head, sizeof(head));
	if (view->graph.callers_first)
		reverse(steps);
	KSYM_TRY_ALLOC(*out = intern(reducer, &reducer->shared->chains, steps, buf->len, 0));
	return NULL;
}

struct ksym_error *ksym_reduce_chain(struct ksym_reducer *reducer, const struct ksym_stack *stack,
				     const struct ksym_steps **out)
{
	const struct ksym_steps *_Atomic *known =
		&reducer->shared->by_chain[2 * (size_t)ksym_stack_chain(stack)->id + stack->cut];

	*out = atomic_load_explicit(known, memory_order_acquire);
	/* Stacks with one chain may differ in their notes. */
	if (*out && !reducer->shared->view->graph.put_note)
		return NULL;
	KSYM_TRY(make_steps(reducer, stack, out));
	atomic_store_explicit(known, *out, memory_order_release);
	return NULL;
}

const struct ksym_tuple *ksym_reduce_stack_keys(struct ksym_reducer *reducer,
						const struct ksym_stack *stack, const char *parent)
{
	uint64_t hash = ksym_hash_mix((uintptr_t)stack->comm,
				      (uint64_t)(uint32_t)stack->tid << 32 | (uint32_t)stack->cpu);
	struct cached_tuple *cached = &reducer->cache[hash % CACHED_TUPLES];
	const struct ksym_stack *like = cached->stack;

	if (!like || !reducer->shared->caches_keys || like->comm != stack->comm ||
	    like->pid != stack->pid || like->tid != stack->tid || like->cpu != stack->cpu ||
	    like->wait_state != stack->wait_state)
		*cached = (struct cached_tuple){ stack, make_tuple(reducer, NULL, stack, parent) };
	return cached->keys;
}

struct ksym_reducer *ksym_reducer_of(struct ksym_reduction *reduction, unsigned int worker)
{
	return &reduction->reducers[worker];
}

static void for_each_set(struct ksym_reduction *shared, void (*apply)(struct ksym_shards *set))
{
	apply(&shared->functions);
	apply(&shared->values);
	apply(&shared->labels);
	apply(&shared->tuples);
	apply(&shared->steps);
	apply(&shared->chains);
}

struct ksym_error *ksym_reduction_new(struct ksym_rows *rows, const struct ksym_profile *profile,
				      const struct ksym_zoom *zoom, unsigned int jobs,
				      struct ksym_reduction **out)
{
	const struct ksym_view *view = rows->view;
	const int syntax = REG_EXTENDED | REG_NOSUB;
	KSYM_AUTO(ksym_reduction_freep)
	struct ksym_reduction *shared =
		calloc(1, sizeof(*shared) + jobs * sizeof(shared->reducers[0]));
	struct ksym_step cut = { 0 };

	KSYM_TRY_ALLOC(shared);
	shared->rows = rows;
	shared->view = view;
	shared->zoom = zoom;
	shared->jobs = jobs;
	shared->wants_lines = ksym_view_needs_lines(view);
	shared->has_parent = view->hide_orphans || ksym_fields_find(&view->keys, "parent");
	shared->by_function =
		!shared->wants_lines && !ksym_view_has_flag(view, KSYM_COLUMN_BY_ADDRESS);
	shared->caches_keys =
		!view->key_cells && !ksym_view_has_flag(view, KSYM_COLUMN_NEEDS_CHAINS);
	for_each_set(shared, ksym_shards_init);
	for (struct ksym_reducer *each = shared->reducers; each < shared->reducers + jobs; each++) {
		each->shared = shared;
		each->values = (struct ksym_values){ &shared->values, &each->arena };
		each->labels = (struct ksym_values){ &shared->labels, &each->arena };
	}

	shared->by_frame = calloc(profile->frame_count + 1, sizeof(shared->by_frame[0]));
	shared->by_chain = calloc(2 * profile->chain_count + 1, sizeof(shared->by_chain[0]));
	ksym_buf_puts(&shared->reducers->labels.text, "[cut]");
	cut.label = ksym_value_intern(&shared->reducers->labels, (struct ksym_value){ 0 });
	KSYM_TRY_ALLOC(shared->by_frame && shared->by_chain && cut.label);
	KSYM_TRY_ALLOC(shared->cut = intern_step(shared->reducers, cut));
	KSYM_TRY_ALLOC(!shared->has_parent ||
		       !regcomp(&shared->parent, view->parent ?: DEFAULT_PARENT, syntax));
	KSYM_TRY_ALLOC(!view->ignore_callees ||
		       !regcomp(&shared->ignore_callees, view->ignore_callees, syntax));
	*out = KSYM_TAKE(shared);
	return NULL;
}

struct ksym_error *ksym_reduction_finish(struct ksym_reduction *shared)
{
	KSYM_TRY(ksym_values_rank(&shared->values, shared->jobs));
	for (unsigned int i = 0; i < shared->jobs; i++)
		ksym_arena_take(&shared->rows->arena, &shared->reducers[i].arena);
	return NULL;
}

void ksym_reduction_free(struct ksym_reduction *shared)
{
	if (!shared)
		return;
	for (unsigned int i = 0; i < shared->jobs; i++) {
		ksym_arena_free(&shared->reducers[i].arena);
		ksym_buf_free(&shared->reducers[i].values.text);
		ksym_buf_free(&shared->reducers[i].labels.text);
		ksym_buf_free(&shared->reducers[i].steps);
	}
	for_each_set(shared, ksym_shards_free);
	regfree(&shared->parent);
	regfree(&shared->ignore_callees);
	free(shared->by_frame);
	free(shared->by_chain);
	free(shared);
}
