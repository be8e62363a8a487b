/* SPDX-License-Identifier: MIT */
/*
 * Numbered pieces of text, made on several threads and emitted in order. One that is early is left
 * for the thread that emits the piece before it: to sleep and be woken takes about as long as to
 * make the next.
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

/* Before each round of pieces, whose numbers start at 0. The first time, `turns` is all zeros. */
struct ksym_error *ksym_ordered_output_start(struct ksym_ordered_output *output,
					     const struct ksym_visitor *visitor, unsigned int jobs);
/*
 * Leaves `text` empty. Every lower number must be handed in too. With an `err`, which it gives
 * back, neither this piece nor a later one is emitted.
 */
struct ksym_error *ksym_ordered_output_submit(struct ksym_ordered_output *output, size_t number,
					      struct ksym_buf *text, struct ksym_error *err);
void ksym_ordered_output_free(struct ksym_ordered_output *output);

#endif
