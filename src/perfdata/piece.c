// SPDX-License-Identifier: MIT
/*
 * After its record header, a part holds the magic, then five 32-bit numbers: the piece's kind,
 * machine and size, and the part's offset and size. Its bytes follow.
 */
#include "perfdata/piece.h"

#include "perfdata/encode.h"

static const char magic[8] = "ksympart";

enum {
	PART_HEADER_SIZE = KSYM_PERF_RECORD_HEADER_SIZE + sizeof(magic) + 5 * sizeof(uint32_t),
	LARGEST_PART = 60 << 10,
	SMALLEST_RECORD = 80, /* what other readers take a record of this type to hold */
};

void ksym_piece_encode(const struct ksym_piece *piece, bool swap, struct ksym_buf *records)
{
	size_t offset = 0;

	if (piece->bytes.size > KSYM_PERF_MAX_PIECE_SIZE) {
		records->failed = true;
		return;
	}
	do {
		size_t size = KSYM_MIN(piece->bytes.size - offset, (size_t)LARGEST_PART);
		size_t start =
			ksym_perf_record_begin(records, KSYM_PERF_RECORD_EVENT_TYPE, 0, swap);

		ksym_buf_put(records, magic, sizeof(magic));
		ksym_put_u32(records, piece->kind, swap);
		ksym_put_u32(records, piece->machine, swap);
		ksym_put_u32(records, piece->bytes.size, swap);
		ksym_put_u32(records, offset, swap);
		ksym_put_u32(records, size, swap);
		if (size)
			ksym_buf_put(records, piece->bytes.data + offset, size);
		if (PART_HEADER_SIZE + size < SMALLEST_RECORD)
			ksym_buf_fill(records, 0, SMALLEST_RECORD - PART_HEADER_SIZE - size);
		ksym_perf_record_end(records, start, swap);
		offset += size;
	} while (offset < piece->bytes.size);
}

bool ksym_piece_is_part(const struct ksym_perf_record *record)
{
	return record->size >= PART_HEADER_SIZE &&
	       memcmp(record->data + KSYM_PERF_RECORD_HEADER_SIZE, magic, sizeof(magic)) == 0;
}

uint32_t ksym_piece_kind_of(const struct ksym_perf_record *record, bool swap)
{
	if (!ksym_piece_is_part(record))
		return 0;
	return ksym_load_u32(record->data + KSYM_PERF_RECORD_HEADER_SIZE + sizeof(magic), swap);
}

static bool continues(const struct ksym_piece_joiner *joiner, const struct ksym_piece *piece,
		      uint32_t offset)
{
	return piece->kind == joiner->piece.kind && piece->machine == joiner->piece.machine &&
	       piece->bytes.size == joiner->piece.bytes.size && offset == joiner->bytes.len &&
	       offset < piece->bytes.size;
}

struct ksym_error *ksym_piece_join(struct ksym_piece_joiner *joiner,
				   const struct ksym_perf_record *record, bool swap,
				   const struct ksym_piece **out)
{
	struct ksym_cursor in = ksym_perf_record_body(record, swap), part;
	struct ksym_piece piece = { 0 };
	uint32_t offset;

	*out = NULL;
	joiner->lost_part = ksym_piece_is_part(record);
	if (!joiner->lost_part)
		return NULL;
	ksym_cursor_take(&in, sizeof(magic));
	piece.kind = ksym_cursor_u32(&in);
	piece.machine = (int32_t)ksym_cursor_u32(&in);
	piece.bytes.size = ksym_cursor_u32(&in);
	offset = ksym_cursor_u32(&in);
	part = ksym_cursor_split(&in, ksym_cursor_u32(&in));
	if (in.failed || piece.bytes.size > KSYM_PERF_MAX_PIECE_SIZE ||
	    (uint64_t)offset + part.left > piece.bytes.size)
		return NULL;

	if (!offset) {
		joiner->lost_part = joiner->bytes.len < joiner->piece.bytes.size;
		joiner->piece = piece;
		joiner->bytes.len = 0;
	} else if (continues(joiner, &piece, offset)) {
		joiner->lost_part = false;
	} else {
		return NULL;
	}
	KSYM_TRY_ALLOC(ksym_buf_reserve(&joiner->bytes, part.left));
	ksym_buf_put(&joiner->bytes, part.at, part.left);
	if (joiner->bytes.len == piece.bytes.size) {
		joiner->piece.bytes.data = (const uint8_t *)joiner->bytes.data;
		*out = &joiner->piece;
	}
	return NULL;
}

void ksym_piece_joiner_free(struct ksym_piece_joiner *joiner)
{
	ksym_buf_free(&joiner->bytes);
	*joiner = (struct ksym_piece_joiner){ 0 };
}
