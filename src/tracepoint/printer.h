/* SPDX-License-Identifier: MIT */
/*
 * A tracepoint's `print fmt`, through libtraceevent. That library trusts its input, so it gets
 * only formats and samples that pass the checks here. One thread at a time.
 */
#ifndef KSYM_TRACEPOINT_PRINTER_H
#define KSYM_TRACEPOINT_PRINTER_H

#include "tracepoint/grammar.h"

struct ksym_trace_printer;

/* What the printer made of one format. It lasts as long as the printer. */
struct ksym_trace_recipe;

struct ksym_error *ksym_trace_printer_new(const struct ksym_tracing *tracing,
					  struct ksym_trace_printer **out);
void ksym_trace_printer_free(struct ksym_trace_printer *printer);

/* Once for each format. `*out` is NULL if it cannot be followed safely. */
struct ksym_error *ksym_trace_printer_add(struct ksym_trace_printer *printer,
					  const struct ksym_tracing_format *format,
					  const struct ksym_trace_fields *fields,
					  const struct ksym_trace_recipe **out);

/* Sets `*printed`, unless the sample's lengths are unsound. */
struct ksym_error *ksym_trace_printer_print(struct ksym_trace_printer *printer,
					    const struct ksym_trace_recipe *recipe,
					    struct ksym_bytes raw,
					    const struct ksym_trace_namer *namer,
					    struct ksym_buf *out, bool *printed);

#endif
