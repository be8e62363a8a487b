// SPDX-License-Identifier: MIT
#include "symtab/spans.h"

/* DIEs may share one range list, so a small file could claim any number. */
enum {
	MAX_SPANS = 1 << 24
};

struct ksym_error *ksym_spans_add(struct ksym_spans *spans, uint64_t start, uint64_t end,
				  uint64_t value)
{
	if (spans->len >= MAX_SPANS)
		return ksym_error_new("more than the limit of %d address ranges", MAX_SPANS);
	if (start < end)
		KSYM_TRY_ALLOC(ksym_vec_push(spans, (struct ksym_span){ start, end, value }));
	return NULL;
}

static int by_start(const void *a, const void *b)
{
	return KSYM_COMPARE(((const struct ksym_span *)a)->start,
			    ((const struct ksym_span *)b)->start);
}

/* A binary heap with the highest value on top. It has room for every span. */
static void heap_push(struct ksym_spans *heap, struct ksym_span span)
{
	size_t at = heap->len++;

	for (; at && heap->at[(at - 1) / 2].value < span.value; at = (at - 1) / 2)
		heap->at[at] = heap->at[(at - 1) / 2];
	heap->at[at] = span;
}

static void heap_pop(struct ksym_spans *heap)
{
	struct ksym_span moved = heap->at[--heap->len];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->len; at = child) {
		child += child + 1 < heap->len && heap->at[child + 1].value > heap->at[child].value;
		if (heap->at[child].value <= moved.value)
			break;
		heap->at[at] = heap->at[child];
	}
	heap->at[at] = moved;
}

static bool append(struct ksym_spans *flat, struct ksym_span piece)
{
	struct ksym_span *last = flat->len ? ksym_vec_last(flat) : NULL;

	if (!last || last->end != piece.start || last->value != piece.value)
		return ksym_vec_push(flat, piece);
	last->end = piece.end;
	return true;
}

struct ksym_error *ksym_spans_flatten(struct ksym_spans *spans)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_spans open = { 0 }, flat = { 0 };
	struct ksym_spans given = *spans;
	uint64_t at = 0;

	ksym_vec_sort(&given, by_start);
	KSYM_TRY_ALLOC(ksym_vec_reserve(&open, given.len));
	for (size_t next = 0; next < given.len || open.len;) {
		struct ksym_span piece;

		if (!open.len)
			at = given.at[next].start;
		while (next < given.len && given.at[next].start <= at)
			heap_push(&open, given.at[next++]);

		piece = (struct ksym_span){ at, open.at[0].end, open.at[0].value };
		if (next < given.len)
			piece.end = KSYM_MIN(piece.end, given.at[next].start);
		KSYM_TRY_ALLOC(append(&flat, piece));

		at = piece.end;
		while (open.len && open.at[0].end <= at)
			heap_pop(&open);
	}
	*spans = flat;
	flat = given;
	return NULL;
}

bool ksym_spans_find(const struct ksym_spans *spans, uint64_t address, uint64_t *value)
{
	size_t above = ksym_upper_bound_keyed(spans->at, spans->len, sizeof(*spans->at), address);

	if (!above || address >= spans->at[above - 1].end)
		return false;
	*value = spans->at[above - 1].value;
	return true;
}

bool ksym_spans_scan(const struct ksym_spans *spans, uint64_t address, uint64_t *value)
{
	const struct ksym_span *best = NULL;

	ksym_vec_for_each(span, spans) {
		if (address - span->start < span->end - span->start &&
		    (!best || span->value > best->value))
			best = span;
	}
	if (best)
		*value = best->value;
	return best;
}
