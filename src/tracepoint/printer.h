/* SPDX-License-Identifier: MIT */
/*
 * Prints samples by their tracepoint's `print fmt`, with libtraceevent. Formats and samples are
 * validated first, since libtraceevent trusts its input. Not thread-safe.
 */
#ifndef KSYM_TRACEPOINT_PRINTER_H
#define KSYM_TRACEPOINT_PRINTER_H

#include "tracepoint/syntax.h"

struct ksym_trace_printer;

/* One parsed `print fmt`. Valid until the printer is freed. */
struct ksym_trace_print_fmt;

struct ksym_error *ksym_trace_printer_new(const struct ksym_tracing *tracing,
					  struct ksym_trace_printer **out);
void ksym_trace_printer_free(struct ksym_trace_printer *printer);

/* Parses a format; call it once for each. `*out` is NULL if the format fails validation. */
struct ksym_error *ksym_trace_printer_add(struct ksym_trace_printer *printer,
					  const struct ksym_tracing_format *format,
					  const struct ksym_trace_fields *fields,
					  const struct ksym_trace_print_fmt **out);

/* Appends the text. `*printed` is false if a length in the sample points outside it. */
struct ksym_error *ksym_trace_printer_print(struct ksym_trace_printer *printer,
					    const struct ksym_trace_print_fmt *print_fmt,
					    struct ksym_bytes raw,
					    const struct ksym_trace_namer *namer,
					    struct ksym_buf *out, bool *printed);

#endif
