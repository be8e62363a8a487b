/* SPDX-License-Identifier: MIT */
/* Stores a series of close numbers in few bytes. ksym_cursor_leb128() reads them back. */
#ifndef KSYM_BASE_LEB128_H
#define KSYM_BASE_LEB128_H

#include "base/util.h"

enum {
	KSYM_LONGEST_LEB128 = 10
};

/* Writes a signed LEB128, and gives its end. */
static inline char *ksym_put_difference(char *at, uint64_t from, uint64_t to)
{
	int64_t value = (int64_t)(to - from);

	for (; value < -64 || value >= 64; value >>= 7)
		*at++ = (char)(value | 0x80);
	*at++ = (char)(value & 0x7f);
	return at;
}

#endif
