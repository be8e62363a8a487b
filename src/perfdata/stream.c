// SPDX-License-Identifier: MIT
#include "perfdata/stream.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/pages.h"

enum {
	CHUNK_SIZE = 1 << 20,
	WIDE_WINDOW = 4 << 20,
	LONGEST_READ_AHEAD = 64 << 20,
};

void ksym_perf_chunk_release(struct ksym_perf_chunk *chunk)
{
	if (chunk->memory_size)
		munmap(chunk->memory, chunk->memory_size);
	else
		free(chunk->memory);
	*chunk = (struct ksym_perf_chunk){ 0 };
}

/* Each section is its number and size, 32 bits each, then its bytes. */
static struct ksym_error *take_spare_features(struct ksym_stream *stream,
					      const struct ksym_perf_record *record)
{
	const struct ksym_piece *piece;
	struct ksym_cursor in;

	KSYM_TRY(ksym_piece_join(&stream->joiner, record, stream->header->swap, &piece));
	if (!piece || piece->kind != KSYM_PIECE_FEATURES)
		return NULL;

	in = ksym_cursor_make(piece->bytes.data, piece->bytes.size, stream->header->swap);
	while (in.left) {
		uint32_t feature = ksym_cursor_u32(&in);
		struct ksym_cursor bytes = ksym_cursor_split(&in, ksym_cursor_u32(&in));

		if (!in.failed && feature < KSYM_PERF_FEATURE_COUNT)
			KSYM_TRY(ksym_perf_header_add_feature(
				stream->header, feature,
				(struct ksym_bytes){ bytes.at, bytes.left }));
	}
	stream->lacks_features = false;
	ksym_piece_joiner_free(&stream->joiner);
	return NULL;
}

struct ksym_error *ksym_stream_describe(struct ksym_stream *stream,
					const struct ksym_perf_record *record, uint64_t end)
{
	uint64_t position = end + stream->unpacker.plain_total;

	if (record->type < KSYM_PERF_RECORD_FIRST_USER_TYPE || position <= stream->described)
		return NULL;
	stream->described = position;
	if (stream->header->is_pipe && record->type == KSYM_PERF_RECORD_EVENT_TYPE) {
		uint32_t kind = ksym_piece_kind_of(record, stream->header->swap);

		if (kind == KSYM_PIECE_PIPE_START || kind == KSYM_PIECE_PIPE_END)
			stream->expects_end_piece = kind == KSYM_PIECE_PIPE_START;
	}
	if (stream->lacks_features && record->type == KSYM_PERF_RECORD_EVENT_TYPE)
		KSYM_TRY(take_spare_features(stream, record));
	return ksym_perf_header_add_record(stream->header, record);
}

/* Without MAP_POPULATE: it holds the lock that other threads need to map, and faults do not. */
static bool map_span(const struct ksym_input *input, struct ksym_stream_span span,
		     struct ksym_perf_chunk *out)
{
	size_t lead = span.offset % (uint64_t)sysconf(_SC_PAGESIZE);
	uint8_t *memory = mmap(NULL, lead + span.size, PROT_READ, MAP_PRIVATE, input->fd,
			       (off_t)(span.offset - lead));

	if (memory == MAP_FAILED)
		return false;
	*out = (struct ksym_perf_chunk){ memory + lead, span.size, memory, lead + span.size };
	return true;
}

static bool maps_records(const struct ksym_stream *stream)
{
	return stream->input.seekable && !stream->unpacker.zstd && !stream->ended;
}

/* munmap() interrupts every other thread, so a window should hold hundreds of samples. */
static uint64_t window_size(const struct ksym_stream *stream)
{
	return stream->has_wide_windows ? WIDE_WINDOW : CHUNK_SIZE;
}

size_t ksym_stream_windows_left(const struct ksym_stream *stream)
{
	const struct ksym_input *input = &stream->input;
	uint64_t step = window_size(stream);

	if (!maps_records(stream) || input->offset >= input->end)
		return 0;
	return (input->end - 1) / step - input->offset / step + 1;
}

bool ksym_stream_find_window(const struct ksym_stream *stream, size_t ahead,
			     struct ksym_stream_window *out)
{
	const struct ksym_input *input = &stream->input;
	uint64_t step = window_size(stream), end = (input->offset / step + ahead + 1) * step;
	uint64_t start = KSYM_MAX(input->offset, end - step);
	uint64_t size = KSYM_MIN(input->end, end + UINT16_MAX) - start;

