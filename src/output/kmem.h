/* SPDX-License-Identifier: MIT */
/* The tables and summaries of `kmem stat`, laid out as perf's. */
#ifndef KSYM_OUTPUT_KMEM_H
#define KSYM_OUTPUT_KMEM_H

#include "analysis/kmem.h"

/* Appends the wanted tables and the summary of each allocator that was recorded. */
struct ksym_error *ksym_kmem_write(const struct ksym_analysis_run *run, bool raw_addresses,
				   struct ksym_buf *out);

#endif
