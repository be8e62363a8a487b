// SPDX-License-Identifier: MIT
#include "symtab/jit_map.h"

#include "base/hash.h"
#include "base/text.h"
#include "symtab/spans.h"

KSYM_DEFINE_VEC(names, struct ksym_text_line);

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

/* A span's value is the index of its name, so a later line covers an earlier one. */
static struct ksym_error *read_lines(struct ksym_text *text, struct ksym_spans *spans,
				     struct names *names)
{
	struct ksym_text_line line;

	while (ksym_text_next_line(text, &line)) {
		struct ksym_span span = { .value = names->len };

		if (!take_range(&line, &span))
			continue;
		if (names->len == KSYM_MAX_SYMBOLS)
			return ksym_error_coded(EFBIG, "more than the limit of %d symbols",
						KSYM_MAX_SYMBOLS);
		KSYM_TRY_ALLOC(ksym_vec_push(spans, span) && ksym_vec_push(names, line));
	}
	return NULL;
}

/* An address has several names if the highest and the lowest hash of its lines' names differ. */
static struct ksym_error *find_reused(const struct ksym_spans *lines, const struct names *names,
				      struct ksym_spans *reused)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_spans highest = { 0 }, lowest = { 0 };

	ksym_vec_for_each(line, lines) {
		const struct ksym_text_line *name = &names->at[line->value];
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
				      struct ksym_symtab **out)
{
	KSYM_AUTO(ksym_symtab_builder_freep) struct ksym_symtab_builder *builder = NULL;
	KSYM_AUTO(ksym_vec_free) struct ksym_spans spans = { 0 };
	KSYM_AUTO(ksym_vec_free) struct names names = { 0 };
	struct ksym_text text = ksym_text_over(bytes, size);

	KSYM_TRY(read_lines(&text, &spans, &names));
	if (reused)
		KSYM_TRY(find_reused(&spans, &names, reused));
	KSYM_TRY(ksym_spans_flatten(&spans));

	KSYM_TRY_ALLOC(builder = ksym_symtab_builder_new(spans.len));
	ksym_vec_for_each(span, &spans) {
		const struct ksym_text_line *name = &names.at[span->value];

		KSYM_TRY(ksym_symtab_add(builder, name->start, ksym_text_length(name), span->start,
					 span->end - span->start,
					 KSYM_SYMBOL_FUNCTION | KSYM_SYMBOL_SIZED));
	}
	return ksym_symtab_build(builder, out);
}
