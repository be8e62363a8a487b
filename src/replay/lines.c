// SPDX-License-Identifier: MIT
#include "replay/lines.h"

/* The cast is safe: `lines` is an atomic cache. */
static void remember(struct ksym_replay *replay, const struct ksym_frame *frame,
		     const struct ksym_lines *lines)
{
	if (lines->why)
		ksym_log_add(ksym_replay_symbol_opts(replay)->log,
			     lines->damaged ? KSYM_LOG_WARNING : KSYM_LOG_DETAIL,
			     "source lines are missing for %s: %s", frame->location.image->dso,
			     lines->why);
	((struct ksym_frame *)frame)->lines = lines;
}

struct ksym_error *ksym_frame_lines(struct ksym_replay *replay, const struct ksym_frame *frame,
				    const struct ksym_lines **out)
{
	*out = frame->lines;
	if (*out)
		return NULL;
	KSYM_TRY(ksym_image_lines(frame->location.image, ksym_frame_line_location(frame).offset,
				  out));
	remember(replay, frame, *out);
	return NULL;
}

struct ksym_error *ksym_frames_load_lines(struct ksym_replay *replay,
					  const struct ksym_frame *const *frames, size_t count)
{
	KSYM_AUTO(ksym_freep) struct ksym_location *places = calloc(count + 1, sizeof(*places));
	KSYM_AUTO(ksym_freep) const struct ksym_lines **lines = calloc(count + 1, sizeof(void *));

	KSYM_TRY_ALLOC(places && lines);
	for (size_t i = 0; i < count; i++)
		places[i] = ksym_frame_line_location(frames[i]);
	KSYM_TRY(ksym_locations_lines(places, count, ksym_replay_jobs(replay), lines));

	for (size_t i = 0; i < count; i++)
		remember(replay, frames[i], lines[i]);
	return NULL;
}

struct ksym_error *ksym_replay_load_lines(struct ksym_replay *replay)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(const struct ksym_frame *) frames = { 0 };
	size_t count;

	KSYM_TRY(ksym_replay_name_frames(replay, &count));
	for (uint32_t id = 0; id < count; id++)
		KSYM_TRY_ALLOC(ksym_vec_push(&frames, ksym_replay_frame(replay, id)));
	return ksym_frames_load_lines(replay, frames.at, frames.len);
}