	if (size < KSYM_PERF_RECORD_HEADER_SIZE)
		return false;
	out->offset = start;
	out->starts = KSYM_MIN(end - start, size - KSYM_PERF_RECORD_HEADER_SIZE + 1);
	out->size = size;
	return true;
}

bool ksym_stream_map_window(const struct ksym_stream *stream,
			    const struct ksym_stream_window *window, struct ksym_perf_chunk *out)
{
	return map_span(&stream->input, (struct ksym_stream_span){ window->offset, window->size },
			out);
}

uint64_t ksym_stream_offset(const struct ksym_stream *stream, size_t place)
{
	const struct ksym_stream_origin *origin = stream->origins.at;

	origin += ksym_upper_bound_keyed(origin, stream->origins.len, sizeof(*origin), place) - 1;
	return origin->offset + (origin->is_packed ? 0 : place - origin->place);
}

/* Notes that the chunk goes on with the record at the input's offset. */
static struct ksym_error *add_origin(struct ksym_stream *stream, bool is_packed)
{
	struct ksym_stream_origin origin = { stream->copied.len, stream->input.offset, is_packed };

	if (!origin.place)
		stream->origins.len = 0;
	else if (ksym_vec_last(&stream->origins)->place == origin.place)
		stream->origins.len--;
	else if (!is_packed && !ksym_vec_last(&stream->origins)->is_packed &&
		 ksym_stream_offset(stream, origin.place) == origin.offset)
		return NULL;
	KSYM_TRY_ALLOC(ksym_vec_push(&stream->origins, origin));
	return NULL;
}

struct ksym_error *ksym_stream_pass_span(struct ksym_stream *stream, size_t size)
{
	struct ksym_stream_span span = { stream->input.offset, size };

	KSYM_TRY(add_origin(stream, false));
	if (stream->next_span == stream->spans.len)
		KSYM_TRY_ALLOC(ksym_vec_push(&stream->spans, span));
	stream->next_span++;
	ksym_input_seek(&stream->input, span.offset + size);
	return NULL;
}

/* Gives the whole, plain records at the start of the next window. */
static struct ksym_error *map_new_span(struct ksym_stream *stream, struct ksym_perf_chunk *out)
{
	struct ksym_stream_window window;
	size_t size = 0;

	if (!ksym_stream_find_window(stream, 0, &window) ||
	    !ksym_stream_map_window(stream, &window, out))
		return NULL;
	while (size < window.starts) {
		struct ksym_perf_record record =
			ksym_perf_record_at(out->data + size, stream->header->swap);

		ksym_perf_read_ahead(&record);
		if (record.size < KSYM_PERF_RECORD_HEADER_SIZE || record.size > out->size - size ||
		    !ksym_stream_can_map(record.type))
			break;
		size += record.size;
		KSYM_TRY(ksym_stream_describe(stream, &record, window.offset + size));
	}
	out->size = size;
	return NULL;
}

struct ksym_error *ksym_stream_map_again(const struct ksym_stream *stream, size_t span,
					 struct ksym_perf_chunk *out)
{
	return map_span(&stream->input, stream->spans.at[span], out)
		       ? NULL
		       : ksym_error_os(errno, "cannot map");
}

/* Leaves `out` without records if the next ones must be copied. */
static struct ksym_error *map_chunk(struct ksym_stream *stream, struct ksym_perf_chunk *out)
{
	if (stream->next_span == stream->spans.len) {
		/* What an earlier pass could not map, this one must copy too. */
		if (stream->input.offset >= stream->walked_to)
			KSYM_TRY(map_new_span(stream, out));
	} else if (stream->spans.at[stream->next_span].offset == stream->input.offset) {
		KSYM_TRY(ksym_stream_map_again(stream, stream->next_span, out));
	}
	return out->size ? ksym_stream_pass_span(stream, out->size) : NULL;
}

static void end_early(struct ksym_stream *stream, const char *state, uint64_t offset)
{
	ksym_warn(stream->log, "%s: %s at byte %" PRIu64 "; the records before that are used",
		  stream->name, state, offset);
	stream->ended = stream->header->is_partial = true;
}

static void end_cut_short(struct ksym_stream *stream)
{
	if (!stream->is_unfinished)
		end_early(stream, "cut short", stream->input.end);
	stream->ended = true;
}

static struct ksym_error *copy_record(struct ksym_stream *stream,
				      const struct ksym_perf_record *record)
{
	ksym_buf_put(&stream->copied, record->data, record->size);
	KSYM_TRY_ALLOC(!stream->copied.failed);
	return ksym_stream_describe(stream, record, stream->input.offset);
}

