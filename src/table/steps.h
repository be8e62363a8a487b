/* SPDX-License-Identifier: MIT */
/* Maps frames to the steps of paths, for one view. Each frame is mapped once, on first use. */
#ifndef KSYM_TABLE_STEPS_H
#define KSYM_TABLE_STEPS_H

#include <regex.h>

#include "table/paths.h"

struct ksym_frame_steps {
	const struct ksym_frame *frame;
	const struct ksym_step *own; /* when the frame is a sample's leaf */
	bool is_parent, ignores_callees;
	uint32_t count;
	const struct ksym_step
		*chain[]; /* in a call chain: inlined functions first; may be empty */
};

struct ksym_steps {
	struct ksym_rows *rows;
	const struct ksym_zoom *zoom;
	const struct ksym_frame_steps **by_frame;
	const struct ksym_step *cut; /* ends a stack that could not be unwound */

	bool wants_lines;
	bool by_function; /* all frames of one function have the same steps */
	struct ksym_pattern {
		bool compiled;
		regex_t regex;
	} parent, ignore_callees;
	struct ksym_index functions, steps, tuples;
};

/* The steps live as long as `rows`. Call ksym_steps_free() after a failure too. */
struct ksym_error *ksym_steps_init(struct ksym_steps *steps, struct ksym_rows *rows,
				   const struct ksym_zoom *zoom, size_t frame_count);
void ksym_steps_free(struct ksym_steps *steps);

/* Fills in `by_frame[frame->id]`. */
struct ksym_error *ksym_steps_add(struct ksym_steps *steps, const struct ksym_frame *frame);

/* The one tuple with these values, one for each key; NULL when memory is short. */
const struct ksym_tuple *ksym_steps_tuple(struct ksym_steps *steps,
					  const struct ksym_value *const *values);

#endif
