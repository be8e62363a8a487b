/* SPDX-License-Identifier: MIT */
/*
 * The grammar of a tracepoint's `print fmt`. libtraceevent's parser uses freed memory when it
 * meets a mistake, so it is given only what has been recognised here.
 */
#ifndef KSYM_TRACEPOINT_GRAMMAR_H
#define KSYM_TRACEPOINT_GRAMMAR_H

#include "perfdata/tracing.h"
#include "tracepoint/syntax.h"

/* Writes a format anew, from the `fields` that were found in it. False if it is irregular. */
bool ksym_trace_format_rewrite(struct ksym_bytes text, uint16_t id,
			       const struct ksym_trace_fields *fields, unsigned int long_size,
			       struct ksym_buf *out);

#endif
