// SPDX-License-Identifier: MIT
#include "replay/lines.h"

static void log_missing(struct ksym_replay *replay, const struct ksym_frame *frame,
			const struct ksym_lines *lines)
{
	if (lines->why)
		ksym_log_add(ksym_replay_symbol_opts(replay)->log,
			     lines->damaged ? KSYM_LOG_WARNING : KSYM_LOG_DETAIL,
			     "source lines are missing for %s: %s", frame->location.image->dso,
			     lines->why);
}

/* The cast is safe: `lines` is an atomic cache. */
static void remember(const struct ksym_frame *frame, const struct ksym_lines *lines)
{
	atomic_store_explicit(&((struct ksym_frame *)frame)->lines, lines, memory_order_release);
}

struct ksym_error *ksym_frame_lines(struct ksym_replay *replay, const struct ksym_frame *frame,
				    const struct ksym_lines **out)
{
	*out = frame->lines;
	if (*out)
		return NULL;
	KSYM_TRY(ksym_image_lines(frame->location.image, ksym_frame_line_location(frame).offset,
				  out));
	log_missing(replay, frame, *out);
	remember(frame, *out);
	return NULL;
}

static struct ksym_error *gets_inlines(const struct ksym_frame *frame, enum ksym_inlines inlines,
				       bool *out)
{
	*out = inlines == KSYM_INLINES_ALL;
	if (inlines != KSYM_INLINES_LOCAL || !frame->name)
		return NULL;
	return ksym_image_has_local_dwarf(frame->location.image, out);
}

struct ksym_error *ksym_frame_inlines(struct ksym_replay *replay, const struct ksym_frame *frame,
				      enum ksym_inlines inlines, const struct ksym_lines **out)
{
	static const struct ksym_lines none = { .why = "no DWARF was read" };
	bool wanted;

	*out = &none;
	KSYM_TRY(gets_inlines(frame, inlines, &wanted));
	return wanted ? ksym_frame_lines(replay, frame, out) : NULL;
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

	for (size_t i = 0; i < count; i++) {
		/* Most frames of an image without DWARF would repeat one message. */
		if (!i || places[i].image != places[i - 1].image ||
		    lines[i]->why != lines[i - 1]->why)
			log_missing(replay, frames[i], lines[i]);
		remember(frames[i], lines[i]);
	}
	return NULL;
}

struct ksym_error *ksym_replay_load_inlines(struct ksym_replay *replay, enum ksym_inlines inlines)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(const struct ksym_frame *) frames = { 0 };
	size_t count;

	KSYM_TRY(ksym_replay_name_frames(replay, &count));
	for (uint32_t id = 0; id < count; id++) {
		const struct ksym_frame *frame = ksym_replay_frame(replay, id);
		bool wanted;

		KSYM_TRY(gets_inlines(frame, inlines, &wanted));
		KSYM_TRY_ALLOC(!wanted || ksym_vec_push(&frames, frame));
	}
	return ksym_frames_load_lines(replay, frames.at, frames.len);
}
