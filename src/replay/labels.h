/* SPDX-License-Identifier: MIT */
/*
 * Labels for different functions that share a name in one object: "work(int)" for a C++ overload,
 * and "show (2 of 8)" for the second of eight static functions, counted by address. A label is the
 * same in every boot and for every load of a module.
 */
#ifndef KSYM_REPLAY_LABELS_H
#define KSYM_REPLAY_LABELS_H

#include "dwarf/line.h"
#include "replay/replay.h"

/*
 * Sets `label` in each frame whose name is also that of another function in these recordings.
 * All frames are named, and no worker runs.
 */
struct ksym_error *ksym_replay_label_frames(struct ksym_replay *const *replays, size_t count);

/* Appends a named frame's label, whether or not the recording has another function of its name. */
struct ksym_error *ksym_frame_put_label(const struct ksym_frame *frame, struct ksym_buf *out);
/* Whether `text` is that label, or its signature alone. Blanks do not count. */
struct ksym_error *ksym_frame_has_label(const struct ksym_frame *frame, const char *text,
					bool *out);

/* The signatures of inlined C++ functions that have overloads. All zeros is empty. */
struct ksym_inline_labels {
	struct ksym_map by_symbol; /* by the address of a line's `mangled` */
	struct ksym_arena arena;
};

/* Loads the lines of all frames. No worker runs. Free `out` after a failure too. */
struct ksym_error *ksym_replay_label_inlines(struct ksym_replay *const *replays, size_t count,
					     enum ksym_inlines inlines,
					     struct ksym_inline_labels *out);
void ksym_inline_labels_free(struct ksym_inline_labels *labels);

/* NULL if the line's function needs none. */
static inline const char *ksym_inline_label(const struct ksym_inline_labels *labels,
					    const struct ksym_line *line)
{
	return ksym_map_get(&labels->by_symbol, (uintptr_t)line->mangled);
}

#endif
