// SPDX-License-Identifier: MIT
#include "kernel/chart.h"

enum {
	/*
	 * So many later regions may lie on top of one and outlive it. More end with it, which no
	 * real kernel causes, and which keeps a made-up history from taking quadratic time.
	 */
	MAX_OVERLAID = 256,
};

/* News that comes late holds only from the last change on, since the past has been answered. */
static uint64_t no_earlier_than_last(const struct ksym_chart *chart, uint64_t time)
{
	return chart->space.versions.len
		       ? KSYM_MAX(time, ksym_vec_last(&chart->space.versions)->time)
		       : time;
}

struct ksym_error *ksym_chart_add(struct ksym_chart *chart, const struct ksym_kernel_region *region,
				  size_t *handle)
{
	struct ksym_kernel_region entry = *region;

	*handle = 0;
	if (region->region.start >= region->region.end)
		return NULL;
	entry.born = no_earlier_than_last(chart, region->born);
	entry.died = KSYM_TIME_END;

	KSYM_TRY_ALLOC(ksym_vec_reserve(&chart->history, chart->history.len + 1));
	KSYM_TRY(ksym_space_map(&chart->store, &chart->space, entry.born, &entry.region));
	chart->history.at[chart->history.len++] = entry;
	*handle = chart->history.len;
	return NULL;
}

struct ksym_error *ksym_chart_end(struct ksym_chart *chart, size_t handle, uint64_t time,
				  struct ksym_image *successor)
{
	const struct ksym_layout *layout = ksym_space_at(&chart->space, KSYM_TIME_END);
	struct ksym_kernel_region *entry = handle ? &chart->history.at[handle - 1] : NULL;
	const struct ksym_region *part;
	size_t others = 0;

	if (!entry || entry->died != KSYM_TIME_END)
		return NULL;
	time = no_earlier_than_last(chart, time);
	for (uint64_t at = entry->region.start;
	     (part = ksym_layout_next(layout, at)) && part->start < entry->region.end;
	     at = part->end) {
		struct ksym_region rest = { KSYM_MAX(part->start, entry->region.start),
					    KSYM_MIN(part->end, entry->region.end), 0, successor };

		if (part->image != entry->region.image && ++others <= MAX_OVERLAID)
			continue;
		KSYM_TRY(ksym_space_map(&chart->store, &chart->space, time, &rest));
	}
	entry->died = time;
	return NULL;
}

void ksym_chart_free(struct ksym_chart *chart)
{
	ksym_space_free(&chart->space);
	ksym_space_store_free(&chart->store);
	ksym_vec_free(&chart->history);
	*chart = (struct ksym_chart){ 0 };
}

size_t ksym_chart_changes(const struct ksym_chart *chart, uint64_t time)
{
	return ksym_upper_bound_by_time(&chart->space.versions, time);
}
