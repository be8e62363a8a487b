/* SPDX-License-Identifier: MIT */
/* A tracepoint's `format` file, and the fields that it declares. */
#ifndef KSYM_TRACEPOINT_SYNTAX_H
#define KSYM_TRACEPOINT_SYNTAX_H

#include <ctype.h>

#include "perfdata/tracing.h"
#include "tracepoint/tracepoint.h"

enum {
	KSYM_TRACE_MAX_FORMAT_SIZE = 128 << 10,
	KSYM_TRACE_MAX_FIELDS = 512,
};

/* Leaves `out` empty unless every field is well formed and lies within what a record can hold. */
struct ksym_error *ksym_trace_format_fields(struct ksym_bytes text, bool swap,
					    struct ksym_arena *names,
					    struct ksym_trace_fields *out);

/* code_fields.c: sets `code` in the fields that were parsed from the format. */
void ksym_trace_mark_code_fields(const struct ksym_tracing_format *format,
				 struct ksym_trace_fields *fields);

/* The enum ksym_trace_code of the letter after %p, or 0. */
unsigned int ksym_trace_code_of_conversion(char letter);

/* A field's bytes, following __data_loc. Empty if they lie outside `raw`. */
struct ksym_bytes ksym_trace_whole_bytes(const struct ksym_trace_field *field,
					 struct ksym_bytes raw);

/* What follows the first `label` in a format, or NULL. */
static inline const char *ksym_trace_after(struct ksym_bytes text, const char *label)
{
	const char *found = text.size ? memmem(text.data, text.size, label, strlen(label)) : NULL;

	return found ? found + strlen(label) : NULL;
}

static inline bool ksym_trace_is_word_char(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

static inline const char *ksym_trace_word_end(const char *at, const char *end)
{
	while (at < end && ksym_trace_is_word_char(*at))
		at++;
	return at;
}

#endif
