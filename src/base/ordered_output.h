/* SPDX-License-Identifier: MIT */
/*
 * Numbered slices of text, formatted on several threads and emitted in order. A thread that
 * finishes early leaves its slice to the thread that emits the one before, since sleeping and
 * waking cost about as much as formatting the next slice.
 */
#ifndef KSYM_BASE_ORDERED_OUTPUT_H
#define KSYM_BASE_ORDERED_OUTPUT_H

#include <pthread.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

/* Receives the output in pieces, in order, from one thread at a time. */
struct ksym_text_sink {
	struct ksym_error *(*emit)(void *context, const char *text, size_t size);
	void *context;
};

/* Appends one slice to `out`. `worker` is as for ksym_parallel_for(). */
typedef struct ksym_error *ksym_format_fn(void *context, unsigned int worker, size_t index,
					  struct ksym_buf *out);

/* Formats each slice below `count` on up to `jobs` threads, and gives the sink their texts. */
struct ksym_error *ksym_parallel_emit(unsigned int jobs, size_t count, ksym_format_fn *format,
				      void *context, const struct ksym_text_sink *sink);

/* The rest is for callers that run the threads themselves. */

struct ksym_early_text {
	struct ksym_buf text;
	bool is_ready, failed;
	pthread_cond_t passed; /* one for each place, or every slice would wake all threads */
};

struct ksym_ordered_output {
	struct ksym_text_sink sink;
	KSYM_VEC(struct ksym_early_text) early; /* a ring, by number */
	pthread_mutex_t lock;
	size_t turn;
	bool failed;
};

/* Call before each batch of slices, whose numbers start at 0. `output` starts as all zeros. */
struct ksym_error *ksym_ordered_output_start(struct ksym_ordered_output *output,
					     struct ksym_text_sink sink, unsigned int jobs);
/*
 * Leaves `text` empty. Every lower number must be submitted too. If `err` is set, it is returned,
 * and neither this slice nor a later one is emitted.
 */
struct ksym_error *ksym_ordered_output_submit(struct ksym_ordered_output *output, size_t number,
					      struct ksym_buf *text, struct ksym_error *err);
void ksym_ordered_output_free(struct ksym_ordered_output *output);

#endif
