/* SPDX-License-Identifier: MIT */
/* A tracepoint's `format` file: syntax.c parses its fields, and grammar.c its `print fmt`. */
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

/*
 * Writes an equivalent format, with event id `id`, that libtraceevent parses safely. `fields` were
 * parsed from `text`. Returns false if the format uses syntax that is not supported.
 */
bool ksym_trace_format_rewrite(struct ksym_bytes text, uint16_t id,
			       const struct ksym_trace_fields *fields, unsigned int long_size,
			       struct ksym_buf *out);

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

#endif