static struct ksym_error *copy_unpacked(struct ksym_stream *stream)
{
	/* A file that has filled a chunk is likely to fill the next. */
	if (stream->unpacked.chunks.len && !stream->copied.len) {
		KSYM_TRY_ALLOC(ksym_buf_reserve(&stream->copied, CHUNK_SIZE + UINT16_MAX));
		ksym_pages_touch(stream->copied.data, CHUNK_SIZE);
	}
	while (stream->copied.len < CHUNK_SIZE) {
		struct ksym_perf_record record;

		KSYM_TRY(ksym_unpacker_next(&stream->unpacker, stream->header->swap, &record));
		if (!record.data) {
			if (stream->unpacker.damaged)
				end_early(stream, "its compressed data is damaged",
					  stream->input.offset);
			break;
		}
		KSYM_TRY(copy_record(stream, &record));
	}
	return NULL;
}

/* A record whose data is cut short is dropped. */
static struct ksym_error *keep_aux(struct ksym_stream *stream, size_t record_size, uint64_t size)
{
	struct ksym_input *input = &stream->input;

	if (size > KSYM_PERF_MAX_AUX_SIZE)
		return ksym_error_coded(EFBIG,
					"a block of trace data is larger than the limit of %d MiB",
					KSYM_PERF_MAX_AUX_SIZE >> 20);
	KSYM_TRY(ksym_input_fill(input, size, true));
	if (ksym_input_buffered(input) < size) {
		stream->copied.len -= record_size;
		return NULL;
	}
	ksym_buf_put(&stream->copied, ksym_input_at(input), size);
	KSYM_TRY_ALLOC(!stream->copied.failed);
	stream->aux_size = size;
	return NULL;
}

static struct ksym_error *take_trailing_data(struct ksym_stream *stream,
					     const struct ksym_perf_record *record)
{
	struct ksym_cursor body = ksym_perf_record_body(record, stream->header->swap);
	bool is_tracing = record->type == KSYM_PERF_RECORD_TRACING_DATA;
	uint64_t size = is_tracing ? ksym_cursor_u32(&body) : ksym_cursor_u64(&body);
	struct ksym_input *input = &stream->input;
	uint64_t end = ksym_add_saturated(input->offset, size);

	if (is_tracing && end <= input->end && !stream->header->tracing_data.data) {
		KSYM_TRY(ksym_perf_header_check_room(stream->header, size));
		KSYM_TRY(ksym_input_fill(input, size, true));
		size = KSYM_MIN(size, ksym_input_buffered(input));
		KSYM_TRY(ksym_perf_header_add_feature(
			stream->header, KSYM_PERF_FEATURE_TRACING_DATA,
			(struct ksym_bytes){ ksym_input_at(input), size }));
	}
	if (!is_tracing && stream->keeps_aux)
		KSYM_TRY(keep_aux(stream, record->size, size));
	KSYM_TRY(ksym_input_skip(input, size));
	if (input->offset < end)
		end_cut_short(stream);
	return NULL;
}

/* Buffers the next stored record. `out->data` is NULL if the stream ends or a pipe must wait. */
static struct ksym_error *peek_stored(struct ksym_stream *stream, bool wait,
				      struct ksym_perf_record *out)
{
	struct ksym_input *input = &stream->input;
	struct ksym_perf_record record = { .size = KSYM_PERF_RECORD_HEADER_SIZE };

	*out = (struct ksym_perf_record){ 0 };
	KSYM_TRY(ksym_input_fill(input, record.size, wait));
	if (ksym_input_buffered(input) >= record.size) {
		record = ksym_perf_record_at(ksym_input_at(input), stream->header->swap);
		if (record.size < KSYM_PERF_RECORD_HEADER_SIZE) {
			end_early(stream, "damaged", input->offset);
			return NULL;
		}
		KSYM_TRY(ksym_input_fill(input, record.size, wait));
		record.data = ksym_input_at(input);
	}

	if (ksym_input_buffered(input) >= record.size) {
		*out = record;
	} else if (!ksym_input_is_drained(input)) {
		return NULL;
	} else if (ksym_perf_is_compressed(record.type)) {
		/* The record's whole blocks can still be unpacked. */
		end_cut_short(stream);
		record.size = ksym_input_buffered(input);
		*out = record;
	} else if (ksym_input_buffered(input) || stream->expects_end_piece ||
		   stream->unpacker.plain.len > stream->unpacker.taken) {
		end_cut_short(stream);
	} else {
		stream->ended = true;
	}
	return NULL;
}

