// SPDX-License-Identifier: MIT
#include "base/buf.h"

#include "base/vec.h"

enum {
	FIRST_CAPACITY = 64
};

bool ksym_buf_grow(struct ksym_buf *buf, size_t extra)
{
	/* One spare byte, for the terminator of ksym_buf_string(). */
	size_t wanted = buf->len + extra + 1;

	if (wanted <= extra ||
	    !ksym_vec_grow(&buf->data, &buf->cap, KSYM_MAX(wanted, (size_t)FIRST_CAPACITY), 1)) {
		buf->failed = true;
		return false;
	}
	return true;
}

void ksym_buf_free(struct ksym_buf *buf)
{
	free(buf->data);
	*buf = (struct ksym_buf){ 0 };
}

/* Appends `digits` places and their padding, and returns the end of them. */
static inline char *open_number(struct ksym_buf *buf, unsigned int digits, unsigned int width,
				char pad)
{
	unsigned int total = KSYM_MAX(digits, width);

	if (!ksym_buf_reserve(buf, total))
		return NULL;
	if (total > digits)
		memset(buf->data + buf->len, pad, total - digits);
	buf->len += total;
	return buf->data + buf->len;
}

void ksym_buf_put_decimal(struct ksym_buf *buf, uint64_t value, unsigned int width, char pad)
{
	unsigned int digits = 1;
	char *end;

	for (uint64_t limit = 10; digits < 20 && value >= limit; limit *= 10)
		digits++;
	end = open_number(buf, digits, width, pad);
	if (!end)
		return;
	/* Each division waits for the one before, so take two digits at a time. */
	for (; digits > 1; digits -= 2, value /= 100) {
		unsigned int pair = (unsigned int)(value % 100);

		*--end = (char)('0' + pair % 10);
		*--end = (char)('0' + pair / 10);
	}
	if (digits)
		*--end = (char)('0' + value);
}

void ksym_buf_put_seconds(struct ksym_buf *buf, uint64_t nanoseconds)
{
	ksym_buf_put_decimal(buf, nanoseconds / KSYM_NSEC_PER_SEC, 0, ' ');
	ksym_buf_putc(buf, '.');
	ksym_buf_put_decimal(buf, nanoseconds % KSYM_NSEC_PER_SEC, 9, '0');
}

void ksym_buf_put_hex(struct ksym_buf *buf, uint64_t value, unsigned int width, char pad)
{
	unsigned int digits = (67 - (unsigned int)__builtin_clzll(value | 1)) / 4;
	char *end = open_number(buf, digits, width, pad);

	for (; end && digits; digits--, value >>= 4)
		*--end = "0123456789abcdef"[value & 15];
}

void ksym_buf_vprintf(struct ksym_buf *buf, const char *format, va_list args)
{
	size_t needed = 0;

	while (ksym_buf_reserve(buf, needed)) {
		size_t room = buf->cap - buf->len;
		va_list copy;
		int len;

		va_copy(copy, args);
		len = vsnprintf(buf->data + buf->len, room, format, copy);
		va_end(copy);
		if (len < 0)
			break;
		needed = (size_t)len;
		if (needed < room) {
			buf->len += needed;
			return;
		}
	}
	buf->failed = true;
}

void ksym_buf_printf(struct ksym_buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	ksym_buf_vprintf(buf, format, args);
	va_end(args);
}

const char *ksym_buf_string(struct ksym_buf *buf)
{
	if (buf->failed || !ksym_buf_reserve(buf, 0))
		return "";
	buf->data[buf->len] = '\0';
	return buf->data;
}

char *ksym_buf_take_string(struct ksym_buf *buf)
{
	char *text = NULL;

	ksym_buf_string(buf);
	if (!buf->failed)
		text = KSYM_TAKE(buf->data);
	ksym_buf_free(buf);
	return text;
}
