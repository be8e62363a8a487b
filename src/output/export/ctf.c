// SPDX-License-Identifier: MIT
/*
 * The functions that write an event's fields also declare them in the metadata, so the two cannot
 * disagree. Every field is aligned to a byte, and has this machine's byte order.
 */
#include "output/export/ctf.h"

#include <ctype.h>
#include <inttypes.h>

#include "output/export/export.h"
#include "replay/gaps.h"

#define PACKET_MAGIC 0xc1fc1fc1

enum {
	PACKET_SIZE = 32 << 10, /* a packet ends with the event that passes this */
	PACKET_HEADER_SIZE = 2 * sizeof(uint32_t) + 5 * sizeof(uint64_t),
	MOST_CPUS = 8192,
};

/* The ids of the events that --all adds. Those of the recording's events follow. */
enum record_id {
	ID_COMM,
	ID_EXIT,
	ID_FORK,
	ID_MMAP,
	ID_MMAP2,
	FIRST_SAMPLE_ID
};

enum format {
	UNSIGNED = 0,
	SIGNED = 1 << 0,
	HEX = 1 << 1,
};

struct fields {
	struct ksym_buf *out;
	struct ksym_strings *declared; /* the event's names so far; NULL to write values */
};

/* One CPU's events. */
struct stream {
	struct ksym_buf events;
	uint64_t first_time, last_time;
	uint64_t lost; /* since the start */
	bool has_packets;
};

struct trace {
	struct ksym_replay *replay;
	const struct ksym_ctf_opts *opts;
	KSYM_VEC(struct stream) streams;
	uint64_t lost; /* in all streams */
};

static void put_integer(struct ksym_buf *out, uint64_t value, size_t size)
{
	ksym_buf_put(out, (const char *)&value + (KSYM_HOST_BIG_ENDIAN ? sizeof(value) - size : 0),
		     size);
}

/* Readers drop the first underscore, which keeps a name such as "event" from being a keyword. */
static const char *unique_name(struct fields *fields, const char *name, const char *suffix)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	const char *unique;

	ksym_buf_putc(&text, '_');
	for (; *name; name++)
		ksym_buf_putc(&text, isalnum((unsigned char)*name) ? *name : '_');
	ksym_buf_puts(&text, suffix);
	while (!text.failed && ksym_strings_hold(fields->declared, ksym_buf_string(&text)))
		ksym_buf_printf(&text, "_dupl_%zu", fields->declared->index.count);
	unique = text.failed ? NULL : ksym_strings_intern(fields->declared, text.data, text.len);
	fields->out->failed |= !unique;
	return unique ?: "";
}

static void declare_integer(struct ksym_buf *out, size_t size, unsigned int format)
{
	ksym_buf_printf(out, "\t\tinteger { size = %zu; align = 8; signed = %s; base = %d; } ",
			8 * size, format & SIGNED ? "true" : "false", format & HEX ? 16 : 10);
}

static void put_number(struct fields *fields, const char *name, uint64_t value, size_t size,
		       unsigned int format)
{
	if (!fields->declared) {
		put_integer(fields->out, value, size);
		return;
	}
	declare_integer(fields->out, size, format);
	ksym_buf_printf(fields->out, "%s;\n", unique_name(fields, name, ""));
}

static void put_string(struct fields *fields, const char *name, const char *text, size_t len)
{
	if (fields->declared) {
		ksym_buf_printf(fields->out, "\t\tstring %s;\n", unique_name(fields, name, ""));
		return;
	}
	ksym_buf_put(fields->out, text, len ? strnlen(text, len) : 0);
	ksym_buf_putc(fields->out, '\0');
}

