/* SPDX-License-Identifier: MIT */
/*
 * Validates a tracepoint's `print fmt` before libtraceevent parses it: that parser uses freed
 * memory after a syntax error.
 */
#ifndef KSYM_TRACEPOINT_GRAMMAR_H
#define KSYM_TRACEPOINT_GRAMMAR_H

#include "perfdata/tracing.h"
#include "tracepoint/syntax.h"

/*
 * Writes an equivalent format, with event id `id`, that libtraceevent parses safely. `fields` were
 * parsed from `text`. Returns false if the format uses syntax that is not supported.
 */
bool ksym_trace_format_rewrite(struct ksym_bytes text, uint16_t id,
			       const struct ksym_trace_fields *fields, unsigned int long_size,
			       struct ksym_buf *out);

#endif
