// SPDX-License-Identifier: MIT
/* Version 1 of the schema of `perf data convert --to-json`. */
#include <time.h>

#include "base/json.h"
#include "output/export/stream.h"

static void put_feature_text(struct ksym_buf *out, const char *key,
			     const struct ksym_perf_header *header, unsigned int feature)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, feature);

	ksym_json_string(out, key, ksym_perf_cursor_string(&in));
}

static void put_date(struct ksym_buf *out, const char *key, time_t seconds)
{
	char text[64];
	struct tm date;

	if (!gmtime_r(&seconds, &date) || !strftime(text, sizeof(text), "%FT%TZ", &date))
		text[0] = '\0';
	ksym_json_string(out, key, text);
}

static void put_opening(const struct ksym_perf_header *header, struct ksym_buf *out)
{
	struct ksym_cursor cpus = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_NRCPUS);
	struct ksym_cursor words = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_CMDLINE);
	uint32_t cpus_available = ksym_cursor_u32(&cpus);

	ksym_buf_puts(out, "{\"linux-perf-json-version\":1,\n\"headers\":{\"header-version\":1");
	put_date(out, "captured-on", (time_t)header->recorded_at);
	ksym_json_number(out, "data-offset", header->data_offset);
	ksym_json_number(out, "data-size", header->data_size);
	ksym_json_number(out, "feat-offset", header->data_offset + header->data_size);
	put_feature_text(out, "hostname", header, KSYM_PERF_FEATURE_HOSTNAME);
	put_feature_text(out, "os-release", header, KSYM_PERF_FEATURE_OSRELEASE);
	put_feature_text(out, "arch", header, KSYM_PERF_FEATURE_ARCH);
	put_feature_text(out, "cpu-desc", header, KSYM_PERF_FEATURE_CPUDESC);
	put_feature_text(out, "cpuid", header, KSYM_PERF_FEATURE_CPUID);
	ksym_json_number(out, "nrcpus-online", ksym_cursor_u32(&cpus));
	ksym_json_number(out, "nrcpus-avail", cpus_available);
	put_feature_text(out, "perf-version", header, KSYM_PERF_FEATURE_VERSION);

	ksym_json_open(out, "cmdline", '[');
	for (uint32_t count = ksym_cursor_u32(&words); count && words.left; count--)
		ksym_json_string(out, NULL, ksym_perf_cursor_string(&words));
	ksym_buf_puts(out, "]},\n\"samples\":[");
}

static struct ksym_error *put_names(const struct ksym_export *job KSYM_UNUSED,
				    const struct ksym_frame *frame, struct ksym_buf *out)
{
	if (frame->name) {
		ksym_buf_puts(out, ",\"symbol\":");
		ksym_buf_put_json(out, frame->name);
		ksym_json_string(out, "dso", frame->location.image->dso);
	}
	return NULL;
}

static struct ksym_error *put_entry(struct ksym_export_stream *stream, struct ksym_worker *worker,
				    uint64_t address, struct ksym_frame *frame)
{
	ksym_json_open(&worker->text, NULL, '{');
	ksym_json_address(&worker->text, "ip", address);
	KSYM_TRY(ksym_stream_put_frame(stream, worker, frame));
	ksym_buf_putc(&worker->text, '}');
	return NULL;
}

/* The schema starts with the sampled instruction, also where the chain does not. */
static struct ksym_error *put_chain(struct ksym_export_stream *stream, struct ksym_worker *worker,
				    const struct ksym_sample *sample)
{
	KSYM_TRY(put_entry(stream, worker, sample->fields.ip, sample->leaf));
	for (uint32_t i = 0; i < sample->depth; i++) {
		if (i || sample->addresses[i] != sample->fields.ip)
			KSYM_TRY(
				put_entry(stream, worker, sample->addresses[i], sample->frames[i]));
	}
	return NULL;
}

static struct ksym_error *put_sample(struct ksym_export_stream *stream, struct ksym_worker *worker,
				     const struct ksym_sample *sample)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	struct ksym_buf *out = &worker->text;

	ksym_buf_puts(out, "\n{");
	ksym_json_number(out, "timestamp", fields->time);
	ksym_buf_printf(out, ",\"pid\":%d,\"tid\":%d", fields->pid, fields->tid);
	if (fields->cpu >= 0)
		ksym_json_number(out, "cpu", (uint64_t)fields->cpu);
	ksym_json_string(out, "comm", sample->comm);
	ksym_json_open(out, "callchain", '[');
	KSYM_TRY(put_chain(stream, worker, sample));
	ksym_buf_puts(out, "]}");
	return NULL;
}

struct ksym_error *ksym_export_perf_json(const struct ksym_export *job)
{
	static const struct ksym_stream_format format = { .sample = put_sample,
							  .frame = put_names,
							  .opening = put_opening,
							  .separator = ",",
							  .closing = "\n]}\n" };

	return ksym_export_stream(job, &format);
}
