// SPDX-License-Identifier: MIT
#include "base/text.h"

#include "base/build_id.h"
#include "base/cursor.h"

#define UTF8_MARK "\xef\xbb\xbf"

enum encoding {
	UTF8,
	UTF16_LITTLE,
	UTF16_BIG,
};

enum {
	UTF8_MARK_SIZE = 3,
	/* Enough to see past a title in any script. */
	SNIFFED_BYTES = 512,
};

/* Without a mark, UTF-16 shows in the zero halves of its ASCII characters. */
static enum encoding detect_encoding(const uint8_t *bytes, size_t size)
{
	size_t units = KSYM_MIN(size, SNIFFED_BYTES) / 2, little = 0, big = 0;

	if (units && bytes[0] == 0xff && bytes[1] == 0xfe)
		return UTF16_LITTLE;
	if (units && bytes[0] == 0xfe && bytes[1] == 0xff)
		return UTF16_BIG;

	for (size_t i = 0; i < units; i++) {
		little += bytes[2 * i] && !bytes[2 * i + 1];
		big += !bytes[2 * i] && bytes[2 * i + 1];
	}
	if (little > units / 2)
		return UTF16_LITTLE;
	return big > units / 2 ? UTF16_BIG : UTF8;
}

bool ksym_text_is_utf16(const void *bytes, size_t size)
{
	return detect_encoding(bytes, size) != UTF8;
}

