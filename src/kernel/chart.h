/* SPDX-License-Identifier: MIT */
/* A space over time, together with the list of all that was ever mapped into it. */
#ifndef KSYM_KERNEL_CHART_H
#define KSYM_KERNEL_CHART_H

#include "kernel/kernel.h"

KSYM_DEFINE_VEC(ksym_kernel_region_list, struct ksym_kernel_region);

/* All zeros is empty. */
struct ksym_chart {
	struct ksym_space_store store;
	struct ksym_space space;
	struct ksym_kernel_region_list history;
};

/* Maps a region from its birth on. `*handle` is its index in the history, plus one. */
struct ksym_error *ksym_chart_add(struct ksym_chart *chart, const struct ksym_kernel_region *region,
				  size_t *handle);
/* Leaves `successor` wherever the region still shows. A handle of 0 is ignored. */
struct ksym_error *ksym_chart_end(struct ksym_chart *chart, size_t handle, uint64_t time,
				  struct ksym_image *successor);
void ksym_chart_free(struct ksym_chart *chart);

static inline const struct ksym_region *ksym_chart_find(const struct ksym_chart *chart,
							uint64_t time, uint64_t address)
{
	return ksym_layout_find(ksym_space_at(&chart->space, time), address);
}

/* The number of changes up to and including `time`. */
size_t ksym_chart_changes(const struct ksym_chart *chart, uint64_t time);

#endif
