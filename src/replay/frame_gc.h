/* SPDX-License-Identifier: MIT */
/*
 * Garbage collection of frames and comms, for endless input. They live as long as the replay, and
 * new ones keep coming: a frame-pointer walk through code without frame pointers yields random
 * addresses. A collection drops all but those that the command still holds.
 */
#ifndef KSYM_REPLAY_FRAME_GC_H
#define KSYM_REPLAY_FRAME_GC_H

#include "replay/replay.h"

struct ksym_frame_gc;

/* Passes each frame and name that is still needed to the two functions below. */
typedef struct ksym_error *ksym_frame_gc_roots_fn(void *context, struct ksym_frame_gc *gc);

/*
 * Call while no worker runs. Does nothing until the frames have doubled. A collection changes frame
 * ids and name pointers, but no miss statistics or totals. After a failure, only freeing is safe.
 */
struct ksym_error *ksym_replay_collect_frames(struct ksym_replay *replay,
					      ksym_frame_gc_roots_fn *keep, void *context);

/*
 * Reads the JIT maps again that have changed, and names their frames anew; they lose their labels
 * and memos. Call while no worker runs. After a failure, only freeing is safe.
 */
struct ksym_error *ksym_replay_reload_jit_maps(struct ksym_replay *replay);

/* Each replaces the pointer with the new copy. The new frame is not named yet. */
struct ksym_error *ksym_frame_gc_keep_frame(struct ksym_frame_gc *gc,
					    const struct ksym_frame **frame);
struct ksym_error *ksym_frame_gc_keep_comm(struct ksym_frame_gc *gc, const char **comm);

#endif
