/* SPDX-License-Identifier: MIT */
/* The distinct frames of a recording, and their names. Any thread may add and name. */
#ifndef KSYM_TIMELINE_FRAMES_H
#define KSYM_TIMELINE_FRAMES_H

#include "base/parallel.h"
#include "symtab/arch.h"
#include "timeline/sample.h"

enum {
	KSYM_FRAME_SHARDS = 64
};

struct ksym_frames {
	/* For each shard. Lookups take no lock, so these lie apart from what is written often. */
	struct ksym_frame_table *_Atomic tables[KSYM_FRAME_SHARDS];
	/* Each shard has its own lock, to keep contention low. */
	struct ksym_frame_shard {
		pthread_mutex_t lock;
		size_t count;
		struct ksym_arena names;
	} shards[KSYM_FRAME_SHARDS];
	/* One for each worker, so that frames lie in memory in about the order of their ids. */
	struct ksym_frame_pool {
		struct ksym_arena arena;
		KSYM_VEC(struct ksym_frame *) unlisted; /* not yet in `by_id` */
		struct ksym_map images;			/* of those frames */
		char padding[64]; /* so that no two workers write to one cache line */
	} pools[KSYM_MAX_JOBS];
	atomic_uint count;
	KSYM_VEC(struct ksym_frame *) by_id;
	const struct ksym_arch *arch;
	bool demangle;
};

void ksym_frames_init(struct ksym_frames *frames, const struct ksym_arch *arch, bool demangle);
void ksym_frames_free(struct ksym_frames *frames);

/* Finds or adds the frame with the location, address, mode and `is_caller` of `like`. */
struct ksym_error *ksym_frames_intern(struct ksym_frames *frames, unsigned int worker,
				      const struct ksym_frame *like, struct ksym_frame **out);

/* Whether there are so many frames that most lookups miss the processor's cache. */
bool ksym_frames_are_many(struct ksym_frames *frames);
/* Prefetches for the lookups of these locations, so that their cache misses overlap. */
void ksym_frames_prefetch(struct ksym_frames *frames, enum ksym_mode mode,
			  const struct ksym_location *locations, size_t count);

struct ksym_error *ksym_frames_name_slowly(struct ksym_frames *frames, struct ksym_frame *frame);

static inline struct ksym_error *ksym_frames_name(struct ksym_frames *frames,
						  struct ksym_frame *frame)
{
	if (likely(atomic_load_explicit(&frame->named, memory_order_acquire)))
		return NULL;
	return ksym_frames_name_slowly(frames, frame);
}

/* Updates `by_id` and names every frame. No thread may add or name frames meanwhile. */
struct ksym_error *ksym_frames_name_all(struct ksym_frames *frames, unsigned int jobs);

#endif
