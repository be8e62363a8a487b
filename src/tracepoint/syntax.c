// SPDX-License-Identifier: MIT
#include "tracepoint/syntax.h"

#include "base/text.h"

/* Parses "char comm[16]" or "__data_loc char[] name". Truncates `text` to the type. */
static bool parse_declaration(char *text, struct ksym_trace_field *field)
{
	char *end = text + strlen(text), *name;

	field->is_array = strchr(text, '[');
	if (ksym_ends_with(text, "]") && field->is_array)
		end = strchr(text, '[');
	*end = '\0';
	for (name = end; name > text && ksym_trace_is_word_char(name[-1]);)
		name--;
	if (name == text || name == end)
		return false;

	field->is_address = strchr(text, '*');
	name[-1] = '\0';
	field->name = name;
	field->is_address |= !field->is_signed && strstr(text, "long");
	field->is_string = field->is_array && !strchr(text, '*') &&
			   (strstr(text, "char") || strstr(text, "u8") || strstr(text, "s8"));
	if (ksym_starts_with(text, "__data_loc"))
		field->place = KSYM_TRACE_DATA_LOC;
	else if (ksym_starts_with(text, "__rel_loc"))
		field->place = KSYM_TRACE_REL_LOC;
	field->is_array |= field->place != KSYM_TRACE_INLINE;
	/* A probe's array of strings, "__data_loc char[][2] argv", has a location for each. */
	if (field->place == KSYM_TRACE_DATA_LOC)
		return field->size && field->size % sizeof(uint32_t) == 0;
	return field->place == KSYM_TRACE_INLINE || field->size == sizeof(uint32_t);
}

struct ksym_error *ksym_trace_format_fields(struct ksym_bytes text, bool swap,
					    struct ksym_arena *names, struct ksym_trace_fields *out)
{
	const char *start = ksym_trace_after(text, "\nformat:");
	const char *end = ksym_trace_after(text, "\nprint fmt: ");
	struct ksym_text_line line;

	if (!start || !end || text.size > KSYM_TRACE_MAX_FORMAT_SIZE)
		return NULL;
	for (struct ksym_text lines = { start, KSYM_MAX(start, end - strlen("print fmt: ")) };
	     ksym_text_next_line(&lines, &line);) {
		struct ksym_trace_field field = { .swap = swap };
		char copy[512], declaration[512];
		int is_signed = 0; /* old kernels do not say */

		snprintf(copy, sizeof(copy), "%.*s", (int)ksym_text_length(&line), line.start);
		if (sscanf(copy, "field:%511[^;]; offset:%6u; size:%6u; signed:%1d;", declaration,
			   &field.offset, &field.size, &is_signed) < 3 ||
		    KSYM_MAX(field.offset, field.size) > KSYM_PERF_MAX_RECORD_SIZE ||
		    out->len == KSYM_TRACE_MAX_FIELDS) {
			out->len = 0;
			break;
		}
		field.is_signed = is_signed;
		KSYM_TRY_ALLOC(field.declaration = ksym_arena_strdup(names, declaration));
		if (!parse_declaration(declaration, &field)) {
			out->len = 0;
			break;
		}
		ksym_trace_field_prepare(&field);
		KSYM_TRY_ALLOC((field.name = ksym_arena_strdup(names, field.name)) &&
			       ksym_vec_push(out, field));
	}
	return NULL;
}
