// SPDX-License-Identifier: MIT
#include "base/escape.h"

/* Decodes one character and returns its length in bytes, or 0 if it is not valid UTF-8. */
static size_t decode(const char *text, uint32_t *out)
{
	static const uint32_t lowest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;
	size_t len = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t c = bytes[0];

	*out = c;
	if (c < 0x80)
		return 1;
	if (c < 0xc0 || c > 0xf4)
		return 0;
	c &= 0x7fU >> len;
	for (size_t i = 1; i < len; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (bytes[i] & 0x3f);
	}
	*out = c;
	return c < lowest[len] || c > 0x10ffff || (c >= 0xd800 && c <= 0xdfff) ? 0 : len;
}

/* C0 and C1 controls, and the characters that break lines or reorder text. */
static bool is_control(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

static size_t printable_span(const char *text)
{
	size_t span = 0;

	for (;;) {
		uint32_t c;
		size_t len;

		while (text[span] >= ' ' && text[span] <= '~')
			span++;
		len = decode(text + span, &c);
		if (!len || is_control(c))
			return span;
		span += len;
	}
}

bool ksym_is_printable(const char *text)
{
	return !text[printable_span(text)];
}

void ksym_buf_put_printable(struct ksym_buf *buf, const char *text)
{
	for (;;) {
		size_t span = printable_span(text);

		ksym_buf_put(buf, text, span);
		text += span;
		if (!*text)
			return;
		ksym_buf_puts(buf, "\\x");
		ksym_buf_put_hex(buf, (uint8_t)*text++, 2, '0');
	}
}

void ksym_buf_printf_printable(struct ksym_buf *buf, const char *format, ...)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	va_list args;

	va_start(args, format);
	ksym_buf_vprintf(&text, format, args);
	va_end(args);

	ksym_buf_put_printable(buf, ksym_buf_string(&text));
	buf->failed |= text.failed;
}

void ksym_buf_put_json(struct ksym_buf *buf, const char *text)
{
	if (!text) {
		ksym_buf_puts(buf, "null");
		return;
	}
	ksym_buf_putc(buf, '"');
	while (*text) {
		uint32_t c;
		size_t len = decode(text, &c);
		bool opens_tag = c == '<' && (text[1] == '/' || text[1] == '!');

		if (!len || is_control(c) || opens_tag) {
			ksym_buf_puts(buf, "\\u");
			ksym_buf_put_hex(buf, len ? c : 0xfffd, 4, '0');
		} else {
			if (c == '"' || c == '\\')
				ksym_buf_putc(buf, '\\');
			ksym_buf_put(buf, text, len);
		}
		text += len ? len : 1;
	}
	ksym_buf_putc(buf, '"');
}