/* The number of elements, as NAME_size, and then the elements. */
static void put_sequence(struct fields *fields, const char *name, struct ksym_bytes bytes,
			 size_t each, bool swap, unsigned int format)
{
	size_t count = bytes.size / each;
	const char *size_name;

	if (!fields->declared) {
		put_integer(fields->out, count, sizeof(uint32_t));
		for (size_t at = 0; swap && at < count * each; at++)
			ksym_buf_putc(fields->out, (char)bytes.data[at ^ (each - 1)]);
		ksym_buf_put(fields->out, bytes.data, swap ? 0 : count * each);
		return;
	}
	size_name = unique_name(fields, name, "_size");
	declare_integer(fields->out, sizeof(uint32_t), UNSIGNED);
	ksym_buf_printf(fields->out, "%s;\n", size_name);
	declare_integer(fields->out, each, format);
	ksym_buf_printf(fields->out, "%s[%s];\n", unique_name(fields, name, ""), size_name);
}

static bool is_integer_size(size_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* From the "[N]" in the declaration; an array without one is taken as bytes. */
static size_t element_size(const struct ksym_trace_field *field)
{
	const char *bracket = strrchr(field->declaration, '[');
	size_t count = bracket ? strtoul(bracket + 1, NULL, 0) : 0;

	return count && is_integer_size(field->size / count) ? field->size / count : 1;
}

static void put_trace_field(struct fields *fields, const struct ksym_trace_field *field,
			    struct ksym_bytes raw)
{
	unsigned int format = (field->is_signed ? SIGNED : 0) | (field->is_address ? HEX : 0);
	struct ksym_bytes bytes = ksym_trace_bytes(field, raw);

	if (field->is_string)
		put_string(fields, field->name, (const char *)bytes.data, bytes.size);
	else if (field->is_array || field->place != KSYM_TRACE_INLINE ||
		 !is_integer_size(field->size))
		put_sequence(fields, field->name, bytes, element_size(field), field->swap, format);
	else
		put_number(fields, field->name, ksym_trace_number(field, raw), field->size, format);
}

static struct ksym_error *put_sample_fields(const struct trace *trace, struct fields *fields,
					    const struct ksym_perf_sample *sample)
{
	const struct {
		uint64_t bits;
		const char *name;
		uint64_t value;
		size_t size;
		unsigned int format;
	} numbers[] = {
		{ PERF_SAMPLE_IP, "perf_ip", sample->ip, 8, HEX },
		{ PERF_SAMPLE_TID, "perf_tid", (uint32_t)sample->tid, 4, SIGNED },
		{ PERF_SAMPLE_TID, "perf_pid", (uint32_t)sample->pid, 4, SIGNED },
		{ PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER, "perf_id", sample->id, 8 },
		{ PERF_SAMPLE_PERIOD, "perf_period", sample->period, 8 },
		{ PERF_SAMPLE_ADDR, "perf_addr", sample->addr, 8, HEX },
		{ PERF_SAMPLE_WEIGHT_TYPE, "perf_weight", sample->weight, 8 },
		{ PERF_SAMPLE_DATA_SRC, "perf_data_src", sample->data_src, 8 },
	};
	const struct ksym_perf_words *chain = &sample->callchain;
	uint64_t type = sample->event->attr.sample_type;
	struct ksym_tracepoint *tracepoint;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (type & numbers[i].bits)
			put_number(fields, numbers[i].name, numbers[i].value, numbers[i].size,
				   numbers[i].format);
	}
	if (type & PERF_SAMPLE_CALLCHAIN)
		put_sequence(fields, "perf_callchain",
			     (struct ksym_bytes){ chain->data, 8 * (size_t)chain->count }, 8,
			     chain->swap, HEX);
	if (!(type & PERF_SAMPLE_RAW))
		return NULL;

	KSYM_TRY(ksym_tracepoints_get(ksym_replay_tracepoints(trace->replay), sample->event,
				      &tracepoint));
	if (!tracepoint) {
		put_sequence(fields, "raw_data", sample->raw, 1, false, HEX);
		return NULL;
	}
	ksym_vec_for_each(field, ksym_tracepoint_fields(tracepoint))
		put_trace_field(fields, field, sample->raw);
	return NULL;
}

