/* SPDX-License-Identifier: MIT */
/*
 * Numbered slices of text, formatted on several threads and emitted in order. A thread that
 * finishes early leaves its slice to the thread that emits the one before, since sleeping and
 * waking cost about as much as formatting the next slice.
 */
#ifndef KSYM_REPLAY_ORDERED_OUTPUT_H
#define KSYM_REPLAY_ORDERED_OUTPUT_H

#include <pthread.h>

#include "replay/replay.h"

struct ksym_early_text {
	struct ksym_buf text;
	bool is_ready, failed;
};

struct ksym_ordered_output {
	const struct ksym_visitor *visitor;
	KSYM_VEC(struct ksym_early_text) early; /* a ring, by number */
	pthread_mutex_t lock;
	pthread_cond_t passed;
	size_t turn;
	bool failed;
};

/* Call before each batch of slices, whose numbers start at 0. `output` starts as all zeros. */
struct ksym_error *ksym_ordered_output_start(struct ksym_ordered_output *output,
					     const struct ksym_visitor *visitor, unsigned int jobs);
/*
 * Leaves `text` empty. Every lower number must be submitted too. If `err` is set, it is returned,
 * and neither this slice nor a later one is emitted.
 */
struct ksym_error *ksym_ordered_output_submit(struct ksym_ordered_output *output, size_t number,
					      struct ksym_buf *text, struct ksym_error *err);
void ksym_ordered_output_free(struct ksym_ordered_output *output);

#endif
