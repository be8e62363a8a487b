// SPDX-License-Identifier: MIT
#include "output/export/stream.h"

struct frame_text {
	size_t len;
	char text[];
};

struct desk {
	struct ksym_arena texts;
	struct ksym_buf scratch;
};

struct ksym_export_stream {
	const struct ksym_export *job;
	const struct ksym_stream_format *format;
	struct desk *desks; /* one for each worker */
	bool opened, has_samples;
};

static void stream_free(struct ksym_export_stream *stream)
{
	for (size_t i = 0; stream->desks && i < ksym_timeline_jobs(stream->job->timeline); i++) {
		ksym_arena_free(&stream->desks[i].texts);
		ksym_buf_free(&stream->desks[i].scratch);
	}
	free(stream->desks);
}

struct ksym_error *ksym_stream_put_frame(struct ksym_export_stream *stream,
					 struct ksym_worker *worker, struct ksym_frame *frame)
{
	struct frame_text *known = atomic_load_explicit(&frame->memo, memory_order_acquire);
	struct desk *desk = &stream->desks[worker->number];

	if (unlikely(!known)) {
		desk->scratch.len = 0;
		KSYM_TRY(stream->format->frame(stream->job, frame, &desk->scratch));
		known = ksym_arena_alloc(&desk->texts, sizeof(*known) + desk->scratch.len);
		KSYM_TRY_ALLOC(known && ksym_buf_reserve(&desk->scratch, 0) &&
			       !desk->scratch.failed);
		known->len = desk->scratch.len;
		memcpy(known->text, desk->scratch.data, known->len);
		atomic_store_explicit(&frame->memo, known, memory_order_release);
	}
	ksym_buf_put(&worker->text, known->text, known->len);
	return NULL;
}

struct ksym_error *ksym_stream_trace(struct ksym_export_stream *stream, struct ksym_worker *worker,
				     const struct ksym_sample *sample, const char **out)
{
	struct ksym_buf *text = &stream->desks[worker->number].scratch;
	struct ksym_tracepoint *tracepoint = NULL;

	*out = NULL;
	if (sample->fields.event->attr.type == PERF_TYPE_TRACEPOINT && sample->fields.raw.size)
		KSYM_TRY(ksym_tracepoints_get(ksym_timeline_tracepoints(stream->job->timeline),
					      sample->fields.event, &tracepoint));
	if (!tracepoint)
		return NULL;

	text->len = 0;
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

	if (!ksym_selection_has_event(&stream->job->selection, sample->fields.event))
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
	stream->format->opening(ksym_timeline_header(stream->job->timeline), &out);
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
		ksym_selection_visitor(&job->selection, KSYM_ORDER_TEXT, &stream);

	stream.desks = calloc(ksym_timeline_jobs(job->timeline), sizeof(*stream.desks));
	KSYM_TRY_ALLOC(stream.desks);
	visitor.sample = put_sample;
	visitor.between = open_output;
	visitor.emit = emit;
	KSYM_TRY(ksym_timeline_replay(job->timeline, &visitor));
	KSYM_TRY(ksym_selection_check_event(&job->selection, job->timeline));

	KSYM_TRY(open_output(&stream));
	return job->sink.emit(job->sink.context, format->closing, strlen(format->closing));
}
