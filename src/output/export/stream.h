/* SPDX-License-Identifier: MIT */
/* Writes a format that has one entry a sample. It uses all workers, and formats a frame once. */
#ifndef KSYM_OUTPUT_EXPORT_STREAM_H
#define KSYM_OUTPUT_EXPORT_STREAM_H

#include "output/export/export.h"

struct ksym_export_stream;

struct ksym_stream_format {
	/* Appends to the worker's text. */
	struct ksym_error *(*sample)(struct ksym_export_stream *stream, struct ksym_worker *worker,
				     const struct ksym_sample *sample);
	/* Appends to an empty buffer. */
	struct ksym_error *(*frame)(const struct ksym_export *job, const struct ksym_frame *frame,
				    struct ksym_buf *out);
	/* What comes before the samples (optional), between two, and after them. */
	void (*opening)(const struct ksym_perf_header *header, struct ksym_buf *out);
	const char *separator, *closing;
};

struct ksym_error *ksym_export_stream(const struct ksym_export *job,
				      const struct ksym_stream_format *format);

/* For a format's `sample`. */
struct ksym_error *ksym_stream_put_frame(struct ksym_export_stream *stream,
					 struct ksym_worker *worker, struct ksym_frame *frame);
/* The text of a tracepoint's sample, until the worker's next call; NULL for other events. */
struct ksym_error *ksym_stream_trace(struct ksym_export_stream *stream, struct ksym_worker *worker,
				     const struct ksym_sample *sample, const char **out);

#endif
