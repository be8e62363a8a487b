// SPDX-License-Identifier: MIT
/*
 * The second pass over a file, for a serial visitor. That stays on the calling thread, while a
 * second one reads and sorts the next batches, and emits the text of the previous ones.
 */
#include "base/pipeline.h"
#include "replay/merger.h"

enum {
	SLOTS = 3,    /* one more than the threads, so that neither waits for the other to wake */
	SLICE = 1024, /* records */
	MOST_UNWRITTEN_BYTES = 2 << 20,
};

/* Batch n is in slot n % SLOTS. Task n empties that slot, and fills it again. */
struct slot {
	struct ksym_batch batch;
	struct ksym_buf text;
	size_t chunks_read;
	bool is_last;
	struct ksym_error *error; /* of reading it; the text of earlier batches is still due */
	char padding[128];	  /* so that the two threads write to no common cache line */
};

struct serial_pass {
	struct ksym_merger merger;
	bool is_read;
	struct slot slots[SLOTS];
};

static struct ksym_error *emit(const struct ksym_visitor *visitor, struct ksym_buf *text)
{
	size_t size = text->len;

	KSYM_TRY_ALLOC(!text->failed);
	text->len = 0;
	return size ? visitor->emit(visitor->context, text->data, size) : NULL;
}

static struct ksym_error *refill_slot(void *context, size_t number)
{
	struct serial_pass *serial = context;
	struct ksym_merger *merger = &serial->merger;
	struct slot *slot = &serial->slots[number % SLOTS];

	KSYM_TRY(emit(merger->buffer.pass->visitor, &slot->text));
	ksym_chunks_release(&slot->batch.spent);
	if (serial->is_read)
		return NULL;
	slot->error = merger->buffer.refill(&merger->buffer)
			      ?: ksym_reorder_buffer_take(&merger->buffer, merger->complete_up_to,
							  &slot->batch);
	slot->chunks_read = merger->chunks_read;
	slot->is_last = serial->is_read = slot->error || merger->complete_up_to == UINT64_MAX;
	return NULL;
}

/* If the visitor fails, the worker's text ends with the last whole slice. */
static struct ksym_error *visit_batch(struct serial_pass *serial, struct ksym_pipeline *pipeline,
				      size_t number)
{
	const struct ksym_pass *pass = serial->merger.buffer.pass;
	struct ksym_pass_worker *worker = &pass->replay->workers[0];
	struct slot *slot = &serial->slots[number % SLOTS];
	struct ksym_buf *text = &worker->visible.text;
	size_t count = slot->batch.records.len;

	KSYM_TRY(KSYM_TAKE(slot->error));
	ksym_visit_progress(pass, slot->chunks_read);
	KSYM_TRY(ksym_batch_prepare(&slot->batch, pass, &serial->merger.buffer.group_reads));
	for (size_t first = 0; first < count; first += SLICE) {
		size_t whole = text->len, end = KSYM_MIN(first + SLICE, count);
		struct ksym_error *err = ksym_batch_visit(&slot->batch, pass, worker, first, end);

		if (err) {
			text->len = KSYM_MIN(text->len, whole);
			return err;
		}
		if (pass->visitor->emit && text->len > MOST_UNWRITTEN_BYTES) {
			KSYM_TRY(ksym_pipeline_wait(pipeline, number + SLOTS));
			KSYM_TRY(emit(pass->visitor, text));
		}
	}
	return NULL;
}

static struct ksym_error *visit_batches(void *context, struct ksym_pipeline *pipeline)
{
	struct serial_pass *serial = context;
	const struct ksym_pass *pass = serial->merger.buffer.pass;
	struct ksym_buf *text = &pass->replay->workers[0].visible.text;
	struct ksym_error *err = NULL, *unwritten;
	size_t number = 0;

	ksym_pipeline_allow(pipeline, SLOTS);
	for (bool is_last = false; !is_last && !err; number++) {
		struct slot *slot = &serial->slots[number % SLOTS];

		KSYM_TRY(ksym_pipeline_wait(pipeline, number + 1));
		is_last = slot->is_last;
		err = visit_batch(serial, pipeline, number);
		if (pass->visitor->emit) {
			const struct ksym_buf emptied = slot->text;

			slot->text = *text;
			*text = emptied;
		}
		ksym_pipeline_allow(pipeline, number + 1 + SLOTS);
	}
	unwritten = ksym_pipeline_wait(pipeline, number + SLOTS);
	if (err)
		ksym_error_free(KSYM_TAKE(unwritten));
	return err ?: unwritten;
}

struct ksym_error *ksym_pass_serial(struct ksym_pass *pass)
{
	struct serial_pass serial = { 0 };
	struct ksym_error *err = ksym_merger_init(&serial.merger, pass);

	if (!err)
		err = ksym_pipeline_run(serial.merger.plans.len > 1 ? pass->replay->jobs : 1,
					visit_batches, refill_slot, &serial);
	for (size_t i = 0; i < SLOTS; i++) {
		ksym_batch_free(&serial.slots[i].batch);
		ksym_buf_free(&serial.slots[i].text);
		ksym_error_free(serial.slots[i].error);
	}
	ksym_merger_free(&serial.merger);
	return err;
}