static struct ksym_error *take_stored(struct ksym_stream *stream,
				      const struct ksym_perf_record *record)
{
	KSYM_TRY(add_origin(stream, ksym_perf_is_compressed(record->type)));
	ksym_input_take(&stream->input, record->size);
	if (ksym_perf_is_compressed(record->type))
		return ksym_unpacker_feed(&stream->unpacker, record, stream->header->swap);
	KSYM_TRY(copy_record(stream, record));
	if (ksym_simpleperf_holds_tracing_data(record, stream->header->swap))
		return NULL;
	return ksym_perf_has_trailing_data(record->type) ? take_trailing_data(stream, record)
							 : NULL;
}

static struct ksym_error *copy_chunk(struct ksym_stream *stream, struct ksym_perf_chunk *out)
{
	if (stream->unpacker.has_more && !stream->copied.len) {
		/* The last chunk ended inside a compressed record. */
		stream->origins.at[0] =
			(struct ksym_stream_origin){ 0, ksym_vec_last(&stream->origins)->offset,
						     true };
		stream->origins.len = 1;
	}
	while (stream->copied.len < CHUNK_SIZE && !stream->aux_size) {
		struct ksym_perf_record record = { 0 };

		if (stream->unpacker.has_more) {
			KSYM_TRY(copy_unpacked(stream));
			continue;
		}
		if (!stream->ended)
			KSYM_TRY(peek_stored(stream, !stream->copied.len, &record));
		if (!record.data)
			break;
		KSYM_TRY(take_stored(stream, &record));
	}
	if (stream->copied.len) {
		*out = (struct ksym_perf_chunk){ (uint8_t *)stream->copied.data,
						 stream->copied.len - stream->aux_size,
						 stream->copied.data, 0, stream->aux_size };
		stream->aux_size = 0;
		stream->copied = (struct ksym_buf){ 0 };
	}
	return NULL;
}

struct ksym_error *ksym_stream_read_ahead(struct ksym_stream *stream)
{
	while (!stream->ended && stream->copied.len < LONGEST_READ_AHEAD) {
		struct ksym_perf_record record;

		KSYM_TRY(peek_stored(stream, true, &record));
		if (record.type < KSYM_PERF_RECORD_FIRST_USER_TYPE ||
		    ksym_perf_is_compressed(record.type) ||
		    record.type == KSYM_PERF_RECORD_AUXTRACE)
			break;
		KSYM_TRY(take_stored(stream, &record));
		if (record.type == KSYM_PERF_RECORD_FINISHED_INIT ||
		    record.type == KSYM_PERF_RECORD_FINISHED_ROUND)
			break;
	}
	if (stream->input.seekable) {
		ksym_stream_rewind(stream);
	} else if (!stream->unpacker.zstd && ksym_input_buffered(&stream->input)) {
		/* A last compressed record, cut short, is still to be read. */
		stream->ended = false;
	}
	return NULL;
}

/* A directory has hundreds of streams, and each would keep its window of zstd history. */
static void free_buffers(struct ksym_stream *stream)
{
	ksym_unpacker_free(&stream->unpacker);
	ksym_buf_free(&stream->copied);
	ksym_buf_free(&stream->input.buffer);
	stream->input.taken = 0;
}

struct ksym_error *ksym_stream_next(struct ksym_stream *stream, struct ksym_perf_chunk *out)
{
	KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };

	if (ksym_unpacked_cache_next(&stream->unpacked, stream->input.offset, out))
		return NULL;
	if (maps_records(stream))
		KSYM_TRY(map_chunk(stream, &chunk));
	if (!chunk.size) {
		ksym_perf_chunk_release(&chunk);
		KSYM_TRY(copy_chunk(stream, &chunk));
	}
	if (!chunk.size)
		free_buffers(stream);

	*out = chunk;
	chunk = (struct ksym_perf_chunk){ 0 };
	return NULL;
}

void ksym_stream_rewind(struct ksym_stream *stream)
{
	free_buffers(stream);
	ksym_input_seek(&stream->input, stream->start);
	stream->next_span = stream->unpacked.next = 0;
	stream->ended = false;
}

void ksym_stream_close(struct ksym_stream *stream)
{
	free_buffers(stream);
	ksym_unpacked_cache_free(&stream->unpacked);
	ksym_closep(&stream->input.fd);
	ksym_piece_joiner_free(&stream->joiner);
	ksym_vec_free(&stream->spans);
	ksym_vec_free(&stream->origins);
}
