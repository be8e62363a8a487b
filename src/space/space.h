/* SPDX-License-Identifier: MIT */
/*
 * An address space over time. Each change makes a new layout that shares most of its memory with
 * the last, so nothing is erased, a fork copies nothing, and a lookup at any time takes a
 * logarithmic number of steps. One thread changes a space; between changes any number may read.
 */
#ifndef KSYM_SPACE_SPACE_H
#define KSYM_SPACE_SPACE_H

#include "base/arena.h"
#include "base/hash.h"
#include "space/image.h"

struct ksym_region {
	uint64_t start, end;
	uint64_t bias; /* the image's offset is the address minus this */
	struct ksym_image *image;
	bool executable; /* set only in a process */
};

/* The regions at one moment, which never change. NULL is the empty layout. */
struct ksym_layout;

/* The memory behind a family of spaces, which may share layouts. All zeros is empty. */
struct ksym_space_store {
	struct ksym_arena arena;
	uint64_t random;
	uint32_t generation;
};

struct ksym_space_version {
	uint64_t time;
	const struct ksym_layout *layout;
};

/* All zeros is empty. */
struct ksym_space {
	KSYM_VEC(struct ksym_space_version) versions;
};

/*
 * Each change holds from `time` on. They come in time order: an earlier time counts as that of
 * the last change. A new region shadows what it overlaps; one without an image makes a hole.
 */
struct ksym_error *ksym_space_map(struct ksym_space_store *store, struct ksym_space *space,
				  uint64_t time, const struct ksym_region *region);
/* Replaces all regions, as fork and exec do. */
struct ksym_error *ksym_space_reset(struct ksym_space *space, uint64_t time,
				    const struct ksym_layout *layout);
void ksym_space_free(struct ksym_space *space);
void ksym_space_store_free(struct ksym_space_store *store);

/*
 * Copies a layout into another store. `copies` remembers what earlier calls copied, so that layouts
 * which shared memory still do.
 */
struct ksym_error *ksym_layout_copy(struct ksym_space_store *store, struct ksym_map *copies,
				    const struct ksym_layout *layout,
				    const struct ksym_layout **out);

const struct ksym_layout *ksym_space_at(const struct ksym_space *space, uint64_t time);
const struct ksym_region *ksym_layout_find(const struct ksym_layout *layout, uint64_t address);
/* The lowest region that ends above `address`; for walking a layout. */
const struct ksym_region *ksym_layout_next(const struct ksym_layout *layout, uint64_t address);

/* In a vector whose elements start with a rising time: the index of the first one after `time`. */
#define ksym_upper_bound_by_time(vec, time) \
	ksym_upper_bound_keyed((vec)->at, (vec)->len, sizeof(*(vec)->at), time)

/* In such a vector: the time of that element, or UINT64_MAX if there is none. */
#define ksym_next_change(vec, time) \
	ksym_history_next((vec)->at, (vec)->len, sizeof(*(vec)->at), time)

static inline uint64_t ksym_history_next(const void *entries, size_t count, size_t size,
					 uint64_t time)
{
	size_t next = ksym_upper_bound_keyed(entries, count, size, time);

	return next < count ? *(const uint64_t *)((const char *)entries + next * size) : UINT64_MAX;
}

static inline struct ksym_location ksym_region_locate(const struct ksym_region *region,
						      uint64_t address)
{
	return (struct ksym_location){ region->image, address - region->bias };
}

#endif
