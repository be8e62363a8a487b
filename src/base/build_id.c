// SPDX-License-Identifier: MIT
#include "base/build_id.h"

struct ksym_build_id ksym_build_id_make(const void *bytes, size_t size)
{
	static const uint8_t zeros[KSYM_BUILD_ID_MAX];
	struct ksym_build_id id = { .size = (uint8_t)KSYM_MIN(size, sizeof(id.bytes)) };

	if (id.size)
		memcpy(id.bytes, bytes, id.size);
	if (memcmp(id.bytes, zeros, sizeof(zeros)) == 0)
		id.size = 0;
	return id;
}

bool ksym_build_id_equal(const struct ksym_build_id *a, const struct ksym_build_id *b)
{
	return a->size && b->size && memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

struct ksym_build_id_text ksym_build_id_format(const struct ksym_build_id *id)
{
	static const char digits[] = "0123456789abcdef";
	struct ksym_build_id_text text = { "" };

	for (size_t i = 0; i < id->size; i++) {
		text.hex[2 * i] = digits[id->bytes[i] >> 4];
		text.hex[2 * i + 1] = digits[id->bytes[i] & 15];
	}
	return text;
}

bool ksym_build_id_parse(const char *hex, size_t len, struct ksym_build_id *out)
{
	uint8_t bytes[KSYM_BUILD_ID_MAX];

	if (!len || len % 2)
		return false;
	for (size_t i = 0; i < len / 2; i++) {
		int high = ksym_hex_digit(hex[2 * i]), low = ksym_hex_digit(hex[2 * i + 1]);

		if (high < 0 || low < 0)
			return false;
		if (i < sizeof(bytes))
			bytes[i] = (uint8_t)(high << 4 | low);
	}
	*out = ksym_build_id_make(bytes, len / 2);
	return true;
}
