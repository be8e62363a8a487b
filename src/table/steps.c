// SPDX-License-Identifier: MIT
#include "table/steps.h"

#include "replay/lines.h"

#define DEFAULT_PARENT "^sys_|^do_page_fault"

static struct ksym_error *compile(struct ksym_pattern *pattern, const char *text)
{
	char why[128];
	int code;

	if (!text)
		return NULL;
	code = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB);
	pattern->compiled = code == 0;
	if (pattern->compiled)
		return NULL;
	regerror(code, &pattern->regex, why, sizeof(why));
	return ksym_error_new("bad regular expression '%s': %s", text, why);
}

static bool matches(const struct ksym_pattern *pattern, const char *name)
{
	return pattern->compiled && name && regexec(&pattern->regex, name, 0, NULL, 0) == 0;
}

const struct ksym_tuple *ksym_steps_tuple(struct ksym_steps *steps,
					  const struct ksym_value *const *values)
{
	struct ksym_tuple *tuple;
	size_t size = steps->rows->view->keys.len * sizeof(tuple->values[0]);
	uint64_t hash = ksym_hash_bytes(values, size, 0);

	ksym_index_for_each(tuple, &steps->tuples, hash) {
		if (memcmp(tuple->values, values, size) == 0)
			return tuple;
	}

	tuple = ksym_arena_alloc(&steps->rows->arena, sizeof(*tuple) + size);
	if (!tuple)
		return NULL;
	tuple->id = (uint32_t)steps->tuples.count;
	memcpy(tuple->values, values, size);
	return ksym_index_add(&steps->tuples, hash, tuple) ? tuple : NULL;
}

static const struct ksym_step *intern_step(struct ksym_steps *steps, const struct ksym_step *wanted)
{
	uint64_t hash = ksym_hash_mix((uintptr_t)wanted->frame_keys, (uintptr_t)wanted->label);
	struct ksym_step *step;

	ksym_index_for_each(step, &steps->steps, hash) {
		if (step->frame_keys == wanted->frame_keys && step->label == wanted->label)
			return step;
	}
	step = ksym_arena_copy(&steps->rows->arena, wanted, sizeof(*wanted));
	return step && ksym_index_add(&steps->steps, hash, step) ? step : NULL;
}

static const struct ksym_tuple *find_frame_keys(struct ksym_steps *steps,
						const struct ksym_site *site)
{
	const struct ksym_value *values[KSYM_MAX_FIELDS] = { 0 };
	const struct ksym_view *view = steps->rows->view;
	struct ksym_values *pool = &steps->rows->values;

	for (size_t i = 0; i < view->keys.len; i++) {
		const struct ksym_column *column = view->keys.at[i].column;

		if (!column->of_frame)
			continue;
		values[i] = ksym_value_intern(pool, column->of_frame(&pool->text, view, site));
		if (!values[i])
			return NULL;
	}
	return ksym_steps_tuple(steps, values);
}

static bool is_in_zoom(const struct ksym_zoom *zoom, const struct ksym_site *site)
{
	return (!zoom->dso || ksym_streq(zoom->dso, site->frame->location.image->dso)) &&
	       (!zoom->search || (site->name && strstr(site->name, zoom->search)));
}

static struct ksym_error *find_step(struct ksym_steps *steps, const struct ksym_site *site,
				    const struct ksym_step **out)
{
	struct ksym_rows *rows = steps->rows;
	struct ksym_step step = { .frame = site->frame };

	if (is_in_zoom(steps->zoom, site))
		KSYM_TRY_ALLOC(step.frame_keys = find_frame_keys(steps, site));
	if (rows->view->graph.style != KSYM_GRAPH_NONE)
		KSYM_TRY_ALLOC(step.label = ksym_value_of_branch(&rows->values, rows->view, site));
	KSYM_TRY_ALLOC(*out = intern_step(steps, &step));
	return NULL;
}

static struct ksym_error *add_inline_chain(struct ksym_steps *steps, const struct ksym_lines *lines,
					   struct ksym_frame_steps *entry)
{
	bool demangle = ksym_replay_symbol_opts(steps->rows->replay)->demangle;

