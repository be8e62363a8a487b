// SPDX-License-Identifier: MIT
#include "kernel/region_history.h"

enum {
	/*
	 * The most regions that may lie on top of one and outlive it; any others end with it. No
	 * real kernel has so many, and the limit keeps a crafted recording from taking quadratic
	 * time.
	 */
	MAX_OVERLAID = 256,
};

/* Clamps a late event to the time of the last change: earlier lookups have been returned. */
static uint64_t clamp_time(const struct ksym_region_history *history, uint64_t time)
{
	return history->space.versions.len
		       ? KSYM_MAX(time, ksym_vec_last(&history->space.versions)->time)
		       : time;
}

struct ksym_error *ksym_region_history_add(struct ksym_region_history *history,
					   const struct ksym_kernel_region *region, size_t *handle)
{
	struct ksym_kernel_region entry = *region;

	*handle = 0;
	if (region->region.start >= region->region.end)
		return NULL;
	entry.load_time = clamp_time(history, region->load_time);
	entry.unload_time = KSYM_TIME_END;

	KSYM_TRY_ALLOC(ksym_vec_reserve(&history->history, history->history.len + 1));
	KSYM_TRY(ksym_space_map(&history->store, &history->space, entry.load_time, &entry.region));
	history->history.at[history->history.len++] = entry;
	*handle = history->history.len;
	return NULL;
}

struct ksym_error *ksym_region_history_end(struct ksym_region_history *history, size_t handle,
					   uint64_t time, struct ksym_image *successor)
{
	const struct ksym_layout *layout = ksym_space_at(&history->space, KSYM_TIME_END);
	struct ksym_kernel_region *entry = handle ? &history->history.at[handle - 1] : NULL;
	const struct ksym_region *part;
	size_t others = 0;

	if (!entry || entry->unload_time != KSYM_TIME_END)
		return NULL;
	time = clamp_time(history, time);
	for (uint64_t at = entry->region.start;
	     (part = ksym_layout_next(layout, at)) && part->start < entry->region.end;
	     at = part->end) {
		struct ksym_region rest = { KSYM_MAX(part->start, entry->region.start),
					    KSYM_MIN(part->end, entry->region.end), 0, successor };

		if (part->image != entry->region.image && ++others <= MAX_OVERLAID)
			continue;
		KSYM_TRY(ksym_space_map(&history->store, &history->space, time, &rest));
	}
	entry->unload_time = time;
	return NULL;
}

void ksym_region_history_free(struct ksym_region_history *history)
{
	ksym_space_free(&history->space);
	ksym_space_store_free(&history->store);
	ksym_vec_free(&history->history);
	*history = (struct ksym_region_history){ 0 };
}
