/* SPDX-License-Identifier: MIT */
/*
 * Source lines and inline frames for frames; a caller's are those of the call. Answers live as
 * long as the timeline. Why lines are missing goes to the notes too, once for each file.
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
