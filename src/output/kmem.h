/* SPDX-License-Identifier: MIT */
/* The tables and summaries of `kmem stat`, laid out as perf's. */
#ifndef KSYM_OUTPUT_KMEM_H
#define KSYM_OUTPUT_KMEM_H

#include "analysis/kmem.h"

/* Call sites that were printed as addresses for lack of a name. */
struct ksym_unnamed_sites {
	size_t count, of;
	const struct ksym_frame *first;
};

/* Appends the wanted tables and the summary of one allocator, if that was recorded. */
struct ksym_error *ksym_kmem_write(const struct ksym_kmem *kmem, enum ksym_kmem_allocator allocator,
				   bool raw_addresses, struct ksym_unnamed_sites *unnamed,
				   struct ksym_buf *out);

#endif
