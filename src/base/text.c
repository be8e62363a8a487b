// SPDX-License-Identifier: MIT
#include "base/text.h"

#include "base/build_id.h"

#define UTF8_BOM "\xef\xbb\xbf"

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

/* In concatenated files, a byte order mark can start any line. */
static void trim_start(struct ksym_text_line *line)
{
	if (ksym_text_length(line) >= strlen(UTF8_BOM) &&
	    !memcmp(line->start, UTF8_BOM, strlen(UTF8_BOM)))
		line->start += strlen(UTF8_BOM);
	ksym_text_skip_blanks(line);
	while (line->start < line->end && *line->start == '>') {
		line->start++;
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
	if (check->items && !check->other_line && !is_remark) {
		check->other_line = text->line_number;
		check->items_before_other = check->items;
	}
}

struct ksym_error *ksym_list_verify(const struct ksym_list_check *check, const char *name,
				    const char *what, const char *form)
{
	size_t damaged = check->items > check->items_before_other ? check->other_line : 0;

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