	for (uint32_t i = 0; i < lines->count; i++) {
		struct ksym_site site = { entry->frame, &lines->at[i], entry->frame->name,
					  .inlined = i + 1 < lines->count };

		if (site.inlined)
			site.name = ksym_line_function(site.line, demangle);
		if (site.name || !site.inlined)
			KSYM_TRY(find_step(steps, &site, &entry->chain[entry->count++]));
	}
	return NULL;
}

static struct ksym_error *make_frame_steps(struct ksym_steps *steps, const struct ksym_frame *frame,
					   struct ksym_frame_steps **out)
{
	const struct ksym_view *view = steps->rows->view;
	const struct ksym_lines *lines = &(struct ksym_lines){ 0 };
	struct ksym_site site = { .frame = frame, .name = frame->name };
	struct ksym_frame_steps *entry;
	size_t room;

	if (steps->wants_lines)
		KSYM_TRY(ksym_frame_lines(steps->rows->replay, frame, &lines));
	site.line = lines->count ? &lines->at[0] : NULL;
	room = view->inline_frames && lines->count ? lines->count : 1;

	entry = ksym_arena_alloc(&steps->rows->arena,
				 sizeof(*entry) + room * sizeof(entry->chain[0]));
	KSYM_TRY_ALLOC(entry);
	*out = entry;
	entry->frame = frame;
	entry->is_parent = matches(&steps->parent, frame->name);
	entry->ignores_callees = matches(&steps->ignore_callees, frame->name);
	KSYM_TRY(find_step(steps, &site, &entry->own));

	if (view->hide_unnamed && !frame->name)
		return NULL;
	if (room > 1)
		return add_inline_chain(steps, lines, entry);
	entry->chain[entry->count++] = entry->own;
	return NULL;
}

static bool is_same_function(const struct ksym_frame *a, const struct ksym_frame *b)
{
	return a->answer.symbol == b->answer.symbol && a->answer.size == b->answer.size &&
	       a->label == b->label && a->location.image == b->location.image && a->mode == b->mode;
}

struct ksym_error *ksym_steps_add(struct ksym_steps *steps, const struct ksym_frame *frame)
{
	uint64_t hash = ksym_hash_mix((uintptr_t)frame->answer.symbol, (uintptr_t)frame->label);
	bool shared = steps->by_function && frame->name;
	struct ksym_frame_steps *entry = NULL;

	if (shared) {
		ksym_index_for_each(entry, &steps->functions, hash) {
			if (is_same_function(entry->frame, frame))
				break;
		}
	}
	if (!entry) {
		KSYM_TRY(make_frame_steps(steps, frame, &entry));
		KSYM_TRY_ALLOC(!shared || ksym_index_add(&steps->functions, hash, entry));
	}
	steps->by_frame[frame->id] = entry;
	return NULL;
}

struct ksym_error *ksym_steps_init(struct ksym_steps *steps, struct ksym_rows *rows,
				   const struct ksym_zoom *zoom, size_t frame_count)
{
	const struct ksym_view *view = rows->view;
	struct ksym_step cut = { 0 };

	ksym_buf_puts(&rows->values.text, "[cut]");
	cut.label = ksym_value_intern(&rows->values, (struct ksym_value){ 0 });
	*steps = (struct ksym_steps){
		.rows = rows,
		.zoom = zoom,
		.by_frame = calloc(frame_count + 1, sizeof(steps->by_frame[0])),
		.wants_lines = ksym_view_needs_lines(view),
	};
	steps->by_function =
		!steps->wants_lines && !ksym_view_has_flag(view, KSYM_COLUMN_BY_ADDRESS);
	steps->cut = intern_step(steps, &cut);
	KSYM_TRY_ALLOC(steps->by_frame && cut.label && steps->cut);

	if (view->hide_orphans || ksym_fields_find(&view->keys, "parent"))
		KSYM_TRY(compile(&steps->parent, view->parent ? view->parent : DEFAULT_PARENT));
	return compile(&steps->ignore_callees, view->ignore_callees);
}

void ksym_steps_free(struct ksym_steps *steps)
{
	if (steps->parent.compiled)
		regfree(&steps->parent.regex);
	if (steps->ignore_callees.compiled)
		regfree(&steps->ignore_callees.regex);
	ksym_index_free(&steps->functions);
	ksym_index_free(&steps->steps);
	ksym_index_free(&steps->tuples);
	free(steps->by_frame);
}
