// SPDX-License-Identifier: MIT
/* `export --format json`: one sample a line. */
#include "base/json.h"

#include "analysis/function_set.h"
#include "output/export/stream.h"
#include "perfdata/off_cpu.h"
#include "replay/lines.h"
#include "replay/off_cpu.h"

static struct ksym_error *put_lines(const struct ksym_export *job, const struct ksym_frame *frame,
				    struct ksym_buf *out)
{
	bool demangle = ksym_replay_symbol_opts(job->replay)->demangle;
	const struct ksym_lines *lines;

	KSYM_TRY(ksym_frame_lines(job->replay, frame, &lines));
	ksym_json_open(out, "lines", '[');
	for (const struct ksym_line *line = lines->at; line && line < lines->at + lines->count;
	     line++) {
		ksym_json_open(out, NULL, '{');
		ksym_json_string(out, "function", ksym_line_function(line, demangle));
		ksym_json_string(out, "file", line->path);
		ksym_json_number(out, "line", line->line);
		ksym_buf_putc(out, '}');
	}
	ksym_buf_putc(out, ']');
	return NULL;
}

static struct ksym_error *put_frame(const struct ksym_export *job, const struct ksym_frame *frame,
				    struct ksym_buf *out)
{
	const struct ksym_image *image = frame->location.image;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf label = { 0 };
	const struct ksym_lines *lines;

	if (frame->name)
		KSYM_TRY(ksym_frame_put_label(frame, &label));
	ksym_buf_putc(out, '{');
	ksym_json_address(out, "address", frame->address);
	ksym_json_string(out, "symbol", frame->name);
	if (frame->name && !ksym_streq(ksym_buf_string(&label), frame->name))
		ksym_json_string(out, "label", ksym_buf_string(&label));
	if (frame->name)
		ksym_json_number(out, "offset", frame->answer.offset);
	else
		ksym_json_string(out, "reason", ksym_reason_name(frame->answer.reason));
	ksym_json_string(out, "dso", image->path);
	ksym_json_string(out, "kind", ksym_code_styles[ksym_code_kind_of(frame)].word);
	KSYM_TRY(ksym_frame_inlines(job->replay, frame, job->filter.inlines, &lines));
	if (lines->count || job->filter.inlines == KSYM_INLINES_ALL)
		KSYM_TRY(put_lines(job, frame, out));
	ksym_buf_putc(out, '}');
	return NULL;
}

static void put_wait(const struct ksym_wait_share *wait, struct ksym_buf *out)
{
	const struct ksym_waker *waker = &wait->waker;

	ksym_json_open(out, "wait", '{');
	for (size_t state = KSYM_WAIT_SLEEPING; state < KSYM_WAIT_STATES; state++)
		ksym_json_number(out, ksym_wait_state_names[state], wait->times[state]);
	ksym_json_string(out, "waker", ksym_waker_name(waker));
	ksym_json_number_if(out, "waker_tid", (uint64_t)waker->tid,
			    waker->kind == KSYM_WAKER_THREAD && waker->tid >= 0);
	ksym_json_string(out, "waker_symbol", waker->frame ? waker->frame->name : NULL);
	ksym_buf_putc(out, '}');
}

static struct ksym_error *put_sample(struct ksym_export_stream *stream, struct ksym_worker *worker,
				     const struct ksym_sample *sample)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	struct ksym_buf *out = &worker->text;
	uint32_t depth;
	struct ksym_frame *const *frames = ksym_sample_frames(sample, &depth);
	const char *trace;

	ksym_buf_putc(out, '{');
	ksym_json_string(out, "event", fields->event->name);
	ksym_json_number_if(out, "time", fields->time,
			    (fields->event->attr.sample_type & PERF_SAMPLE_TIME) &&
				    !ksym_is_time_of_total(fields->time));
	ksym_json_number_if(out, "pid", (uint64_t)fields->pid, fields->pid >= 0);
	ksym_json_number_if(out, "tid", (uint64_t)fields->tid, fields->tid >= 0);
	ksym_json_number_if(out, "cpu", (uint64_t)fields->cpu, fields->cpu >= 0);
	ksym_json_string(out, "comm", sample->comm);
	ksym_json_number(out, "period", fields->period);
	if (sample->wait)
		put_wait(sample->wait, out);
	KSYM_TRY(ksym_stream_trace(stream, worker, sample, &trace));
	if (trace)
		ksym_json_string(out, "trace", trace);

	ksym_json_bool(out, "cut", sample->cut);
	ksym_json_open(out, "frames", '[');
	for (uint32_t i = 0; i < depth; i++) {
		if (i)
			ksym_buf_putc(out, ',');
		KSYM_TRY(ksym_stream_put_frame(stream, worker, frames[i]));
	}
	ksym_buf_puts(out, "]}\n");
	return NULL;
}

struct ksym_error *ksym_export_json(const struct ksym_export *job)
{
	static const struct ksym_stream_format format = {
		.sample = put_sample, .frame = put_frame, .separator = "", .closing = ""
	};

	return ksym_export_stream(job, &format);
}
