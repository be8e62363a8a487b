/* SPDX-License-Identifier: MIT */
/* GNU build ids, which identify one build of a kernel, a module or a program. */
#ifndef KSYM_BASE_BUILD_ID_H
#define KSYM_BASE_BUILD_ID_H

#include "base/util.h"

/* What a recording can hold. A longer id is known by its first bytes. */
enum {
	KSYM_BUILD_ID_MAX = 20
};

struct ksym_build_id {
	uint8_t size;			  /* 0: unknown */
	uint8_t bytes[KSYM_BUILD_ID_MAX]; /* zero beyond `size` */
};

struct ksym_build_id_text {
	char hex[2 * KSYM_BUILD_ID_MAX + 1];
};

/* An id of all zeros is unknown. */
struct ksym_build_id ksym_build_id_make(const void *bytes, size_t size);
/* False unless both are known. Trailing zeros do not count: older recordings pad with them. */
bool ksym_build_id_equal(const struct ksym_build_id *a, const struct ksym_build_id *b);
/* Use as `ksym_build_id_format(&id).hex`, which lasts to the end of the statement. */
struct ksym_build_id_text ksym_build_id_format(const struct ksym_build_id *id);
bool ksym_build_id_parse(const char *hex, size_t len, struct ksym_build_id *out);

/* The value of a hexadecimal digit in either case, or -1. */
static inline int ksym_hex_digit(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	c |= 0x20;
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

#endif
