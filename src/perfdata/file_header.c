// SPDX-License-Identifier: MIT
/* Reads the magic of a recording, and the sections of the file format around its data. */
#include "perfdata/stream.h"

#include <inttypes.h>

#include "base/unpack.h"

enum {
	HEADER_SIZE_WITHOUT_FEATURES = 72,
	LARGEST_HEADER_SIZE = 4096, /* a later version may add fields */
	EVENT_TYPE_NAME_SIZE = 64,
};

struct section {
	uint64_t offset, size;
};

struct file_header {
	uint64_t attr_size; /* with the section of its ids */
	struct section attrs, data, event_types;
	uint64_t features[KSYM_PERF_FEATURE_COUNT / 64];
};

static struct section take_section(struct ksym_cursor *in)
{
	uint64_t offset = ksym_cursor_u64(in);

	return (struct section){ offset, ksym_cursor_u64(in) };
}

/* `out` lasts until the next read. It has failed if the file does not hold the whole section. */
static struct ksym_error *read_section(struct ksym_stream *stream, struct section section,
				       struct ksym_cursor *out)
{
	struct ksym_input *input = &stream->input;

	*out = (struct ksym_cursor){ .failed = true };
	if (ksym_add_saturated(section.offset, section.size) > input->end)
		return NULL;
	KSYM_TRY(ksym_perf_header_check_room(stream->header, section.size));

	/* Sections mostly follow one another. */
	if (section.offset >= input->offset)
		KSYM_TRY(ksym_input_skip(input, section.offset - input->offset));
	else
		ksym_input_seek(input, section.offset);
	KSYM_TRY(ksym_input_fill(input, section.size, true));
	if (ksym_input_buffered(input) >= section.size)
		*out = ksym_cursor_make(ksym_input_at(input), section.size, stream->header->swap);
	return NULL;
}

static bool is_header_size(uint64_t size)
{
	return size == KSYM_PERF_PIPE_HEADER_SIZE ||
	       (size >= HEADER_SIZE_WITHOUT_FEATURES && size <= LARGEST_HEADER_SIZE);
}

static struct ksym_error *read_magic(struct ksym_stream *stream, uint64_t *header_size)
{
	struct ksym_input *input = &stream->input;
	uint8_t start[KSYM_PERF_PIPE_HEADER_SIZE] = { 0 };
	bool *swap = &stream->header->swap;
	size_t size;

	KSYM_TRY(ksym_input_fill(input, sizeof(start), true));
	size = KSYM_MIN(ksym_input_buffered(input), sizeof(start));
	if (!size)
		return ksym_error_new("is empty, not a recording");
	memcpy(start, ksym_input_at(input), size);

	if (ksym_load_u64(start, true) == KSYM_PERF_MAGIC)
		*swap = true;
	else if (memcmp(start, KSYM_PERF_OLD_MAGIC, 8) == 0)
		*swap = !is_header_size(ksym_load_u64(start + 8, false));
	else if (ksym_is_packed(start, size))
		return ksym_error_new("is a compressed file, not a recording: unpack it first");
	else if (ksym_load_u64(start, false) != KSYM_PERF_MAGIC)
		return ksym_error_new("is not a perf.data recording");

	*header_size = ksym_load_u64(start + 8, *swap);
	if (size < sizeof(start))
		return ksym_error_new("is cut short inside its header");
	if (!is_header_size(*header_size))
		return ksym_error_new("its header is damaged: it claims %" PRIu64 " bytes",
				      *header_size);
	return NULL;
}

/* The bits are in the recorder's longs. Nearly all that are set lie among the first 32. */
static void take_feature_bits(struct ksym_cursor *in, uint64_t *words, size_t count)
{
	bool has_short_longs;

	for (size_t i = 0; i < count; i++)
		words[i] = ksym_cursor_u64(in);
	has_short_longs = in->swap != KSYM_HOST_BIG_ENDIAN &&
			  __builtin_popcount(words[0] >> 32) > __builtin_popcount(words[0]);
	for (size_t i = 0; i < count && has_short_longs; i++)
		words[i] = words[i] << 32 | words[i] >> 32;
}

static struct ksym_error *read_fixed_part(struct ksym_stream *stream, uint64_t size,
					  struct file_header *file)
{
	struct ksym_cursor in;

	KSYM_TRY(read_section(stream, (struct section){ 0, size }, &in));
	if (in.failed)
		return ksym_error_new("is cut short inside its header");
	ksym_cursor_take(&in, KSYM_PERF_PIPE_HEADER_SIZE);
	file->attr_size = ksym_cursor_u64(&in);
	file->attrs = take_section(&in);
	file->data = take_section(&in);
	file->event_types = take_section(&in);
	take_feature_bits(&in, file->features, ARRAY_SIZE(file->features));
	return ksym_perf_check_attr_size(
		file->attr_size - KSYM_MIN(file->attr_size, (uint64_t)KSYM_PERF_SECTION_SIZE));
}

