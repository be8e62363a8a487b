// SPDX-License-Identifier: MIT
#include "base/path.h"

#include "base/buf.h"

static void append_components(struct ksym_buf *out, const char *path)
{
	size_t floor = out->len;

	for (size_t len; *(path += strspn(path, "/")); path += len) {
		len = strcspn(path, "/");
		if (len == 2 && ksym_starts_with(path, "..")) {
			while (out->len > floor && out->data[--out->len] != '/')
				;
		} else if (len != 1 || *path != '.') {
			ksym_buf_putc(out, '/');
			ksym_buf_put(out, path, len);
		}
	}
}

char *ksym_path_under(const char *root, const char *format, ...)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf path = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };
	va_list args;

	va_start(args, format);
	ksym_buf_vprintf(&path, format, args);
	va_end(args);

	ksym_buf_puts(&out, root ? root : "");
	while (out.len && out.data[out.len - 1] == '/')
		out.len--;
	append_components(&out, ksym_buf_string(&path));
	if (!out.len)
		ksym_buf_putc(&out, '/');
	return path.failed ? NULL : ksym_buf_take_string(&out);
}
