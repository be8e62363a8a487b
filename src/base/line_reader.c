// SPDX-License-Identifier: MIT
#include "base/line_reader.h"

#include <elf.h>
#include <iconv.h>
#include <poll.h>

#include "base/file.h"
#include "base/unpack.h"

enum {
	READ_SIZE = 64 << 10,
	/* A log that is quiet for this long has delivered a whole report. */
	LOG_QUIET_MS = 100,
	LOG_MAX_DELAY_MS = 1000,
};

static bool has_utf16_bom(const struct ksym_buf *buf)
{
	return buf->len >= 2 &&
	       (!memcmp(buf->data, "\xff\xfe", 2) || !memcmp(buf->data, "\xfe\xff", 2));
}

static struct ksym_error *utf16_to_utf8(struct ksym_buf *buf)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf utf16 = *buf;
	size_t in_left = utf16.len, out_left = utf16.len / 2 * 3;
	char *in = utf16.data, *out;
	iconv_t converter;

	*buf = (struct ksym_buf){ 0 };
	KSYM_TRY_ALLOC(ksym_buf_reserve(buf, out_left));
	converter = iconv_open("UTF-8", "UTF-16");
	if (converter == (iconv_t)-1)
		return ksym_error_os(errno, "iconv cannot convert UTF-16");
	out = buf->data;
	/* Half a character at the end is dropped, which leaves text that is cut short. */
	if (iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1 && errno == EINVAL)
		in_left = 0;
	iconv_close(converter);
	buf->len = (size_t)(out - buf->data);
	return in_left ? ksym_error_new("invalid UTF-16 at byte %zu", utf16.len - in_left) : NULL;
}

/* Appends what one read() gives, or for a log all that arrives without a pause. */
static struct ksym_error *read_more(const struct ksym_line_reader *reader, struct ksym_buf *buf,
				    bool *eof)
{
	struct pollfd input = { reader->fd, POLLIN };
	size_t limit = buf->len + reader->max_line;
	uint64_t deadline = 0;

	do {
		ssize_t got;

		KSYM_TRY_ALLOC(ksym_buf_reserve(buf, READ_SIZE));
		got = read(reader->fd, buf->data + buf->len, READ_SIZE);
		if (got < 0 && errno != EINTR && errno != EPIPE) /* /dev/kmsg after an overrun */
			return ksym_error_os(errno, "read");
		buf->len += got > 0 ? (size_t)got : 0;
		*eof = !got;
		if (!deadline)
			deadline = ksym_now_ns() + LOG_MAX_DELAY_MS * (KSYM_NSEC_PER_SEC / 1000);
	} while (reader->is_log && !*eof && buf->len < limit && ksym_now_ns() < deadline &&
		 poll(&input, 1, LOG_QUIET_MS) > 0);
	return NULL;
}

/* Reads the rest of the input, and leaves all of it in `buf` as UTF-8. */
static struct ksym_error *convert(const struct ksym_line_reader *reader, struct ksym_buf *buf,
				  bool *eof)
{
	size_t limit = reader->max_converted ?: KSYM_MAX_FILE_SIZE;

	while (!*eof) {
		if (buf->len > limit)
			return ksym_error_coded(
				EFBIG,
				"larger than the limit of %zu MiB for compressed or UTF-16 input",
				limit >> 20);
		KSYM_TRY(read_more(reader, buf, eof));
	}
	if (ksym_is_packed(buf->data, buf->len)) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf packed = *buf;

		*buf = (struct ksym_buf){ 0 };
		KSYM_TRY(ksym_unpack(packed.data, packed.len, limit, buf));
	}
	return has_utf16_bom(buf) ? utf16_to_utf8(buf) : NULL;
}

static struct ksym_error *check_first_line(const struct ksym_buf *buf)
{
	const char *end = memchr(buf->data, '\n', buf->len) ?: buf->data + buf->len;

	if (buf->len >= SELFMAG && !memcmp(buf->data, ELFMAG, SELFMAG))
		return ksym_error_coded(ENOEXEC, "is an ELF file, not text");
	if (memchr(buf->data, '\0', (size_t)(end - buf->data)))
		return ksym_error_new("line 1 holds NUL bytes: it is not text, or it is UTF-16 "
				      "without a byte order mark; save it as UTF-8");
	return NULL;
}

/* Reads until `buf` holds whole lines or the input ends. `size` becomes their length. */
static struct ksym_error *fill(const struct ksym_line_reader *reader, struct ksym_buf *buf,
			       bool is_first, size_t *size, bool *eof)
{
	size_t max_line = reader->max_line ?: KSYM_MAX_FILE_SIZE;
	const char *end;

	do {
		size_t old = buf->len;

		KSYM_TRY(read_more(reader, buf, eof));
		if (is_first && (ksym_is_packed(buf->data, buf->len) || has_utf16_bom(buf)))
			KSYM_TRY(convert(reader, buf, eof));
		end = *eof ? NULL : memrchr(buf->data + old, '\n', buf->len - old);
		if (!end && !*eof && !reader->is_log)
			end = memrchr(buf->data + old, '\r', buf->len - old);
	} while (!end && !*eof && buf->len <= max_line);

	if (is_first && !reader->is_log)
		KSYM_TRY(check_first_line(buf));
	if (!end && !*eof && !reader->is_log)
		return ksym_error_coded(EFBIG, "a line is longer than the limit of %zu MiB",
					max_line >> 20);
	*size = end ? (size_t)(end + 1 - buf->data) : buf->len;
	return NULL;
}

struct ksym_error *ksym_read_lines(const struct ksym_line_reader *reader, ksym_lines_fn *visit,
				   void *context)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf buf = { 0 };
	struct ksym_text lines = { 0 };
	uint64_t total = 0;
	size_t size = 0;

	for (bool eof = false; !eof; total += size) {
		struct ksym_error *err = fill(reader, &buf, !total, &size, &eof);

		if (!err && !reader->max_line && total > KSYM_MAX_FILE_SIZE)
			err = ksym_error_coded(EFBIG, "larger than the limit of %zu MiB",
					       KSYM_MAX_FILE_SIZE >> 20);
		if (err)
			return ksym_error_wrap(err, "%s", reader->name);

		lines.at = buf.data;
		lines.end = buf.data + size;
		KSYM_TRY(visit(context, &lines));
		buf.len -= size;
		memmove(buf.data, buf.data + size, buf.len);
	}
	return NULL;
}
