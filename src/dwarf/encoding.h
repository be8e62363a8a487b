/* SPDX-License-Identifier: MIT */
/* Reads LEB128 numbers, addresses and unit lengths from a ksym_cursor. */
#ifndef KSYM_DWARF_ENCODING_H
#define KSYM_DWARF_ENCODING_H

#include "base/cursor.h"

/* An address or an offset. Any size but 4 and 8 fails. */
static inline uint64_t ksym_cursor_sized(struct ksym_cursor *in, size_t size)
{
	if (size != 4 && size != 8)
		ksym_cursor_take(in, UINT64_MAX);
	return size == 8 ? ksym_cursor_u64(in) : ksym_cursor_u32(in);
}

/* The contents of a unit, which starts with its length. Offsets in it have `*offset_size`. */
static inline struct ksym_cursor ksym_cursor_unit(struct ksym_cursor *in, size_t *offset_size)
{
	uint64_t length = ksym_cursor_u32(in);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return ksym_cursor_split(in, length == UINT32_MAX ? ksym_cursor_u64(in) : length);
}

#endif
