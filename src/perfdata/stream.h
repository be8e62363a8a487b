/* SPDX-License-Identifier: MIT */
/*
 * One run of records, cut into chunks. A file's plain records are mapped where they lie. Those
 * from a pipe, compressed ones and the ones that data trails are copied together.
 */
#ifndef KSYM_PERFDATA_STREAM_H
#define KSYM_PERFDATA_STREAM_H

#include "perfdata/input.h"
#include "perfdata/piece.h"
#include "perfdata/reader.h"
#include "perfdata/unpacker.h"

struct ksym_stream_span {
	uint64_t offset, size;
};

/* Its owner fills in the first group of fields, and zeroes the rest. */
struct ksym_stream {
	struct ksym_perf_header *header;
	struct ksym_notes *notes;
	const char *name;
	struct ksym_input input;
	uint64_t start;
	bool is_unfinished; /* a warning has already said that it may end anywhere */
	bool lacks_features, keeps_aux;

	struct ksym_unpacker unpacker;
	struct ksym_piece_joiner joiner;
	struct ksym_buf copied;			 /* the chunk in the making */
	KSYM_VEC(struct ksym_stream_span) spans; /* the chunks that were mapped */
	size_t next_span;
	size_t aux_size;    /* of the bytes at the end of `copied` */
	uint64_t described; /* the header has seen the records up to this position */
	bool ended;
};

/* Reads as far as the first record of the kernel's, for the header's sake. No record is used up. */
struct ksym_error *ksym_stream_read_ahead(struct ksym_stream *stream);
struct ksym_error *ksym_stream_next(struct ksym_stream *stream, struct ksym_perf_chunk *out);
void ksym_stream_rewind(struct ksym_stream *stream);
void ksym_stream_close(struct ksym_stream *stream);

#endif
