/* SPDX-License-Identifier: MIT */
/*
 * Pieces are the data that ksym embeds in a recording (docs/snapshot-format.md). Each is split into
 * records of a retired type, which other readers skip. This file handles only that framing.
 */
#ifndef KSYM_PERFDATA_PIECE_H
#define KSYM_PERFDATA_PIECE_H

#include "base/buf.h"
#include "perfdata/record.h"

/* These numbers are on disk, and are never reused. */
enum ksym_piece_kind {
	KSYM_PIECE_KERNEL = 1,	     /* kernel/snapshot/snapshot.h */
	KSYM_PIECE_USER_SYMBOLS = 2, /* the symbols of one user file */
	KSYM_PIECE_USER_FILE = 3,    /* the identity of a user file whose record has no build id */
	KSYM_PIECE_CLOCK = 4,	     /* the time of day at one time stamp */
	KSYM_PIECE_BPF_PROGRAM = 5,  /* btf/program.h */
	KSYM_PIECE_FEATURES = 16,    /* feature sections, in case the recorder never writes them */
	/* Empty: a pipe with the first and without the second was cut short. */
	KSYM_PIECE_PIPE_START = 17,
	KSYM_PIECE_PIPE_END = 18,
};

/* Whether the writer makes pieces of this kind itself, so that a copy leaves them out. */
static inline bool ksym_piece_is_framing(uint32_t kind)
{
	return kind == KSYM_PIECE_FEATURES || kind == KSYM_PIECE_PIPE_START ||
	       kind == KSYM_PIECE_PIPE_END;
}

struct ksym_piece {
	uint32_t kind;
	int32_t machine; /* -1 for the host, else a guest's VMM */
	struct ksym_bytes bytes;
};

/* Appends the records of a piece, to be written in this order with no other piece between. */
void ksym_piece_encode(const struct ksym_piece *piece, bool swap, struct ksym_buf *records);

/* All zeros is empty. */
struct ksym_piece_joiner {
	struct ksym_piece piece;
	struct ksym_buf bytes;
	bool lost_part; /* the last part fitted no piece, or left the previous one unfinished */
};

/* Whether a record of type KSYM_PERF_RECORD_EVENT_TYPE is part of a piece. */
bool ksym_piece_is_part(const struct ksym_perf_record *record);
/* The kind of the piece that such a record is part of, or 0. */
uint32_t ksym_piece_kind_of(const struct ksym_perf_record *record, bool swap);

/*
 * Takes a record of type KSYM_PERF_RECORD_EVENT_TYPE. If it completes a piece, `*out` is that piece
 * until the next call; else NULL. Other records, and parts out of sequence, are skipped.
 */
struct ksym_error *ksym_piece_join(struct ksym_piece_joiner *joiner,
				   const struct ksym_perf_record *record, bool swap,
				   const struct ksym_piece **out);
void ksym_piece_joiner_free(struct ksym_piece_joiner *joiner);

#endif
