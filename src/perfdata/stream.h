/* SPDX-License-Identifier: MIT */
/*
 * One file or pipe of a recording, cut into chunks. Private to perfdata/. A file's plain records
 * are mapped. Those from a pipe, compressed ones and those with trailing data are copied.
 */
#ifndef KSYM_PERFDATA_STREAM_H
#define KSYM_PERFDATA_STREAM_H

#include <zstd.h>

#include "base/buf.h"
#include "base/error.h"
#include "perfdata/piece.h"
#include "perfdata/reader.h"
#include "perfdata/record.h"

/* input.c: buffered reading of part of a file, or of a pipe. */

struct ksym_input {
	int fd;
	bool seekable;
	uint64_t offset; /* of the next byte to take */
	uint64_t end;	 /* UINT64_MAX for a pipe, until it ends */
	struct ksym_buf buffer;
	size_t taken; /* of the buffer */
};

static inline const uint8_t *ksym_input_at(const struct ksym_input *input)
{
	return (const uint8_t *)input->buffer.data + input->taken;
}

static inline size_t ksym_input_buffered(const struct ksym_input *input)
{
	return input->buffer.len - input->taken;
}

/* Takes bytes that are buffered. They stay where they are until the next fill. */
static inline void ksym_input_take(struct ksym_input *input, size_t size)
{
	input->taken += size;
	input->offset += size;
}

/* Buffers `size` bytes, or all that are left. Without `wait`, a pipe gives only what it has. */
struct ksym_error *ksym_input_fill(struct ksym_input *input, size_t size, bool wait);
/* Whether every byte that is left is buffered. */
bool ksym_input_is_drained(const struct ksym_input *input);
/* Steps over `size` bytes, or all that are left. */
struct ksym_error *ksym_input_skip(struct ksym_input *input, uint64_t size);
/* Only if it is seekable. */
void ksym_input_seek(struct ksym_input *input, uint64_t offset);
/* Copies what is left of a pipe to a file without a name, and goes on from that file's start. */
struct ksym_error *ksym_input_spool(struct ksym_input *input);

/* unpacker.c: the one zstd stream that a file's compressed records form, and the records inside it.
 */

/* All zeros is empty. */
struct ksym_unpacker {
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer packed;
	struct ksym_buf plain;
	size_t taken;  /* of `plain` */
	bool has_more; /* without another compressed record */
	bool damaged;
	uint64_t packed_total, plain_total; /* bytes fed, and bytes of records given */
};

/* Takes a compressed record, which may be cut short. It must last until `has_more` is false. */
struct ksym_error *ksym_unpacker_feed(struct ksym_unpacker *unpacker,
				      const struct ksym_perf_record *record, bool swap);
/* Gives the next record, until the next call; or one with no `data` when there is no whole one. */
struct ksym_error *ksym_unpacker_next(struct ksym_unpacker *unpacker, bool swap,
				      struct ksym_perf_record *out);
/* Leaves it empty. */
void ksym_unpacker_free(struct ksym_unpacker *unpacker);

/* unpacked_cache.c: the chunks from a stream's first compressed record to its end, if they are few.
 */

/* All zeros is empty. */
struct ksym_unpacked_cache {
	KSYM_VEC(struct ksym_perf_chunk) chunks;
	uint64_t offset; /* in the file, of the first chunk */
	uint64_t bytes;
	size_t next;
	bool is_complete;
};

/* May take over the chunk that was read at `offset`, and free the earlier ones. Size 0 is the end.
 */
void ksym_unpacked_cache_add(struct ksym_unpacked_cache *cache, size_t streams, uint64_t offset,
			     struct ksym_perf_chunk *chunk);
/* Whether the cache has the rest of the stream from `offset`. The cache keeps the chunk's memory.
 */
bool ksym_unpacked_cache_next(struct ksym_unpacked_cache *cache, uint64_t offset,
			      struct ksym_perf_chunk *out);
void ksym_unpacked_cache_free(struct ksym_unpacked_cache *cache);

struct ksym_stream_span {
	uint64_t offset, size;
};