static void put_record_fields(struct fields *fields, enum record_id id,
			      const struct ksym_perf_sideband *record)
{
	bool is_task = id == ID_FORK || id == ID_EXIT;

	put_number(fields, "pid", (uint32_t)record->pid, 4, SIGNED);
	if (is_task)
		put_number(fields, "ppid", (uint32_t)record->task.ppid, 4, SIGNED);
	put_number(fields, "tid", (uint32_t)record->tid, 4, SIGNED);
	if (is_task) {
		put_number(fields, "ptid", (uint32_t)record->task.ptid, 4, SIGNED);
		put_number(fields, "time", record->task.time, 8, UNSIGNED);
	} else if (id == ID_COMM) {
		put_string(fields, "comm", record->comm.name, KSYM_PERF_MAX_RECORD_SIZE);
	} else {
		put_number(fields, "start", record->mmap.start, 8, HEX);
		put_string(fields, "filename", record->mmap.path, KSYM_PERF_MAX_RECORD_SIZE);
	}
}

static struct ksym_error *end_packet(struct trace *trace, struct stream *stream)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf packet = { 0 };
	uint64_t bits = 8 * ((uint64_t)PACKET_HEADER_SIZE + stream->events.len);
	size_t cpu = (size_t)(stream - trace->streams.at);
	char name[sizeof(KSYM_CTF_STREAM_PREFIX) + 20];

	put_integer(&packet, PACKET_MAGIC, sizeof(uint32_t));
	put_integer(&packet, stream->first_time, sizeof(uint64_t));
	put_integer(&packet, stream->last_time, sizeof(uint64_t));
	put_integer(&packet, bits, sizeof(uint64_t));
	put_integer(&packet, bits, sizeof(uint64_t));
	put_integer(&packet, stream->lost, sizeof(uint64_t));
	put_integer(&packet, cpu, sizeof(uint32_t));
	ksym_buf_put(&packet, stream->events.data, stream->events.len);
	KSYM_TRY_ALLOC(!packet.failed && !stream->events.failed);
	stream->events.len = 0;
	stream->first_time = stream->last_time;
	stream->has_packets = true;

	snprintf(name, sizeof(name), KSYM_CTF_STREAM_PREFIX "%zu", cpu);
	return trace->opts->append(trace->opts->context, name, &packet);
}

static struct ksym_error *find_stream(struct trace *trace, int32_t cpu, struct stream **out)
{
	size_t index = (size_t)KSYM_MAX(cpu, 0);

	if (index >= MOST_CPUS)
		return ksym_error_new("%s: CPU %zu is past the limit of %d CPUs",
				      ksym_replay_path(trace->replay), index, MOST_CPUS);
	while (trace->streams.len <= index)
		KSYM_TRY_ALLOC(ksym_vec_push(&trace->streams, (struct stream){ 0 }));
	*out = &trace->streams.at[index];
	return NULL;
}

/* A record without a usable time takes that of the one before: times may not fall. */
static void advance(struct stream *stream, uint64_t time)
{
	if (time <= INT64_MAX)
		stream->last_time = KSYM_MAX(stream->last_time, time);
}

/* Readers take a loss from the difference between two packets, and place it between their ends. */
static struct ksym_error *put_loss(struct trace *trace, int32_t cpu, uint64_t time, uint64_t count)
{
	struct stream *stream;

	if (!count)
		return NULL;
	KSYM_TRY(find_stream(trace, cpu, &stream));
	if (!stream->events.len && !stream->has_packets) {
		advance(stream, time);
		stream->first_time = stream->last_time;
	}
	if (stream->events.len || !stream->has_packets)
		KSYM_TRY(end_packet(trace, stream));
	advance(stream, time);
	stream->lost = ksym_add_saturated(stream->lost, count);
	trace->lost = ksym_add_saturated(trace->lost, count);
	return end_packet(trace, stream);
}

