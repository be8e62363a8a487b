// SPDX-License-Identifier: MIT
#include "timeline/lines.h"

/* The field is a cache, and so no part of what makes a frame constant. */
static void remember(struct ksym_timeline *timeline, const struct ksym_frame *frame,
		     const struct ksym_lines *lines)
{
	if (lines->why)
		ksym_notes_add(ksym_timeline_sources(timeline)->notes,
			       lines->damaged ? KSYM_NOTE_WARNING : KSYM_NOTE_DETAIL,
			       "source lines are missing for %s: %s", frame->location.image->dso,
			       lines->why);
	((struct ksym_frame *)frame)->lines = lines;
}

struct ksym_error *ksym_frame_lines(struct ksym_timeline *timeline, const struct ksym_frame *frame,
				    const struct ksym_lines **out)
{
	*out = frame->lines;
	if (*out)
		return NULL;
	KSYM_TRY(ksym_image_lines(frame->location.image, frame->location.offset, out));
	remember(timeline, frame, *out);
	return NULL;
}

struct ksym_error *ksym_frames_load_lines(struct ksym_timeline *timeline,
					  const struct ksym_frame *const *frames, size_t count)
{
	KSYM_AUTO(ksym_freep) struct ksym_location *places = calloc(count + 1, sizeof(*places));
	KSYM_AUTO(ksym_freep) const struct ksym_lines **lines = calloc(count + 1, sizeof(void *));

	KSYM_TRY_ALLOC(places && lines);
	for (size_t i = 0; i < count; i++)
		places[i] = frames[i]->location;
	KSYM_TRY(ksym_locations_lines(places, count, ksym_timeline_jobs(timeline), lines));

	for (size_t i = 0; i < count; i++)
		remember(timeline, frames[i], lines[i]);
	return NULL;
}

struct ksym_error *ksym_timeline_load_lines(struct ksym_timeline *timeline)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(const struct ksym_frame *) frames = { 0 };
	size_t count;

	KSYM_TRY(ksym_timeline_name_frames(timeline, &count));
	for (uint32_t id = 0; id < count; id++)
		KSYM_TRY_ALLOC(ksym_vec_push(&frames, ksym_timeline_frame(timeline, id)));
	return ksym_frames_load_lines(timeline, frames.at, frames.len);
}
