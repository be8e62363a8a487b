// SPDX-License-Identifier: MIT
#include "symtab/jit_map.h"

#include "base/hash.h"
#include "base/text.h"
#include "symtab/spans.h"

struct line {
	struct ksym_text_line name;
	uint64_t start, end;
};

KSYM_DEFINE_VEC(lines, struct line);

/* Leaves the name in `line`. */
static bool take_range(struct ksym_text_line *line, struct ksym_span *out)
{
	struct ksym_text_line start, size;
	uint64_t length;

	if (line->unfinished || !ksym_text_take_word(line, &start) ||
	    !ksym_text_take_word(line, &size) || !ksym_text_length(line) ||
	    !ksym_text_hex(&start, &out->start) || !ksym_text_hex(&size, &length))
		return false;
	out->end = ksym_add_saturated(out->start, length);
	return out->end > out->start;
}

/* A span's value is the index of its line, so a later line covers an earlier one. */
static struct ksym_error *read_lines(struct ksym_text *text, struct ksym_spans *spans,
				     struct lines *lines)
{
	struct ksym_text_line line;

	while (ksym_text_next_line(text, &line)) {
		struct ksym_span span = { .value = lines->len };

		if (!take_range(&line, &span))
			continue;
		if (lines->len == KSYM_MAX_SYMBOLS)
			return ksym_error_coded(EFBIG, "more than the limit of %d symbols",
						KSYM_MAX_SYMBOLS);
		KSYM_TRY_ALLOC(ksym_vec_push(spans, span) &&
			       ksym_vec_push(lines, (struct line){ line, span.start, span.end }));
	}
	return NULL;
}

/* An address has several names if the highest and the lowest hash of its lines' names differ. */
static struct ksym_error *find_reused(const struct ksym_spans *spans, const struct lines *lines,
				      struct ksym_spans *reused)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_spans highest = { 0 }, lowest = { 0 };

	ksym_vec_for_each(line, spans) {
		const struct ksym_text_line *name = &lines->at[line->value].name;
		uint64_t hash = ksym_hash_bytes(name->start, ksym_text_length(name), 0);

		KSYM_TRY_ALLOC(ksym_vec_push(&highest,
					     (struct ksym_span){ line->start, line->end, hash }) &&
			       ksym_vec_push(&lowest,
					     (struct ksym_span){ line->start, line->end, ~hash }));
	}
	KSYM_TRY(ksym_spans_flatten(&highest));
	KSYM_TRY(ksym_spans_flatten(&lowest));
	for (size_t i = 0, j = 0; i < highest.len && j < lowest.len;) {
		struct ksym_span high = highest.at[i], low = lowest.at[j];

		if (high.value != ~low.value)
			KSYM_TRY(ksym_spans_add(reused, KSYM_MAX(high.start, low.start),
						KSYM_MIN(high.end, low.end), 0));
		i += high.end <= low.end;
		j += low.end <= high.end;
	}
	return NULL;
}

struct ksym_error *ksym_jit_map_parse(const void *bytes, size_t size, struct ksym_spans *reused,
				      struct ksym_jit_remnants *remnants, struct ksym_symtab **out)
{
	KSYM_AUTO(ksym_symtab_builder_freep) struct ksym_symtab_builder *builder = NULL;
	KSYM_AUTO(ksym_vec_free) struct ksym_spans spans = { 0 };
	KSYM_AUTO(ksym_vec_free) struct lines lines = { 0 };
	struct ksym_text text = ksym_text_over(bytes, size);

	KSYM_TRY(read_lines(&text, &spans, &lines));
	if (reused)
		KSYM_TRY(find_reused(&spans, &lines, reused));
	KSYM_TRY(ksym_spans_flatten(&spans));

	KSYM_TRY_ALLOC(builder = ksym_symtab_builder_new(spans.len));
	ksym_vec_for_each(span, &spans) {
		const struct line *line = &lines.at[span->value];
		const struct ksym_text_line *name = &line->name;
		const struct ksym_jit_remnant remnant = { span->start, line->start,
							  line->end - line->start };

		if (remnants && span->end - span->start != remnant.line_size)
			KSYM_TRY_ALLOC(ksym_vec_push(remnants, remnant));
		KSYM_TRY(ksym_symtab_add(builder, name->start, ksym_text_length(name), span->start,
					 span->end - span->start,
					 KSYM_SYMBOL_FUNCTION | KSYM_SYMBOL_SIZED));
	}
	return ksym_symtab_build(builder, out);
}

void ksym_jit_symbol_restore(const struct ksym_jit_remnants *remnants, struct ksym_symbol *symbol)
{
	size_t above = ksym_upper_bound_keyed(remnants->at, remnants->len, sizeof(*remnants->at),
					      symbol->start);

	if (above && remnants->at[above - 1].start == symbol->start) {
		symbol->start = remnants->at[above - 1].line_start;
		symbol->size = remnants->at[above - 1].line_size;
	}
}