static struct ksym_error *start_event(struct trace *trace, uint32_t id, int32_t cpu, uint64_t time,
				      struct fields *fields)
{
	struct stream *stream;

	KSYM_TRY(find_stream(trace, cpu, &stream));
	if (stream->events.len >= PACKET_SIZE)
		KSYM_TRY(end_packet(trace, stream));
	advance(stream, time);
	if (!stream->events.len)
		stream->first_time = stream->last_time;
	put_integer(&stream->events, id, sizeof(uint32_t));
	put_integer(&stream->events, stream->last_time, sizeof(uint64_t));
	fields->out = &stream->events;
	return NULL;
}

static struct ksym_error *put_sample(void *trace, struct ksym_worker *worker KSYM_UNUSED,
				     const struct ksym_sample *located)
{
	const struct ksym_perf_sample *sample = &located->fields;
	struct fields fields = { 0 };

	KSYM_TRY(start_event(trace, FIRST_SAMPLE_ID + sample->event->index, sample->cpu,
			     sample->time, &fields));
	return put_sample_fields(trace, &fields, sample);
}

static struct ksym_error *put_record(void *trace, struct ksym_worker *worker KSYM_UNUSED,
				     const struct ksym_perf_sideband *record,
				     const char *comm KSYM_UNUSED)
{
	struct fields fields = { 0 };
	enum ksym_loss loss = ksym_record_loss(record);
	enum record_id id;

	if (loss == KSYM_LOST_IN_RING || loss == KSYM_LOST_DROPPED)
		return put_loss(trace, record->cpu, record->time, record->lost.count);
	if (!((const struct trace *)trace)->opts->all)
		return NULL;
	if (record->type == PERF_RECORD_MMAP)
		id = record->mmap.is_mmap2 ? ID_MMAP2 : ID_MMAP;
	else if (record->type == PERF_RECORD_COMM)
		id = ID_COMM;
	else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
		id = record->type == PERF_RECORD_FORK ? ID_FORK : ID_EXIT;
	else
		return NULL;
	KSYM_TRY(start_event(trace, id, record->cpu, record->time, &fields));
	put_record_fields(&fields, id, record);
	return NULL;
}

static void put_text_attribute(struct ksym_buf *out, const char *name, const char *text)
{
	ksym_buf_printf(out, "\t%s = \"", name);
	for (; *text; text++) {
		if (*text < ' ' || *text > '~' || *text == '"' || *text == '\\')
			ksym_buf_printf(out, "\\%03o", (unsigned char)*text);
		else
			ksym_buf_putc(out, *text);
	}
	ksym_buf_puts(out, "\";\n");
}

static void declare_trace(const struct trace *trace, struct ksym_buf *out)
{
	const struct ksym_perf_header *header = ksym_replay_header(trace->replay);
	struct ksym_cursor version = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_VERSION);
	uint64_t offset = trace->opts->time_of_day ? ksym_wall_time(header, 0, 0) : 0;

	ksym_buf_printf(
		out,
		"/* CTF 1.8 */\n\n"
		"typealias integer { size = 32; align = 8; signed = false; } := uint32_t;\n"
		"typealias integer { size = 64; align = 8; signed = false; } := uint64_t;\n\n"
		"trace {\n\tmajor = 1;\n\tminor = 8;\n\tbyte_order = %s;\n"
		"\tpacket.header := struct { uint32_t magic; };\n};\n\nenv {\n",
		KSYM_HOST_BIG_ENDIAN ? "be" : "le");
	put_text_attribute(out, "host", header->hostname ?: "");
	put_text_attribute(out, "sysname", "Linux");
	put_text_attribute(out, "release", header->release ?: "");
	put_text_attribute(out, "version", ksym_perf_cursor_string(&version));
	put_text_attribute(out, "machine", header->machine ?: "");
	put_text_attribute(out, "domain", "kernel");
	/* Trace Compass knows the events' layout by this name. */
	put_text_attribute(out, "tracer_name", "perf");
	ksym_buf_printf(out,
			"};\n\nclock {\n\tname = perf_clock;\n\tfreq = 1000000000;\n"
			"\toffset_s = %" PRIu64 ";\n\toffset = %" PRIu64
			";\n\tabsolute = %s;\n};\n\n"
			"typealias integer { size = 64; align = 8; signed = false; "
			"map = clock.perf_clock.value; } := time_t;\n\n"
			"stream {\n\tpacket.context := struct {\n"
			"\t\ttime_t timestamp_begin;\n\t\ttime_t timestamp_end;\n"
			"\t\tuint64_t content_size;\n\t\tuint64_t packet_size;\n"
			"\t\tuint64_t events_discarded;\n\t\tuint32_t cpu_id;\n\t};\n"
			"\tevent.header := struct { uint32_t id; time_t timestamp; };\n};\n",
			offset / KSYM_NSEC_PER_SEC, offset % KSYM_NSEC_PER_SEC,
			trace->opts->time_of_day ? "true" : "false");
}

