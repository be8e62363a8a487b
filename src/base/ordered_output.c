// SPDX-License-Identifier: MIT
#include "base/ordered_output.h"

#include "base/parallel.h"

enum {
	EARLY_TEXTS_PER_JOB = 2
};

struct ksym_error *ksym_ordered_output_start(struct ksym_ordered_output *output,
					     struct ksym_text_sink sink, unsigned int jobs)
{
	*output = (struct ksym_ordered_output){
		.sink = sink,
		.early = output->early,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	while (output->early.len < (size_t)EARLY_TEXTS_PER_JOB * jobs)
		KSYM_TRY_ALLOC(ksym_vec_push(
			&output->early,
			(struct ksym_early_text){ .passed = PTHREAD_COND_INITIALIZER }));
	return NULL;
}

static struct ksym_early_text *slot_of(const struct ksym_ordered_output *output, size_t number)
{
	return &output->early.at[number % output->early.len];
}

/* True if this slice is the next to emit. Otherwise it is parked, and `text` is left empty. */
static bool take_turn(struct ksym_ordered_output *output, size_t number, struct ksym_buf *text,
		      bool failed)
{
	struct ksym_early_text *slot = slot_of(output, number);
	bool is_due;

	pthread_mutex_lock(&output->lock);
	while (number - output->turn >= output->early.len)
		pthread_cond_wait(&slot->passed, &output->lock);
	is_due = number == output->turn;
	if (!is_due) {
		struct ksym_buf empty = slot->text;

		slot->text = *text;
		slot->is_ready = true;
		slot->failed = failed;
		*text = empty;
	}
	pthread_mutex_unlock(&output->lock);
	return is_due;
}

/* Advances the turn. Returns the next slice if it is parked, for the caller to emit. */
static struct ksym_early_text *pass_turn(struct ksym_ordered_output *output)
{
	struct ksym_early_text *next;

	pthread_mutex_lock(&output->lock);
	pthread_cond_broadcast(&slot_of(output, output->turn)->passed);
	next = slot_of(output, ++output->turn);
	if (next->is_ready)
		next->is_ready = false;
	else
		next = NULL;
	pthread_mutex_unlock(&output->lock);
	return next;
}

static void emit(struct ksym_ordered_output *output, struct ksym_buf *text, bool failed,
		 struct ksym_error **err)
{
	output->failed |= failed;
	if (!output->failed && text->len) {
		*err = output->sink.emit(output->sink.context, text->data, text->len);
		output->failed = *err;
	}
	text->len = 0;
}

struct ksym_error *ksym_ordered_output_submit(struct ksym_ordered_output *output, size_t number,
					      struct ksym_buf *text, struct ksym_error *err)
{
	if (!err && text->failed)
		err = ksym_error_nomem();
	if (!take_turn(output, number, text, err))
		return err;
	emit(output, text, err, &err);
	for (struct ksym_early_text *next; (next = pass_turn(output));)
		emit(output, &next->text, next->failed, &err);
	return err;
}

void ksym_ordered_output_free(struct ksym_ordered_output *output)
{
	ksym_vec_for_each(early, &output->early)
		ksym_buf_free(&early->text);
	ksym_vec_free(&output->early);
}

struct emission {
	ksym_format_fn *format;
	void *context;
	struct ksym_ordered_output output;
	struct ksym_buf texts[KSYM_MAX_JOBS];
};

static struct ksym_error *emit_slice(void *context, unsigned int worker, size_t index)
{
	struct emission *emission = context;
	/* A copy, since the buffers of neighbouring workers share a cache line. */
	struct ksym_buf text = emission->texts[worker];
	struct ksym_error *err = emission->format(emission->context, worker, index, &text);

	err = ksym_ordered_output_submit(&emission->output, index, &text, err);
	emission->texts[worker] = text;
	return err;
}

struct ksym_error *ksym_parallel_emit(unsigned int jobs, size_t count, ksym_format_fn *format,
				      void *context, const struct ksym_text_sink *sink)
{
	struct emission emission = { format, context };
	struct ksym_error *err = ksym_ordered_output_start(&emission.output, *sink, jobs)
					 ?: ksym_parallel_for(jobs, count, emit_slice, &emission);

	ksym_ordered_output_free(&emission.output);
	for (size_t i = 0; i < ARRAY_SIZE(emission.texts); i++)
		ksym_buf_free(&emission.texts[i]);
	return err;
}
