/* SPDX-License-Identifier: MIT */
/* Instructions from a kernel's memory: the copy in a recording's kcore_dir, or /proc/kcore. */
#ifndef KSYM_KERNEL_SOURCE_KCORE_H
#define KSYM_KERNEL_SOURCE_KCORE_H

#include "kernel/selection.h"

struct ksym_kcore_copy {
	uint64_t start;
	struct ksym_image_bytes memory;
};

/* The ranges that one image has read. */
KSYM_DEFINE_VEC(ksym_kcore_copies, struct ksym_kcore_copy);

void ksym_kcore_copies_free(struct ksym_kcore_copies *copies);

/*
 * Copies what there is of [start, end) around `address`, unless it is among the copies. Leaves
 * `out` zeroed if kcore cannot be read, and fails only if an allocation does.
 */
struct ksym_error *ksym_kcore_read(const struct ksym_selection *selection,
				   struct ksym_kcore_copies *copies, uint64_t start, uint64_t end,
				   uint64_t address, struct ksym_image_bytes *out);

#endif
