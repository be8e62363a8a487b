/* SPDX-License-Identifier: MIT */
/* The text of a tracepoint's `format` file. */
#ifndef KSYM_TIMELINE_TRACE_SYNTAX_H
#define KSYM_TIMELINE_TRACE_SYNTAX_H

#include "timeline/tracepoint.h"

enum {
	KSYM_TRACE_MAX_FORMAT_SIZE = 128 << 10,
	KSYM_TRACE_MAX_FIELDS = 512,
};

KSYM_DEFINE_VEC(ksym_trace_fields, struct ksym_trace_field);

/* Leaves `out` empty unless every field is well formed and lies within what a record can hold. */
struct ksym_error *ksym_trace_format_fields(struct ksym_bytes text, bool swap,
					    struct ksym_arena *names,
					    struct ksym_trace_fields *out);

/* Whether the `print fmt` is of the regular kind that kernels write, and within fixed bounds. */
bool ksym_trace_format_is_plain(struct ksym_bytes text);

#endif
