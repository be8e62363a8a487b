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

/* The same, but gives no lines for a frame that is not to get inline frames. */
struct ksym_error *ksym_frame_inlines(struct ksym_replay *replay, const struct ksym_frame *frame,
				      enum ksym_inlines inlines, const struct ksym_lines **out);

/* Looks many frames up on every core, so that ksym_frame_lines() is then cheap for each. */
struct ksym_error *ksym_frames_load_lines(struct ksym_replay *replay,
					  const struct ksym_frame *const *frames, size_t count);
/* The same for every frame so far, or those that get inline frames. While no worker runs. */
struct ksym_error *ksym_replay_load_inlines(struct ksym_replay *replay, enum ksym_inlines inlines);

static inline struct ksym_error *ksym_replay_load_lines(struct ksym_replay *replay)
{
	return ksym_replay_load_inlines(replay, KSYM_INLINES_ALL);
}

#endif
