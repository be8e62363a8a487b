// SPDX-License-Identifier: MIT
#include "analysis/function_set.h"

#include "base/escape.h"
#include "replay/lines.h"

const struct ksym_code_style ksym_code_styles[KSYM_CODE_KINDS] = {
	[KSYM_CODE_NONE] = { "thread", "Thread", 0xb9c0cc, "grey" },
	[KSYM_CODE_USER] = { "user", "User", 0x6db3f2, "blue" },
	[KSYM_CODE_KERNEL] = { "kernel", "Kernel", 0xf78f4d, "orange" },
	[KSYM_CODE_MODULE] = { "module", "Module", 0xf5cf4a, "yellow" },
	[KSYM_CODE_BPF] = { "bpf", "BPF", 0x55cba1, "green" },
	[KSYM_CODE_GUEST] = { "guest", "Guest", 0xc495ee, "purple" },
	[KSYM_CODE_SLEEPING] = { "sleeping", "Sleeping", 0x8fdcec, "lightblue" },
	[KSYM_CODE_UNINTERRUPTIBLE] = { "uninterruptible", "Uninterruptible", 0xf29ac2, "magenta" },
	[KSYM_CODE_RUNNABLE] = { "runnable", "Runnable", 0xbfdf6e, "brown" },
	[KSYM_CODE_BLOCKED] = { "blocked", "Blocked", 0x8fdcec, "lightblue" },
};

enum ksym_code_kind ksym_code_kind_of(const struct ksym_frame *frame)
{
	if (frame->mode == KSYM_MODE_GUEST_KERNEL || frame->mode == KSYM_MODE_GUEST_USER)
		return KSYM_CODE_GUEST;
	if (frame->location.image->kind == KSYM_IMAGE_MODULE)
		return KSYM_CODE_MODULE;
	if (frame->location.image->kind == KSYM_IMAGE_BPF)
		return KSYM_CODE_BPF;
	return frame->mode == KSYM_MODE_USER ? KSYM_CODE_USER : KSYM_CODE_KERNEL;
}

void ksym_function_set_free(struct ksym_function_set *functions)
{
	ksym_inline_labels_free(&functions->inline_labels);
	ksym_vec_free(&functions->list);
	ksym_vec_free(&functions->by_frame);
	ksym_map_free(&functions->by_symbol);
	ksym_index_free(&functions->index);
	ksym_buf_free(&functions->scratch);
	ksym_arena_free(&functions->arena);
}

void ksym_function_set_use(struct ksym_function_set *functions, struct ksym_replay *replay)
{
	functions->replay = replay;
	functions->by_frame.len = 0;
	ksym_map_free(&functions->by_symbol);
}

static int compare(const struct ksym_function *a, const struct ksym_function *b)
{
	int order = strcmp(a->name, b->name) ?: strcmp(a->object, b->object);

	order = order ?: KSYM_COMPARE(a->kind, b->kind);
	order = order ?: KSYM_COMPARE(a->reason, b->reason);
	return order ?: KSYM_COMPARE(a->inlined, b->inlined);
}

/* Escapes the name and object into `text`. An empty name becomes "[empty]". */
static bool escape_names(struct ksym_function *function, struct ksym_buf *text)
{
	bool adds_brackets = function->reason && function->name[0] != '[';
	size_t object_at;

	text->len = 0;
	ksym_buf_puts(text, adds_brackets ? "[" : "");
	ksym_buf_put_printable(text, *function->name ? function->name : "[empty]");
	ksym_buf_puts(text, adds_brackets ? "]" : "");
	ksym_buf_putc(text, '\0');
	object_at = text->len;
	ksym_buf_put_printable(text, function->object);
	ksym_buf_putc(text, '\0');
	if (text->failed)
		return false;

	function->name = text->data;
	function->object = text->data + object_at;
	return true;
}

/* Generated code has a file for each compilation, and the dynamic linker copies of libc's code. */
static bool has_own_object(const struct ksym_function *function)
{
	return function->frame && !function->reason &&
	       function->frame->location.image->kind != KSYM_IMAGE_JIT &&
	       !ksym_starts_with(function->object, "jitted-") &&
	       !ksym_starts_with(function->object, "ld-");
}

static struct ksym_error *intern(struct ksym_function_set *functions, struct ksym_function wanted,
				 uint32_t *id)
{
	struct ksym_function *function;
	uint64_t hash;

	KSYM_TRY_ALLOC(escape_names(&wanted, &functions->scratch));
	if (functions->names_only)
		wanted = (struct ksym_function){ wanted.name,
						 has_own_object(&wanted) ? wanted.object : "" };
	hash = ksym_hash_mix(ksym_hash_string(wanted.name), ksym_hash_string(wanted.object));
	ksym_index_for_each(function, &functions->index, hash) {
		if (compare(function, &wanted) == 0) {
			*id = function->id;
			return NULL;
		}
	}

	*id = wanted.id = (uint32_t)functions->list.len;
	KSYM_TRY_ALLOC(wanted.name = ksym_arena_strdup(&functions->arena, wanted.name));
	KSYM_TRY_ALLOC(wanted.object = ksym_arena_strdup(&functions->arena, wanted.object));
	function = ksym_arena_copy(&functions->arena, &wanted, sizeof(wanted));
	KSYM_TRY_ALLOC(function && ksym_index_add(&functions->index, hash, function) &&
		       ksym_vec_push(&functions->list, function));
	return NULL;
}