/* Where a run of a chunk's records is stored. */
struct ksym_stream_origin {
	uint64_t place;	 /* of the run, in the chunk */
	uint64_t offset; /* in the file */
	bool is_packed;	 /* all its records come from the compressed record at `offset` */
};

/* The caller sets the first group of fields, and zeroes the rest. */
struct ksym_stream {
	struct ksym_perf_header *header;
	struct ksym_log *log;
	const char *name;
	struct ksym_input input;
	uint64_t start;
	uint64_t bytes_before; /* in the recording's earlier streams */
	bool is_unfinished;    /* a warning has already said that it may end anywhere */
	bool lacks_features, keeps_aux;
	bool copies_stacks; /* which makes samples large */
	bool has_wide_windows;

	struct ksym_unpacker unpacker;
	struct ksym_unpacked_cache unpacked;
	struct ksym_piece_joiner joiner;
	struct ksym_buf copied;			     /* the chunk that is being copied */
	KSYM_VEC(struct ksym_stream_span) spans;     /* the chunks that were mapped */
	KSYM_VEC(struct ksym_stream_origin) origins; /* of the latest chunk */
	size_t next_span;
	uint64_t walked_to; /* the offset that the longest earlier pass reached */
	size_t aux_size;    /* of the bytes at the end of `copied` */
	uint64_t described; /* the header has seen the records up to this position */
	bool expects_end_piece, ended;
};

static inline bool ksym_perf_is_compressed(uint32_t type)
{
	return type == KSYM_PERF_RECORD_COMPRESSED || type == KSYM_PERF_RECORD_COMPRESSED2;
}

static inline bool ksym_perf_has_trailing_data(uint32_t type)
{
	return type == KSYM_PERF_RECORD_AUXTRACE || type == KSYM_PERF_RECORD_TRACING_DATA;
}

static inline bool ksym_stream_can_map(uint32_t type)
{
	return likely(type < KSYM_PERF_RECORD_FIRST_USER_TYPE) ||
	       !(ksym_perf_is_compressed(type) || ksym_perf_has_trailing_data(type));
}

struct ksym_stream *ksym_perf_reader_stream(struct ksym_perf_reader *reader, size_t stream);

/* file_header.c: reads the header, and narrows the input to the records. */
struct ksym_error *ksym_perf_read_file_header(struct ksym_stream *stream);
/* Reads up to the first kernel record, to complete the header. No record is consumed. */
struct ksym_error *ksym_stream_read_ahead(struct ksym_stream *stream);
struct ksym_error *ksym_stream_next(struct ksym_stream *stream, struct ksym_perf_chunk *out);
struct ksym_error *ksym_stream_map_again(const struct ksym_stream *stream, size_t span,
					 struct ksym_perf_chunk *out);
uint64_t ksym_stream_offset(const struct ksym_stream *stream, size_t place);
void ksym_stream_rewind(struct ksym_stream *stream);
void ksym_stream_close(struct ksym_stream *stream);

/* A file is cut into windows at fixed offsets. A mapped chunk is the records that start in one. */
struct ksym_stream_window {
	uint64_t offset;
	size_t size;   /* as far as its last record can reach */
	size_t starts; /* a record of this window starts below here; there, its header is whole */
};

/* 0 if the next records cannot be mapped. */
size_t ksym_stream_windows_left(const struct ksym_stream *stream);
/* The rest of the current window, or a later one. False if no record fits in it. */
bool ksym_stream_find_window(const struct ksym_stream *stream, size_t ahead,
			     struct ksym_stream_window *out);
bool ksym_stream_map_window(const struct ksym_stream *stream,
			    const struct ksym_stream_window *window, struct ksym_perf_chunk *out);

/* Adds a record that ends at `end` to the header, unless an earlier pass has. */
struct ksym_error *ksym_stream_describe(struct ksym_stream *stream,
					const struct ksym_perf_record *record, uint64_t end);
/* Steps over one mapped chunk, and records its span for later passes. */
struct ksym_error *ksym_stream_pass_span(struct ksym_stream *stream, size_t size);

#endif
