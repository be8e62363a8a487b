// SPDX-License-Identifier: MIT
#include "symbols/jit_map.h"

#include "base/text.h"
#include "base/vec.h"

struct jit_line {
	uint64_t start, end;
	struct ksym_text_line name; /* the later the line, the higher this lies in memory */
};

KSYM_DEFINE_VEC(jit_lines, struct jit_line);

static bool parse_line(struct ksym_text_line line, struct jit_line *out)
{
	struct ksym_text_line start, size;
	uint64_t length;

	if (line.unfinished || !ksym_text_take_word(&line, &start) ||
	    !ksym_text_take_word(&line, &size) || !ksym_text_length(&line) ||
	    !ksym_text_hex(&start, &out->start) || !ksym_text_hex(&size, &length))
		return false;
	out->end = ksym_add_saturated(out->start, length);
	out->name = line;
	return out->end > out->start;
}

static int compare_starts(const void *a, const void *b)
{
	return KSYM_COMPARE(((const struct jit_line *)a)->start,
			    ((const struct jit_line *)b)->start);
}

static bool is_later(const struct jit_line *a, const struct jit_line *b)
{
	return a->name.start > b->name.start;
}

/* A heap with the latest line on top. */
static bool heap_push(struct jit_lines *heap, struct jit_line line)
{
	size_t hole = heap->len;

	if (!ksym_vec_push(heap, line))
		return false;
	for (; hole && is_later(&line, &heap->at[(hole - 1) / 2]); hole = (hole - 1) / 2)
		heap->at[hole] = heap->at[(hole - 1) / 2];
	heap->at[hole] = line;
	return true;
}

static void heap_pop(struct jit_lines *heap)
{
	struct jit_line line = heap->at[--heap->len];
	size_t hole = 0;

	for (size_t child; (child = 2 * hole + 1) < heap->len; hole = child) {
		child += child + 1 < heap->len && is_later(&heap->at[child + 1], &heap->at[child]);
		if (!is_later(&heap->at[child], &line))
			break;
		heap->at[hole] = heap->at[child];
	}
	heap->at[hole] = line;
}

/* Walks up the sorted lines, and adds each stretch under the latest line that covers it. */
static struct ksym_error *add_visible(const struct jit_lines *lines,
				      struct ksym_table_builder *builder)
{
	KSYM_AUTO(ksym_vec_free) struct jit_lines open = { 0 };
	uint64_t at = 0;

	for (size_t next = 0; next < lines->len || open.len;) {
		struct jit_line top;
		uint64_t end;

		if (!open.len)
			at = lines->at[next].start;
		while (next < lines->len && lines->at[next].start <= at)
			KSYM_TRY_ALLOC(heap_push(&open, lines->at[next++]));

		top = open.at[0];
		while (next < lines->len && lines->at[next].start < top.end &&
		       is_later(&top, &lines->at[next]))
			KSYM_TRY_ALLOC(heap_push(&open, lines->at[next++]));
		end = next < lines->len ? KSYM_MIN(top.end, lines->at[next].start) : top.end;
		KSYM_TRY(ksym_table_add(builder, top.name.start, ksym_text_length(&top.name), at,
					end - at, KSYM_SYMBOL_FUNCTION | KSYM_SYMBOL_SIZED));

		at = end;
		while (open.len && open.at[0].end <= at)
			heap_pop(&open);
	}
	return NULL;
}

struct ksym_error *ksym_jit_map_parse(const void *bytes, size_t size, struct ksym_table **out)
{
	KSYM_AUTO(ksym_table_builder_freep) struct ksym_table_builder *builder = NULL;
	KSYM_AUTO(ksym_vec_free) struct jit_lines lines = { 0 };
	KSYM_AUTO(ksym_text_free) struct ksym_text text = { 0 };
	struct ksym_text_line line;
	struct jit_line parsed;

	KSYM_TRY(ksym_text_open(&text, bytes, size));
	while (ksym_text_next_line(&text, &line)) {
		if (lines.len == KSYM_MAX_SYMBOLS)
			return ksym_error_coded(EFBIG, "more than the limit of %d lines",
						KSYM_MAX_SYMBOLS);
		if (parse_line(line, &parsed))
			KSYM_TRY_ALLOC(ksym_vec_push(&lines, parsed));
	}
	ksym_vec_sort(&lines, compare_starts);

	builder = ksym_table_builder_new(lines.len);
	KSYM_TRY_ALLOC(builder);
	KSYM_TRY(add_visible(&lines, builder));
	return ksym_table_build(builder, out);
}
