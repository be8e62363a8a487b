// SPDX-License-Identifier: MIT
/* Escapes text for HTML and SVG. */
#include "base/escape.h"
#include "output/flame/flame.h"

/* U+FFFE and U+FFFF are valid UTF-8, but end an XML document. */
static bool is_banned_in_xml(const char *text)
{
	return ksym_starts_with(text, "\xef\xbf\xbe") || ksym_starts_with(text, "\xef\xbf\xbf");
}

void ksym_flame_put_markup(struct ksym_buf *out, const char *text)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf printable = { 0 };

	if (!ksym_is_printable(text)) {
		ksym_buf_put_printable(&printable, text);
		text = ksym_buf_string(&printable);
		out->failed |= printable.failed;
	}
	for (; *text; text++) {
		if (strchr("<>&\"'", *text)) {
			ksym_buf_printf(out, "&#%d;", *text);
		} else if (is_banned_in_xml(text)) {
			ksym_buf_puts(out, "&#xfffd;");
			text += 2;
		} else {
			ksym_buf_putc(out, *text);
		}
	}
}
