/* SPDX-License-Identifier: MIT */
/* Writes one gzip member whose slices are made and compressed on several threads. */
#ifndef KSYM_OUTPUT_EXPORT_GZIP_H
#define KSYM_OUTPUT_EXPORT_GZIP_H

#include "base/ordered_output.h"

/* As ksym_parallel_emit(), but the sink gets the slices compressed. */
struct ksym_error *ksym_gzip_emit(unsigned int jobs, size_t count, ksym_format_fn *format,
				  void *context, const struct ksym_text_sink *sink);

#endif
