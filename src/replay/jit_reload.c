// SPDX-License-Identifier: MIT
/* Follows the JIT maps of running processes, for endless input. */
#include "replay/frame_gc.h"
#include "replay/internal.h"

struct ksym_error *ksym_replay_reload_jit_maps(struct ksym_replay *replay)
{
	KSYM_AUTO(ksym_map_free) struct ksym_map checked = { 0 };
	KSYM_AUTO(ksym_map_free) struct ksym_map reloaded = { 0 };

	KSYM_TRY(ksym_frames_name_all(&replay->frames, replay->jobs));
	ksym_vec_for_each(each, &replay->frames.by_id) {
		struct ksym_frame *frame = *each;
		struct ksym_image *image = frame->location.image;
		bool changed;

		if (image->kind != KSYM_IMAGE_JIT)
			continue;
		if (!ksym_map_get(&checked, (uintptr_t)image)) {
			KSYM_TRY_ALLOC(ksym_map_put(&checked, (uintptr_t)image, image));
			KSYM_TRY(ksym_user_image_reload_jit_map(image, &changed));
			KSYM_TRY_ALLOC(!changed ||
				       ksym_map_put(&reloaded, (uintptr_t)image, image));
		}
		if (ksym_map_get(&reloaded, (uintptr_t)image)) {
			frame->named = false;
			frame->label = NULL;
			frame->memo = NULL;
			KSYM_TRY(ksym_frames_name(&replay->frames, frame));
		}
	}
	return NULL;
}

struct ksym_error *ksym_replay_follow_jit_maps(struct ksym_replay *replay)
{
	size_t count;
	struct ksym_image *const *images = ksym_replay_user_images(replay, &count);

	for (size_t i = 0; i < count; i++)
		if (images[i]->kind == KSYM_IMAGE_JIT && images[i]->loaded)
			return ksym_replay_reload_jit_maps(replay);
	return NULL;
}