static char *put_utf8(char *out, uint32_t point)
{
	static const uint8_t lead[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	unsigned int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	*out++ = (char)(lead[more] | point >> (6 * more));
	while (more--)
		*out++ = (char)(0x80 | ((point >> (6 * more)) & 0x3f));
	return out;
}

static uint32_t take_utf16(struct ksym_cursor *in)
{
	uint32_t unit = ksym_cursor_u16(in);

	if (likely((unit & 0xf800) != 0xd800))
		return unit;
	if (unit >= 0xdc00 || in->left < 2 || (ksym_load_u16(in->at, in->swap) & 0xfc00) != 0xdc00)
		return 0xfffd;
	return 0x10000 + ((unit & 0x3ff) << 10) + (ksym_cursor_u16(in) & 0x3ff);
}

static struct ksym_error *decode_utf16(struct ksym_text *text, struct ksym_cursor in)
{
	char *out = reallocarray(NULL, in.left / 2, 3);

	KSYM_TRY_ALLOC(out);
	text->at = text->decoded = out;
	while (in.left >= 2)
		out = put_utf8(out, take_utf16(&in));
	text->end = out;
	return NULL;
}

struct ksym_error *ksym_text_open(struct ksym_text *text, const void *bytes, size_t size)
{
	enum encoding encoding = detect_encoding(bytes, size);
	bool swap = (encoding == UTF16_BIG) != KSYM_HOST_BIG_ENDIAN;

	*text = (struct ksym_text){ 0 };
	if (!size)
		return NULL;

	text->at = bytes;
	text->end = text->at + size;
	if (encoding != UTF8)
		KSYM_TRY(decode_utf16(text, ksym_cursor_make(bytes, size, swap)));
	return NULL;
}

void ksym_text_free(struct ksym_text *text)
{
	free(text->decoded);
	*text = (struct ksym_text){ 0 };
}

void ksym_text_skip_blanks(struct ksym_text_line *line)
{
	for (size_t size; (size = ksym_text_blank_size(line->start, line->end));)
		line->start += size;
}

static void trim_end(struct ksym_text_line *line)
{
	while (line->start < line->end) {
		if (ksym_text_blank_size(line->end - 1, line->end))
			line->end--;
		else if (ksym_text_length(line) >= 2 &&
			 ksym_text_blank_size(line->end - 2, line->end) == 2)
			line->end -= 2;
		else
			break;
	}
}

/* A mark can start any line of files that were joined, and Ctrl-Z ends a DOS file. */
static void trim_start(struct ksym_text_line *line)
{
	ksym_text_skip_blanks(line);
	while (line->start < line->end) {
		if (*line->start == '>' || *line->start == '\x1a')
			line->start++;
		else if (ksym_text_length(line) >= UTF8_MARK_SIZE &&
			 !memcmp(line->start, UTF8_MARK, UTF8_MARK_SIZE))
			line->start += UTF8_MARK_SIZE;
		else
			break;
		ksym_text_skip_blanks(line);
	}
}

bool ksym_text_next_line(struct ksym_text *text, struct ksym_text_line *line)
{
	while (text->at != text->end) {
		const char *end = text->at;

		while (end < text->end && *end != '\n' && *end != '\r')
			end++;
		*line = (struct ksym_text_line){ text->at, end, end == text->end };

		if (text->end - end >= 2 && end[0] == '\r' && end[1] == '\n')
			end++;
		text->at = line->unfinished ? end : end + 1;
		text->line_number++;

		trim_start(line);
		trim_end(line);
		if (line->start < line->end)
			return true;
	}
	return false;
}

bool ksym_text_take_word(struct ksym_text_line *line, struct ksym_text_line *word)
{
	const char *at = line->start;

	while (at < line->end && !ksym_text_blank_size(at, line->end))
		at++;
	*word = (struct ksym_text_line){ .start = line->start, .end = at };

	line->start = at;
	ksym_text_skip_blanks(line);
	return word->start < word->end;
}

static bool parse_digits(const char *at, const char *end, int base, uint64_t *value)
{
	uint64_t sum = 0;

	if (at == end)
		return false;
	for (; at < end; at++) {
		int digit = ksym_hex_digit(*at);

		if (digit < 0 || digit >= base || __builtin_mul_overflow(sum, base, &sum) ||
		    __builtin_add_overflow(sum, digit, &sum))
			return false;
	}
	*value = sum;
	return true;
}

bool ksym_text_hex(const struct ksym_text_line *word, uint64_t *value)
{
	const char *at = word->start;

	if (ksym_text_length(word) > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
		at += 2;
	return parse_digits(at, word->end, 16, value);
}

bool ksym_text_decimal(const struct ksym_text_line *word, uint64_t *value)
{
	return parse_digits(word->start, word->end, 10, value);
}

bool ksym_text_seconds(const struct ksym_text_line *word, uint64_t *nanoseconds)
{
	const char *point = memchr(word->start, '.', ksym_text_length(word));
	ptrdiff_t decimals = point ? word->end - point - 1 : 0;
	uint64_t whole, fraction = 0;

	if (!parse_digits(word->start, point ? point : word->end, 10, &whole) || decimals > 9 ||
	    (decimals && !parse_digits(point + 1, word->end, 10, &fraction)))
		return false;
	for (; decimals < 9; decimals++)
		fraction *= 10;
	return !__builtin_mul_overflow(whole, KSYM_NSEC_PER_SEC, &whole) &&
	       !__builtin_add_overflow(whole, fraction, nanoseconds);
}

bool ksym_text_address(const struct ksym_text_line *word, uint64_t *value)
{
	/* Some kernels print a hidden address so. */
	if (ksym_text_equals(word, "(null)") || ksym_text_equals(word, "0x(null)")) {
		*value = 0;
		return true;
	}
	return ksym_text_length(word) >= 8 && ksym_text_hex(word, value);
}

void ksym_list_note_other(struct ksym_list_check *check, const struct ksym_text *text,
			  const struct ksym_text_line *line)
{
	bool is_remark = *line->start == '#' || *line->start == '$';

	check->has_other_lines = true;
	if (check->items && !check->stray_line && !is_remark) {
		check->stray_line = text->line_number;
		check->items_before_stray = check->items;
	}
}

struct ksym_error *ksym_list_verify(const struct ksym_list_check *check, const char *name,
				    const char *what, const char *form)
{
	size_t damaged = check->items > check->items_before_stray ? check->stray_line : 0;

	if (damaged || (check->mangled_line && !check->cut_line))
		return ksym_error_coded(KSYM_LIST_FOREIGN,
					"%s: line %zu is damaged: it does not read '%s'", name,
					damaged ?: check->mangled_line, form);
	if (check->cut_line)
		return ksym_error_coded(KSYM_LIST_CUT_SHORT,
					"%s: is cut short (truncated) in line %zu; copy it again",
					name, check->cut_line);
	if (!check->items && check->has_other_lines)
		return ksym_error_coded(KSYM_LIST_FOREIGN, "%s: is not a %s: no line reads '%s'",
					name, what, form);
	if (!check->items)
		return ksym_error_coded(
			KSYM_LIST_EMPTY,
			"%s: is empty; copy files from /proc with cat, since scp and tar find nothing in them",
			name);
	if (!check->any_address)
		return ksym_error_coded(
			KSYM_LIST_HIDDEN,
			"%s: every address is zero, hidden by kptr_restrict; read it as root, with kernel.kptr_restrict at 0 or 1",
			name);
	return NULL;
}
