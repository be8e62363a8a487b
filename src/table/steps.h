/* SPDX-License-Identifier: MIT */
/* What each frame means to one view. A frame is worked out once, when it is first met. */
#ifndef KSYM_TABLE_STEPS_H
#define KSYM_TABLE_STEPS_H

#include <regex.h>

#include "table/paths.h"

struct ksym_frame_steps {
	const struct ksym_frame *frame;
	const struct ksym_step *own; /* for a sample taken there */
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

	bool wants_lines, by_function;
	struct ksym_pattern {
		bool compiled;
		regex_t regex;
	} parent, ignore_callees;
	struct ksym_index functions, steps, tuples;
};

/* What it makes lives as long as `rows`. Call ksym_steps_free() after a failure too. */
struct ksym_error *ksym_steps_init(struct ksym_steps *steps, struct ksym_rows *rows,
				   const struct ksym_zoom *zoom, size_t frame_count);
void ksym_steps_free(struct ksym_steps *steps);

/* Fills in `by_frame[frame->id]`. */
struct ksym_error *ksym_steps_add(struct ksym_steps *steps, const struct ksym_frame *frame);

/* The one tuple with these values, one for each key; NULL when memory is short. */
const struct ksym_tuple *ksym_steps_tuple(struct ksym_steps *steps,
					  const struct ksym_value *const *values);

#endif