static struct ksym_error *read_events(struct ksym_stream *stream, const struct file_header *file)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf table = { 0 };
	struct ksym_cursor in, ids;

	KSYM_TRY(read_section(stream, file->attrs, &in));
	ksym_buf_put(&table, in.at, in.left);
	KSYM_TRY_ALLOC(!table.failed);
	in.at = (const uint8_t *)table.data;

	while (!in.failed && in.left >= file->attr_size) {
		struct ksym_bytes attr = { .size = file->attr_size - KSYM_PERF_SECTION_SIZE };

		attr.data = ksym_cursor_take(&in, attr.size);
		KSYM_TRY(read_section(stream, take_section(&in), &ids));
		in.failed = ids.failed;
		KSYM_TRY(ksym_perf_header_add_event(stream->header, attr,
						    (struct ksym_bytes){ ids.at, ids.left }));
	}
	if (in.failed)
		return ksym_error_new("is cut short or damaged inside its list of events");
	return NULL;
}

/* Before there was EVENT_DESC, this table named the tracepoints. */
static struct ksym_error *read_event_types(struct ksym_stream *stream, struct section section)
{
	struct ksym_cursor in;

	KSYM_TRY(read_section(stream, section, &in));
	while (in.left >= 8 + EVENT_TYPE_NAME_SIZE) {
		uint64_t id = ksym_cursor_u64(&in);
		const char *name = ksym_cursor_take(&in, EVENT_TYPE_NAME_SIZE);

		KSYM_TRY(ksym_perf_header_name_tracepoint(stream->header, id, name,
							  strnlen(name, EVENT_TYPE_NAME_SIZE)));
	}
	return NULL;
}

/* A table after the data has a section for each bit that is set. */
static struct ksym_error *read_features(struct ksym_stream *stream, const struct file_header *file)
{
	struct section entry = { file->data.offset + file->data.size, KSYM_PERF_SECTION_SIZE };

	for (unsigned int feature = 0; feature < KSYM_PERF_FEATURE_COUNT; feature++) {
		struct ksym_cursor in;

		if (!(file->features[feature / 64] >> feature % 64 & 1))
			continue;
		KSYM_TRY(read_section(stream, entry, &in));
		entry.offset += entry.size;
		if (!in.failed)
			KSYM_TRY(read_section(stream, take_section(&in), &in));
		if (in.failed)
			stream->lacks_features = true;
		else
			KSYM_TRY(ksym_perf_header_add_feature(
				stream->header, feature, (struct ksym_bytes){ in.at, in.left }));
	}
	if (stream->lacks_features)
		ksym_warn(
			stream->log,
			"%s: cut short after its records: they are whole, but part of what describes them is missing",
			stream->name);
	return NULL;
}

static struct ksym_error *read_file_format(struct ksym_stream *stream, uint64_t header_size)
{
	struct ksym_input *input = &stream->input;
	struct file_header file = { 0 };
	uint64_t data_end;

	if (!input->seekable)
		KSYM_TRY(ksym_input_spool(input));
	KSYM_TRY(read_fixed_part(stream, header_size, &file));
	KSYM_TRY(read_events(stream, &file));
	KSYM_TRY(read_event_types(stream, file.event_types));

	stream->header->data_offset = file.data.offset;
	stream->header->data_size = file.data.size;
	data_end = ksym_add_saturated(file.data.offset, file.data.size);
	if (file.data.size && data_end <= input->end) {
		KSYM_TRY(read_features(stream, &file));
		input->end = data_end;
	} else {
		stream->is_unfinished = stream->lacks_features = stream->header->is_partial = true;
		ksym_warn(stream->log, "%s: %s; every whole record in it is used", stream->name,
			  file.data.size ? "cut short"
					 : "unfinished, as its recorder was killed or still runs");
	}
	ksym_input_seek(input, file.data.offset);
	return NULL;
}

struct ksym_error *ksym_perf_read_file_header(struct ksym_stream *stream)
{
	uint64_t size = 0;

	KSYM_TRY(read_magic(stream, &size));
	stream->header->is_pipe = size == KSYM_PERF_PIPE_HEADER_SIZE;
	if (stream->header->is_pipe) {
		ksym_input_take(&stream->input, size);
		stream->lacks_features = true; /* those too long for a record come in a piece */
	} else {
		KSYM_TRY(read_file_format(stream, size));
	}
	stream->start = stream->input.offset;
	return NULL;
}