static struct ksym_error *declare_event(const struct trace *trace, uint32_t id,
					struct ksym_buf *out)
{
	static const char *const names[FIRST_SAMPLE_ID] = { "perf_comm", "perf_exit", "perf_fork",
							    "perf_mmap", "perf_mmap2" };
	KSYM_AUTO(ksym_strings_free) struct ksym_strings declared = { 0 };
	struct fields fields = { out, &declared };
	struct ksym_perf_sample sample = { 0 };

	if (id >= FIRST_SAMPLE_ID)
		sample.event = ksym_replay_header(trace->replay)->events.at[id - FIRST_SAMPLE_ID];
	ksym_buf_printf(out, "\nevent {\n\tid = %u;\n", id);
	put_text_attribute(out, "name", sample.event ? sample.event->name : names[id]);
	ksym_buf_puts(out, "\tfields := struct {\n");
	if (sample.event)
		KSYM_TRY(put_sample_fields(trace, &fields, &sample));
	else
		put_record_fields(&fields, id, &(struct ksym_perf_sideband){ 0 });
	ksym_buf_puts(out, "\t};\n};\n");
	return NULL;
}

static void trace_free(struct trace *trace)
{
	ksym_vec_for_each(stream, &trace->streams)
		ksym_buf_free(&stream->events);
	ksym_vec_free(&trace->streams);
}

struct ksym_error *ksym_export_ctf(struct ksym_replay *replay, const struct ksym_ctf_opts *opts)
{
	const struct ksym_perf_header *header = ksym_replay_header(replay);
	KSYM_AUTO(trace_free) struct trace trace = { replay, opts };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf metadata = { 0 };
	struct ksym_visitor visitor = {
		.order = KSYM_ORDER_SERIAL,
		.filter = opts->filter,
		.context = &trace,
		.sample = put_sample,
		.sideband = put_record,
		.progress = opts->progress,
	};
	uint64_t lost;

	KSYM_TRY(ksym_replay_run(replay, &visitor));
	/* A ring that was still full at the end has no LOST record. */
	lost = ksym_replay_totals(replay).lost_samples;
	if (lost > trace.lost && !opts->filter.time)
		KSYM_TRY(put_loss(&trace, 0, 0, lost - trace.lost));
	ksym_vec_for_each(stream, &trace.streams) {
		if (stream->events.len || stream->events.failed)
			KSYM_TRY(end_packet(&trace, stream));
	}

	declare_trace(&trace, &metadata);
	for (uint32_t id = opts->all ? 0 : FIRST_SAMPLE_ID;
	     id < FIRST_SAMPLE_ID + header->events.len; id++)
		KSYM_TRY(declare_event(&trace, id, &metadata));
	KSYM_TRY_ALLOC(!metadata.failed);
	return opts->append(opts->context, KSYM_CTF_METADATA, &metadata);
}
