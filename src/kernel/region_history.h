/* SPDX-License-Identifier: MIT */
/* An address space over time, with the list of all regions that were ever mapped into it. */
#ifndef KSYM_KERNEL_REGION_HISTORY_H
#define KSYM_KERNEL_REGION_HISTORY_H

#include "kernel/kernel.h"

KSYM_DEFINE_VEC(ksym_kernel_region_list, struct ksym_kernel_region);

/* All zeros is empty. */
struct ksym_region_history {
	struct ksym_space_store store;
	struct ksym_space space;
	struct ksym_kernel_region_list history;
};

/* Maps a region from its load time on. `*handle` is its index in the history, plus one. */
struct ksym_error *ksym_region_history_add(struct ksym_region_history *history,
					   const struct ksym_kernel_region *region, size_t *handle);
/* Maps `successor` over the parts that no later region covers. A handle of 0 is ignored. */
struct ksym_error *ksym_region_history_end(struct ksym_region_history *history, size_t handle,
					   uint64_t time, struct ksym_image *successor);
void ksym_region_history_free(struct ksym_region_history *history);

static inline const struct ksym_region *
ksym_region_history_find(const struct ksym_region_history *history, uint64_t time, uint64_t address)
{
	return ksym_layout_find(ksym_space_at(&history->space, time), address);
}

#endif
