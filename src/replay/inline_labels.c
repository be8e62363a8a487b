// SPDX-License-Identifier: MIT
/* Labels for different inlined functions that share a name, such as C++ overloads. */
#include "replay/labels.h"
#include "replay/lines.h"
#include "symtab/demangle.h"

struct inlined {
	const struct ksym_line *line;
	const char *signature;
};

KSYM_DEFINE_VEC(inlined_list, struct inlined);

static int by_name_and_signature(const void *left, const void *right)
{
	const struct inlined *a = left, *b = right;

	return strcmp(a->line->function, b->line->function) ?: strcmp(a->signature, b->signature);
}

/* Lists each mangled name once, and gives it its signature in `out`. */
static struct ksym_error *add_lines(const struct ksym_lines *lines, struct inlined_list *list,
				    struct ksym_inline_labels *out)
{
	for (uint32_t level = 0; lines && level + 1 < lines->count; level++) {
		const struct ksym_line *line = &lines->at[level];
		KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
		char *signature;

		if (!line->function || !line->mangled || ksym_inline_label(out, line) ||
		    !ksym_demangle_signature(line->mangled, &text)) {
			KSYM_TRY_ALLOC(!text.failed);
			continue;
		}
		signature = ksym_arena_strdup(&out->arena, ksym_buf_string(&text));
		KSYM_TRY_ALLOC(signature && !text.failed &&
			       ksym_map_put(&out->by_symbol, (uintptr_t)line->mangled, signature) &&
			       ksym_vec_push(list, (struct inlined){ line, signature }));
	}
	return NULL;
}

struct ksym_error *ksym_replay_label_inlines(struct ksym_replay *const *replays, size_t count,
					     enum ksym_inlines inlines,
					     struct ksym_inline_labels *out)
{
	KSYM_AUTO(ksym_vec_free) struct inlined_list list = { 0 };

	for (size_t i = 0, frames; i < count; i++) {
		KSYM_TRY(ksym_replay_load_inlines(replays[i], inlines));
		KSYM_TRY(ksym_replay_name_frames(replays[i], &frames));
		for (uint32_t id = 0; id < frames && ksym_replay_symbol_opts(replays[i])->demangle;
		     id++)
			KSYM_TRY(add_lines(ksym_replay_frame(replays[i], id)->lines, &list, out));
	}

	/* A name with one signature needs no label. */
	ksym_vec_sort(&list, by_name_and_signature);
	for (size_t first = 0, end; first < list.len; first = end) {
		for (end = first + 1; end < list.len && ksym_streq(list.at[end].line->function,
								   list.at[first].line->function);)
			end++;
		if (!ksym_streq(list.at[first].signature, list.at[end - 1].signature))
			continue;
		for (size_t i = first; i < end; i++)
			ksym_map_remove(&out->by_symbol, (uintptr_t)list.at[i].line->mangled);
	}
	return NULL;
}

void ksym_inline_labels_free(struct ksym_inline_labels *labels)
{
	ksym_map_free(&labels->by_symbol);
	ksym_arena_free(&labels->arena);
}
