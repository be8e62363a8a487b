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
	/* Each shard has its own lock, to keep contention low. */
	struct ksym_frame_shard {
		pthread_mutex_t lock;
		struct ksym_index index;
		struct ksym_arena names;
	} shards[KSYM_FRAME_SHARDS];
	/* One for each worker, so that frames lie in memory in about the order of their ids. */
	struct ksym_frame_pool {
		struct ksym_arena arena;
		KSYM_VEC(struct ksym_frame *) unlisted; /* not yet in `by_id` */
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

struct ksym_error *ksym_frames_name_slowly(struct ksym_frames *frames, struct ksym_frame *frame);

static inline struct ksym_error *ksym_frames_name(struct ksym_frames *frames,
						  struct ksym_frame *frame)
{
	if (likely(atomic_load_explicit(&frame->named, memory_order_acquire)))
		return NULL;
	return ksym_frames_name_slowly(frames, frame);
}

/* Updates `by_id` and names every frame. No thread may add frames meanwhile. */
struct ksym_error *ksym_frames_name_all(struct ksym_frames *frames, unsigned int jobs);

#endif
