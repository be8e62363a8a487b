/* SPDX-License-Identifier: MIT */
/*
 * A bounds-checked reader for untrusted binary data. A read past the end gives zero and sets
 * `failed`, so a parser reads a whole structure and checks once. Nothing needs to be aligned.
 */
#ifndef KSYM_BASE_CURSOR_H
#define KSYM_BASE_CURSOR_H

#include "base/util.h"

#define KSYM_HOST_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* Bytes that something else owns. */
struct ksym_bytes {
	const uint8_t *data;
	size_t size;
};

struct ksym_cursor {
	const uint8_t *at;
	size_t left;
	bool swap; /* the data's byte order is not the host's */
	bool failed;
};

static inline struct ksym_cursor ksym_cursor_make(const void *data, size_t size, bool swap)
{
	return (struct ksym_cursor){ .at = data, .left = size, .swap = swap };
}

/* Steps over `size` bytes and returns their start, or NULL if there are not that many. */
static inline const void *ksym_cursor_take(struct ksym_cursor *in, uint64_t size)
{
	const uint8_t *start = in->at;

	if (unlikely(size > in->left)) {
		in->left = 0;
		in->failed = true;
		return NULL;
	}
	if (size) {
		in->at += size;
		in->left -= size;
	}
	return start;
}

static inline const void *ksym_cursor_take_array(struct ksym_cursor *in, uint64_t count,
						 size_t item_size)
{
	uint64_t size;

	return ksym_cursor_take(in, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX
										    : size);
}

/* A cursor over the next `size` bytes, which `in` steps over. */
static inline struct ksym_cursor ksym_cursor_split(struct ksym_cursor *in, uint64_t size)
{
	const void *start = ksym_cursor_take(in, size);

	return (struct ksym_cursor){ start, in->failed ? 0 : size, in->swap, in->failed };
}

/* Steps over a string and its terminator; gives "" if it has none. */
static inline const char *ksym_cursor_string(struct ksym_cursor *in)
{
	size_t len = in->left ? strnlen((const char *)in->at, in->left) : 0;
	const char *text = ksym_cursor_take(in, (uint64_t)len + 1);

	return text ? text : "";
}

static inline uint8_t ksym_cursor_u8(struct ksym_cursor *in)
{
	const uint8_t *byte = ksym_cursor_take(in, 1);

	return byte ? *byte : 0;
}

/* Defines ksym_load_u16(bytes, swap) and ksym_cursor_u16(in), and the same for 32 and 64. */
#define KSYM_DEFINE_READERS(bits)                                                    \
	static inline uint##bits##_t ksym_load_u##bits(const void *bytes, bool swap) \
	{                                                                            \
		uint##bits##_t value;                                                \
                                                                                     \
		memcpy(&value, bytes, sizeof(value));                                \
		return unlikely(swap) ? __builtin_bswap##bits(value) : value;        \
	}                                                                            \
	static inline uint##bits##_t ksym_cursor_u##bits(struct ksym_cursor *in)     \
	{                                                                            \
		const void *bytes = ksym_cursor_take(in, (bits) / 8);                \
                                                                                     \
		return likely(bytes) ? ksym_load_u##bits(bytes, in->swap) : 0;       \
	}                                                                            \
	struct ksym_swallow_semicolon

KSYM_DEFINE_READERS(16);
KSYM_DEFINE_READERS(32);
KSYM_DEFINE_READERS(64);

/* LEB128, as in DWARF. A protobuf varint is the unsigned form. */
static inline uint64_t ksym_cursor_leb128(struct ksym_cursor *in, bool is_signed)
{
	uint64_t value = 0;
	unsigned int shift = 0;
	uint8_t byte;

	do {
		byte = ksym_cursor_u8(in);
		if (shift < 64) {
			value |= (uint64_t)(byte & 0x7f) << shift;
			shift += 7;
		}
	} while (byte & 0x80);

	if (is_signed && (byte & 0x40) && shift < 64)
		value |= UINT64_MAX << shift;
	return value;
}

static inline uint64_t ksym_cursor_uleb128(struct ksym_cursor *in)
{
	return ksym_cursor_leb128(in, false);
}

#endif
