// SPDX-License-Identifier: MIT
#include "replay/frame_gc.h"

#include "replay/internal.h"

enum {
	GC_ABOVE = 1 << 15
};

struct ksym_frame_gc {
	struct ksym_replay *replay;
	struct ksym_frames frames; /* the old ones, like the next two */
	struct ksym_strings comms, tid_comms;
	struct ksym_frame **successors; /* by old id */
};

static void free_gc(struct ksym_frame_gc *gc)
{
	ksym_frames_free(&gc->frames);
	ksym_strings_free(&gc->comms);
	ksym_strings_free(&gc->tid_comms);
	free(gc->successors);
}

static size_t size_of(const struct ksym_replay *replay)
{
	return replay->frames.count + replay->timeline.tasks.comms.index.count +
	       replay->timeline.tid_comms.index.count;
}

/* Folds the counts by frame into `past_miss_stats`, and empties the frame caches. */
static struct ksym_error *drop_frame_references(struct ksym_replay *replay)
{
	struct ksym_miss_stats miss_stats = { 0 };

	KSYM_TRY(ksym_replay_miss_stats(replay, &miss_stats));
	ksym_vec_free(&replay->past_miss_stats);
	replay->past_miss_stats = miss_stats;
	for (unsigned int i = 0; i < replay->jobs; i++) {
		replay->workers[i].samples_by_leaf.len = 0;
		ksym_index_free(&replay->workers[i].leaf_stats);
		ksym_locator_forget(&replay->workers[i].locator);
	}
	return NULL;
}

struct ksym_error *ksym_replay_collect_frames(struct ksym_replay *replay,
					      ksym_frame_gc_roots_fn *keep, void *context)
{
	KSYM_AUTO(free_gc) struct ksym_frame_gc gc = { replay };

	if (size_of(replay) < 2 * replay->size_after_gc + GC_ABOVE)
		return NULL;
	gc.successors = calloc(replay->frames.count + 1, sizeof(gc.successors[0]));
	KSYM_TRY_ALLOC(gc.successors);
	KSYM_TRY(drop_frame_references(replay));

	gc.frames = replay->frames;
	ksym_frames_init(&replay->frames, gc.frames.arch, gc.frames.demangle);
	gc.tid_comms = replay->timeline.tid_comms;
	replay->timeline.tid_comms = (struct ksym_strings){ 0 };
	KSYM_TRY(ksym_tasks_renew_comms(&replay->timeline.tasks, &gc.comms));

	KSYM_TRY(keep(context, &gc));
	replay->size_after_gc = size_of(replay);
	return NULL;
}

struct ksym_error *ksym_frame_gc_keep_frame(struct ksym_frame_gc *gc,
					    const struct ksym_frame **frame)
{
	const struct ksym_frame *old = *frame;
	struct ksym_frame **successor = &gc->successors[old->id];

	if (!*successor) {
		const struct ksym_frame wanted = { .location = old->location,
						   .address = old->address,
						   .mode = old->mode,
						   .is_caller = old->is_caller };

		KSYM_TRY(ksym_frames_intern(&gc->replay->frames, 0, &wanted, successor));
	}
	*frame = *successor;
	return NULL;
}

struct ksym_error *ksym_frame_gc_keep_comm(struct ksym_frame_gc *gc, const char **comm)
{
	struct ksym_replay *replay = gc->replay;
	struct ksym_strings *strings = &replay->timeline.tasks.comms;

	if (!*comm)
		return NULL;
	if (ksym_strings_hold(&gc->tid_comms, *comm))
		strings = &replay->timeline.tid_comms;
	KSYM_TRY_ALLOC(*comm = ksym_strings_intern(strings, *comm, strlen(*comm)));
	return NULL;
}
