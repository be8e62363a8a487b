/* SPDX-License-Identifier: MIT */
/*
 * Prints samples by their tracepoint's `print fmt`. A format is compiled once; any number of
 * threads can then print with it.
 */
#ifndef KSYM_TRACEPOINT_PRINTER_H
#define KSYM_TRACEPOINT_PRINTER_H

#include "tracepoint/expression.h"

struct ksym_trace_print_fmt;

/* The strings are kept in `arena`. The caller frees the map of them, also after an error. */
struct ksym_error *ksym_trace_kernel_init(struct ksym_trace_kernel *kernel,
					  const struct ksym_tracing *tracing,
					  struct ksym_arena *arena);

/* `*out` lives in `arena`. It is NULL if the format has syntax that ksym does not support. */
struct ksym_error *ksym_trace_compile(const struct ksym_trace_kernel *kernel,
				      const struct ksym_tracing_format *format,
				      const struct ksym_trace_fields *fields,
				      struct ksym_arena *arena,
				      const struct ksym_trace_print_fmt **out);

/* Appends the text; or nothing, with `*printed` false, if the format is invalid for this sample. */
struct ksym_error *ksym_trace_print(const struct ksym_trace_print_fmt *print_fmt,
				    struct ksym_bytes raw, const struct ksym_trace_namer *namer,
				    struct ksym_buf *out, bool *printed);

#endif