struct ksym_error *ksym_function_set_of_mark(struct ksym_function_set *functions, const char *text,
					     uint32_t *id)
{
	return intern(functions, (struct ksym_function){ text, "" }, id);
}

struct ksym_error *ksym_function_set_of_wait(struct ksym_function_set *functions,
					     enum ksym_wait_state state, uint32_t *id)
{
	enum ksym_code_kind kind = KSYM_CODE_SLEEPING + (state - KSYM_WAIT_SLEEPING);
	char name[sizeof("[uninterruptible]")];

	snprintf(name, sizeof(name), "[%s]", ksym_code_styles[kind].word);
	return intern(functions, (struct ksym_function){ name, "", kind }, id);
}

static struct ksym_error *make_chain(struct ksym_function_set *functions,
				     const struct ksym_frame *frame, const struct ksym_lines *lines,
				     const struct ksym_function_chain **out)
{
	bool demangle = ksym_replay_symbol_opts(functions->replay)->demangle;
	const struct ksym_image *image = frame->location.image;
	const char *object =
		functions->renames ? ksym_renames_object(functions->renames, image) : image->dso;
	struct ksym_function own = { ksym_frame_shown_name(frame) ?: object,
				     object,
				     ksym_code_kind_of(frame),
				     frame->answer.reason,
				     .frame = frame,
				     .replay = functions->replay };
	struct ksym_function_chain *chain;

	chain = ksym_arena_alloc(&functions->arena,
				 sizeof(*chain) + (lines->count + 1) * sizeof(chain->ids[0]));
	KSYM_TRY_ALLOC(chain);

	for (uint32_t level = 0; level + 1 < lines->count; level++) {
		struct ksym_function inlined = own;

		inlined.line = &lines->at[level];
		inlined.name = ksym_inline_label(&functions->inline_labels, inlined.line) ?: ksym_line_function(inlined.line, demangle) ?: "[unknown]";
		inlined.inlined = true;
		KSYM_TRY(intern(functions, inlined, &chain->ids[chain->count++]));
	}
	*out = chain;
	return intern(functions, own, &chain->ids[chain->count++]);
}

struct ksym_error *ksym_function_set_add_frame(struct ksym_function_set *functions,
					       const struct ksym_frame *frame,
					       const struct ksym_function_chain **out)
{
	const struct ksym_lines *lines;
	const struct ksym_frame *seen;
	uintptr_t symbol;

	KSYM_TRY(ksym_frame_inlines(functions->replay, frame,
				    frame->name ? functions->inlines : KSYM_INLINES_NONE, &lines));
	symbol = lines->count > 1 ? 0 : (uintptr_t)frame->answer.symbol;
	seen = symbol ? ksym_map_get(&functions->by_symbol, symbol) : NULL;
	while (functions->by_frame.len <= frame->id)
		KSYM_TRY_ALLOC(ksym_vec_push(&functions->by_frame, NULL));

	if (seen && seen->location.image == frame->location.image && seen->mode == frame->mode &&
	    ksym_frame_function_start(seen) == ksym_frame_function_start(frame)) {
		*out = functions->by_frame.at[seen->id];
	} else {
		KSYM_TRY(make_chain(functions, frame, lines, out));
		KSYM_TRY_ALLOC(!symbol ||
			       ksym_map_put(&functions->by_symbol, symbol, (void *)frame));
	}
	functions->by_frame.at[frame->id] = *out;
	return NULL;
}

struct ksym_error *ksym_function_set_label(struct ksym_function_set *functions,
					   struct ksym_replay *const *replays, size_t count)
{
	/* A single profile has its labels already. */
	if (count > 1)
		KSYM_TRY(ksym_replay_label_frames(replays, count));
	if (functions->inlines)
		KSYM_TRY(ksym_replay_label_inlines(replays, count, functions->inlines,
						   &functions->inline_labels));
	return NULL;
}

static int compare_entries(const void *left, const void *right)
{
	return compare(*(struct ksym_function *const *)left, *(struct ksym_function *const *)right);
}

struct ksym_error *ksym_function_set_sort(struct ksym_function_set *functions, uint32_t **new_ids)
{
	KSYM_TRY_ALLOC(*new_ids = calloc(functions->list.len + 1, sizeof(**new_ids)));
	ksym_vec_sort(&functions->list, compare_entries);
	for (uint32_t id = 0; id < functions->list.len; id++) {
		(*new_ids)[functions->list.at[id]->id] = id;
		functions->list.at[id]->id = id;
	}
	ksym_function_set_use(functions, functions->replay); /* the chains hold the old ids */
	return NULL;
}
