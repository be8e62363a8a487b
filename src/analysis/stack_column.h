/* SPDX-License-Identifier: MIT */
/* The key "stack", which gives an analysis a row for each call chain. */
#ifndef KSYM_ANALYSIS_STACK_COLUMN_H
#define KSYM_ANALYSIS_STACK_COLUMN_H

#include "table/profile.h"

/* The key's text has "ADDRESS NAME+OFFSET" for each frame from the leaf on, with this between. */
#define KSYM_FRAME_SEPARATOR " <- "

#define KSYM_STACK_COLUMN                                                                \
	{                                                                                \
		"stack", "Stack", KSYM_TYPE_STRING, .flags = KSYM_COLUMN_NEEDS_CHAINS,   \
						    .of_stack = ksym_stack_column_value, \
						    .put_json = ksym_stack_column_json   \
	}

struct ksym_value ksym_stack_column_value(struct ksym_buf *text, const struct ksym_stack *stack,
					  const char *parent);
void ksym_stack_column_json(struct ksym_buf *out, const struct ksym_view *view,
			    const struct ksym_value *value);

/* Appends the frame's name and offset; "Unknown" if it has no address. */
void ksym_put_call_site(struct ksym_buf *text, const struct ksym_frame *frame);

/* Sets `frame` and `len` to each frame in the key's text. */
#define ksym_for_each_frame_text(frame, len, text)                                               \
	for (size_t len = 0, once_ = 1; once_; once_ = 0)                                        \
		for (const char *frame = (text);                                                 \
		     *frame &&                                                                   \
		     (len = (size_t)((strstr(frame, KSYM_FRAME_SEPARATOR) ?: strchr(frame, 0)) - \
				     frame),                                                     \
		     true);                                                                      \
		     frame += len + (frame[len] ? strlen(KSYM_FRAME_SEPARATOR) : 0))

#endif
