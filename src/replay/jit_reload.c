// SPDX-License-Identifier: MIT
/* Follows the JIT maps of running processes, for endless input. */
#include "replay/frame_gc.h"
#include "replay/internal.h"

struct ksym_error *ksym_replay_reload_jit_maps(struct ksym_replay *replay)
{
	KSYM_AUTO(ksym_map_free) struct ksym_map reloaded = { 0 };

	KSYM_TRY(ksym_frames_name_all(&replay->frames, replay->jobs));
	KSYM_TRY(ksym_user_images_reload_jit_maps(replay->timeline.user_images, &reloaded));
	if (!reloaded.index.count)
		return NULL;
	ksym_vec_for_each(each, &replay->frames.by_id) {
		struct ksym_frame *frame = *each;

		if (!ksym_map_get(&reloaded, (uintptr_t)frame->location.image))
			continue;
		frame->named = false;
		frame->label = NULL;
		frame->memo = NULL;
		KSYM_TRY(ksym_frames_name(&replay->frames, frame));
	}
	return NULL;
}
