/* SPDX-License-Identifier: MIT */
/* Parses the field declarations in a tracepoint's `format` file. */
#ifndef KSYM_TRACEPOINT_SYNTAX_H
#define KSYM_TRACEPOINT_SYNTAX_H

#include <ctype.h>

#include "tracepoint/tracepoint.h"

enum {
	KSYM_TRACE_MAX_FORMAT_SIZE = 128 << 10,
	KSYM_TRACE_MAX_FIELDS = 512,
};

KSYM_DEFINE_VEC(ksym_trace_fields, struct ksym_trace_field);

/* Leaves `out` empty unless every field is well formed and lies within what a record can hold. */
struct ksym_error *ksym_trace_format_fields(struct ksym_bytes text, bool swap,
					    struct ksym_arena *names,
					    struct ksym_trace_fields *out);

/* What follows "print fmt: ", or NULL. */
const char *ksym_trace_find_print_format(struct ksym_bytes text);

static inline bool ksym_trace_is_word_char(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

#endif
