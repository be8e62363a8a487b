/* SPDX-License-Identifier: MIT */
/* The tables and summaries of `kmem stat`, laid out as perf's. */
#ifndef KSYM_OUTPUT_KMEM_H
#define KSYM_OUTPUT_KMEM_H

#include "analysis/kmem.h"

struct ksym_kmem_layout {
	size_t most_rows[KSYM_KMEM_VIEWS];
	bool raw_addresses; /* of call sites, in place of their names */
};

/* `options` are those that `kmem` was collected with. Rows come in the order that they have. */
struct ksym_error *ksym_kmem_write(const struct ksym_kmem *kmem,
				   const struct ksym_kmem_options *options,
				   const struct ksym_kmem_layout *layout, struct ksym_buf *out);

#endif
