// SPDX-License-Identifier: MIT
#include "output/export/stream.h"

#include "replay/trace_fields.h"

struct frame_text {
	size_t len;
	char text[];
};

struct worker_state {
	struct ksym_arena texts;
	struct ksym_buf scratch;
};

struct ksym_export_stream {
	const struct ksym_export *job;
	const struct ksym_stream_format *format;
	struct worker_state *worker_states; /* one for each worker */
	bool opened, has_samples;
};

static void stream_free(struct ksym_export_stream *stream)
{
	for (size_t i = 0; stream->worker_states && i < ksym_replay_jobs(stream->job->replay);
	     i++) {
		ksym_arena_free(&stream->worker_states[i].texts);
		ksym_buf_free(&stream->worker_states[i].scratch);
	}
	free(stream->worker_states);
}

struct ksym_error *ksym_stream_put_frame(struct ksym_export_stream *stream,
					 struct ksym_worker *worker, struct ksym_frame *frame)
{
	struct frame_text *known = atomic_load_explicit(&frame->memo, memory_order_acquire);
	struct worker_state *worker_state = &stream->worker_states[worker->number];

	if (unlikely(!known)) {
		worker_state->scratch.len = 0;
		KSYM_TRY(stream->format->frame(stream->job, frame, &worker_state->scratch));
		known = ksym_arena_alloc(&worker_state->texts,
					 sizeof(*known) + worker_state->scratch.len);
		KSYM_TRY_ALLOC(known && ksym_buf_reserve(&worker_state->scratch, 0) &&
			       !worker_state->scratch.failed);
		known->len = worker_state->scratch.len;
		memcpy(known->text, worker_state->scratch.data, known->len);
		atomic_store_explicit(&frame->memo, known, memory_order_release);
	}
	ksym_buf_put(&worker->text, known->text, known->len);
	return NULL;
}

struct ksym_error *ksym_stream_trace(struct ksym_export_stream *stream, struct ksym_worker *worker,
				     const struct ksym_sample *sample, const char **out)
{
	struct ksym_buf *text = &stream->worker_states[worker->number].scratch;
	struct ksym_tracepoint *tracepoint = NULL;

	*out = NULL;
	if (sample->fields.event->attr.type == PERF_TYPE_TRACEPOINT && sample->fields.raw.size)
		KSYM_TRY(ksym_tracepoints_get(ksym_replay_tracepoints(stream->job->replay),
					      sample->fields.event, &tracepoint));
	if (!tracepoint)
		return NULL;

	text->len = 0;
	KSYM_TRY(ksym_worker_count_code_fields(worker, sample, tracepoint));
	KSYM_TRY(ksym_worker_print_trace(worker, sample, tracepoint, text));
	*out = ksym_buf_string(text);
	KSYM_TRY_ALLOC(!text->failed);
	return NULL;
}

/* Every sample starts with the separator, since no worker knows whether its own is the first. */
static struct ksym_error *put_sample(void *context, struct ksym_worker *worker,
				     const struct ksym_sample *sample)
{
	struct ksym_export_stream *stream = context;

	if (!ksym_export_filter_has_event(&stream->job->filter, sample->fields.event))
		return NULL;
	ksym_buf_puts(&worker->text, stream->format->separator);
	return stream->format->sample(stream, worker, sample);
}

static struct ksym_error *open_output(void *context)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };
	struct ksym_export_stream *stream = context;

	if (stream->opened || !stream->format->opening)
		return NULL;
	stream->opened = true;
	stream->format->opening(ksym_replay_header(stream->job->replay), &out);
	return ksym_text_flush(&stream->job->sink, &out);
}

static struct ksym_error *emit(void *context, const char *text, size_t size)
{
	struct ksym_export_stream *stream = context;
	size_t skipped = stream->has_samples ? 0 : strlen(stream->format->separator);

	if (!size)
		return NULL;
	stream->has_samples = true;
	return stream->job->sink.emit(stream->job->sink.context, text + skipped, size - skipped);
}

struct ksym_error *ksym_export_stream(const struct ksym_export *job,
				      const struct ksym_stream_format *format)
{
	KSYM_AUTO(stream_free) struct ksym_export_stream stream = { job, format };
	struct ksym_visitor visitor =
		ksym_export_filter_visitor(&job->filter, KSYM_ORDER_TEXT, &stream);

	stream.worker_states = calloc(ksym_replay_jobs(job->replay), sizeof(*stream.worker_states));
	KSYM_TRY_ALLOC(stream.worker_states);
	visitor.sample = put_sample;
	visitor.follows_jit_maps = true;
	visitor.between = open_output;
	visitor.emit = emit;
	KSYM_TRY(ksym_replay_run(job->replay, &visitor));
	KSYM_TRY(ksym_export_filter_check_event(&job->filter, job->replay));

	KSYM_TRY(open_output(&stream));
	return job->sink.emit(job->sink.context, format->closing, strlen(format->closing));
}
