/* SPDX-License-Identifier: MIT */
/*
 * A growable run of bytes, for text and binary output. All zeros is empty. Running out of memory
 * sets `failed`, so a writer checks once, at the end.
 */
#ifndef KSYM_BASE_BUF_H
#define KSYM_BASE_BUF_H

#include <stdarg.h>

#include "base/util.h"

struct ksym_buf {
	char *data;
	size_t len, cap;
	bool failed;
};

bool ksym_buf_grow(struct ksym_buf *buf, size_t extra);
void ksym_buf_free(struct ksym_buf *buf);

/* Makes room for `extra` bytes at `data + len`. */
static inline bool ksym_buf_reserve(struct ksym_buf *buf, size_t extra)
{
	return likely(buf->cap - buf->len > extra) || ksym_buf_grow(buf, extra);
}

static inline void ksym_buf_put(struct ksym_buf *buf, const void *bytes, size_t len)
{
	if (len && ksym_buf_reserve(buf, len)) {
		memcpy(buf->data + buf->len, bytes, len);
		buf->len += len;
	}
}

static inline void ksym_buf_putc(struct ksym_buf *buf, char c)
{
	if (ksym_buf_reserve(buf, 1))
		buf->data[buf->len++] = c;
}

static inline void ksym_buf_puts(struct ksym_buf *buf, const char *text)
{
	ksym_buf_put(buf, text, strlen(text));
}

static inline void ksym_buf_fill(struct ksym_buf *buf, char c, size_t count)
{
	if (ksym_buf_reserve(buf, count)) {
		memset(buf->data + buf->len, c, count);
		buf->len += count;
	}
}

/* Numbers without printf's cost, right-aligned with `pad` in at least `width` columns. */
void ksym_buf_put_decimal(struct ksym_buf *buf, uint64_t value, unsigned int width, char pad);
void ksym_buf_put_hex(struct ksym_buf *buf, uint64_t value, unsigned int width, char pad);
/* Nanoseconds as seconds with nine decimals. */
void ksym_buf_put_seconds(struct ksym_buf *buf, uint64_t nanoseconds);

void ksym_buf_printf(struct ksym_buf *buf, const char *format, ...) KSYM_PRINTF(2, 3);
void ksym_buf_vprintf(struct ksym_buf *buf, const char *format, va_list args) KSYM_PRINTF(2, 0);

/* The contents as a string, valid until the next change; "" after a failure. */
const char *ksym_buf_string(struct ksym_buf *buf);
/* Hands the contents over as a string from malloc(), or NULL after a failure. */
char *ksym_buf_take_string(struct ksym_buf *buf);

#endif
