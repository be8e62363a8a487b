/* SPDX-License-Identifier: MIT */
/*
 * Source lines and inlined functions of frames; for a caller, those of the call. Results live as
 * long as the replay. The reason why lines are missing is logged once for each file.
 */
#ifndef KSYM_REPLAY_LINES_H
#define KSYM_REPLAY_LINES_H

#include "replay/replay.h"
#include "space/lines.h"

/* Safe from any thread, and cheap the second time. Fails only when memory is short. */
struct ksym_error *ksym_frame_lines(struct ksym_replay *replay, const struct ksym_frame *frame,
				    const struct ksym_lines **out);

/* Looks many frames up on every core, so that ksym_frame_lines() is then cheap for each. */
struct ksym_error *ksym_frames_load_lines(struct ksym_replay *replay,
					  const struct ksym_frame *const *frames, size_t count);
/* The same for every frame so far. While no worker runs. */
struct ksym_error *ksym_replay_load_lines(struct ksym_replay *replay);

#endif
