/* SPDX-License-Identifier: MIT */
/*
 * Frames and thread names live as long as their timeline, and endless input brings ever new ones:
 * a frame-pointer walk through code without frame pointers yields random addresses. A renewal
 * drops all but those that the command still holds.
 */
#ifndef KSYM_REPLAY_FRAME_GC_H
#define KSYM_REPLAY_FRAME_GC_H

#include "replay/replay.h"

struct ksym_frame_gc;

/* Passes each frame and name that is still needed to the two functions below. */
typedef struct ksym_error *ksym_buildid_worker_fn(void *context, struct ksym_frame_gc *gc);

/*
 * While no worker runs. It does nothing until enough has piled up. Afterwards ids and the names in
 * frames are new, but tallies and totals are as before. After a failure, only freeing is safe.
 */
struct ksym_error *ksym_replay_collect_frames(struct ksym_replay *replay,
					      ksym_buildid_worker_fn *keep, void *context);

/* Each replaces the pointer. A frame comes unnamed; a NULL name stays. */
struct ksym_error *ksym_frame_gc_keep_frame(struct ksym_frame_gc *gc,
					    const struct ksym_frame **frame);
struct ksym_error *ksym_frame_gc_keep_comm(struct ksym_frame_gc *gc, const char **comm);

#endif
