// SPDX-License-Identifier: MIT
#include "oops/lines.h"

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define QUOTING "> \t"

enum {
	MIN_WRAP_COLUMN = 60,
	MIN_SOFT_BREAK_COLUMN = 70, /* quoted-printable fills its lines to 76 */
	MAX_JOINED = 4096,
};

/* What mailers, web pages and loggers write for a character. 0: the kernel printed nothing. */
/* clang-format off */
static const struct {
	const char *text;
	char plain;
} escapes[] = {
	/* Unicode: spaces, the sign in "0×1a", a zero-width space, a byte order mark */
	{ "\u00a0", ' ' }, { "\u2002", ' ' }, { "\u2003", ' ' }, { "\u2007", ' ' }, { "\u202f", ' ' },
	{ "\u00d7", 'x' }, { "\u200b", 0 }, { "\ufeff", 0 },
	/* HTML */
	{ "&nbsp;", ' ' }, { "&#160;", ' ' }, { "&lt;", '<' }, { "&gt;", '>' }, { "&#43;", '+' },
	{ "&#x2B;", '+' }, { "&#47;", '/' }, { "&#x2F;", '/' }, { "<br>", ' ' }, { "<br/>", ' ' },
	{ "<br />", ' ' },
	/* quoted-printable */
	{ "=20", ' ' }, { "=09", ' ' }, { "=C2=A0", ' ' }, { "=3D", '=' }, { "=0D", 0 }, { "=0A", 0 },
	/* JSON, /dev/kmsg and rsyslog */
	{ "\\n", ' ' }, { "\\r", 0 }, { "\\t", ' ' }, { "\\/", '/' }, { "\\u003c", '<' },
	{ "\\u003e", '>' }, { "\\x0a", ' ' }, { "\\x09", ' ' }, { "#012", ' ' }, { "#011", ' ' },
	/* Markdown */
	{ "\\_", '_' }, { "\\[", '[' }, { "\\]", ']' }, { "\\<", '<' }, { "\\>", '>' }, { "\\+", '+' },
	{ "\\#", '#' }, { "\\-", '-' }, { "\\.", '.' },
};
/* clang-format on */

static void add_mark(struct ksym_oops_lines *lines, const char *raw)
{
	if (!ksym_vec_push(&lines->marks, (struct ksym_oops_mark){ lines->buffer.len, raw }))
		lines->buffer.failed = true;
}

/* The end of the escape or terminal colour at `at`, or NULL. */
static const char *take_escape(const char *at, const char *end, char *plain)
{
	*plain = 0;
	if (*at == '\033' && ksym_oops_starts_with(at, end, "\033[")) {
		at = ksym_oops_skip(at + 2, end, DIGITS ";");
		return at + (at < end && (*at == 'm' || *at == 'K'));
	}
	if (!(*at & 0x80) && !strchr("&<=\\#", *at))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(escapes); i++) {
		if (*at == *escapes[i].text && ksym_oops_starts_with(at, end, escapes[i].text)) {
			*plain = escapes[i].plain;
			return at + strlen(escapes[i].text);
		}
	}
	return NULL;
}

static void append_unescaped(struct ksym_oops_lines *lines, struct ksym_text_line raw)
{
	add_mark(lines, raw.start);
	while (raw.start < raw.end) {
		char plain;
		const char *next = take_escape(raw.start, raw.end, &plain);

		if (next)
			add_mark(lines, plain ? next - 1 : next);
		if (!next || plain)
			ksym_buf_putc(&lines->buffer, next ? plain : *raw.start);
		raw.start = next ?: raw.start + 1;
	}
}

/* Splits off one line of the log, without its line end. */
static struct ksym_text_line take_line(struct ksym_text_line *rest)
{
	struct ksym_text_line line = { rest->start, rest->start };

	while (line.end < rest->end && *line.end != '\n' && *line.end != '\r')
		line.end++;
	line.unfinished = line.end == rest->end;
	/* A serial console may add a CR to a line that has one. */
	if (ksym_oops_starts_with(line.end, rest->end, "\r\r\n"))
		rest->start = line.end + 3;
	else if (ksym_oops_starts_with(line.end, rest->end, "\r\n"))
		rest->start = line.end + 2;
	else
		rest->start = line.end + !line.unfinished;
	return line;
}

/* Narrows a line of JSON to the contents of its message; to nothing, if it has other fields. */
static bool find_json_message(struct ksym_text_line *line)
{
	static const char *const keys[] = { "\"MESSAGE\"", "\"message\"", "\"msg\"", "\"log\"" };
	const char *first = ksym_oops_skip(line->start, line->end, " \t[]{},");

	if (first < line->end &&
	    (*first != '"' || (!ksym_oops_after(line, "\":") && !ksym_oops_after(line, "\" :"))))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *at = ksym_oops_after(line, keys[i]);

		at = at ? ksym_oops_skip(at, line->end, " :") : line->end;
		if (at == line->end || *at != '"')
			continue;
		for (line->start = ++at; at < line->end && *at != '"'; at++)
			at += *at == '\\' && at + 1 < line->end;
		line->unfinished &= at == line->end;
		line->end = at;
		return true;
	}
	line->start = line->end;
	return true;
}

/* The same for "NAME=VALUE", as in the journal's verbose and export formats, and /dev/kmsg. */
static enum ksym_oops_format find_message(struct ksym_text_line *line)
{
	const char *name = ksym_oops_skip(line->start, line->end, " ");
	const char *equals = ksym_oops_skip(name, line->end, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
	bool is_field = equals > name && equals < line->end && *equals == '=';

	if (ksym_oops_starts_with(name, line->end, "MESSAGE=")) {
		bool is_export = name == line->start;

		line->start = is_export ? equals + 1 : line->start;
		return is_export ? KSYM_OOPS_EXPORT : KSYM_OOPS_PLAIN;
	}
	if ((is_field && !ksym_oops_after(line, "+0x")) || ksym_oops_after(line, " [s="))
		line->start = line->end;
	return find_json_message(line) ? KSYM_OOPS_JSON : KSYM_OOPS_PLAIN;
}

/* Whether the line has printk's "[   12.345678]" or syslog's "kernel:". */
static bool has_prefix(const struct ksym_text_line *line)
{
	for (const char *at = line->start; (at = memchr(at, '[', (size_t)(line->end - at)));) {
		at = ksym_oops_skip(at + 1, line->end, " " DIGITS);
		if (at < line->end && *at == '.' && at[-1] != '[')
			return true;
	}
	return ksym_oops_after(line, " kernel:");
}

static bool consists_of(const struct ksym_text_line *text, const char *set)
{
	return ksym_oops_skip(text->start, text->end, set) == text->end;
}

static struct ksym_text_line last_word(struct ksym_text_line line)
{
	const char *blank;

	while (line.end > line.start && line.end[-1] == ' ')
		line.end--;
	blank = memrchr(line.start, ' ', ksym_text_length(&line));
	return (struct ksym_text_line){ blank ? blank + 1 : line.start, line.end };
}

/* "[module]", or the "BUILD-ID]" after "[module"; but not an address in brackets. */
static bool is_module_of(const struct ksym_text_line *last, const struct ksym_text_line *first)
{
	struct ksym_text_line name = { first->start + 1, first->end };

	if (last->start < last->end && *last->start == '[' && last->end[-1] != ']')
		return first->end[-1] == ']' && consists_of(first, HEX "]");
	return *first->start == '[' && ksym_oops_after(last, "0x") &&
	       !consists_of(&name, HEX "<>]");
}

/*
 * What to put between a line and the next, if that continues it; else NULL. `column` is where the
 * line ended. Without a prefix on each line, only the forms that matter to decoding are joined.
 */
static const char *joint(const struct ksym_text_line *line, size_t column,
			 struct ksym_text_line next)
{
	struct ksym_text_line rest = next, first, last = last_word(*line);

	if (!ksym_text_take_word(&rest, &first) || has_prefix(&next))
		return NULL;
	if (ksym_oops_after(line, "Code:"))
		return consists_of(&next, HEX " <>()?X") ? " " : NULL;
	if (is_module_of(&last, &first))
		return " ";
	if (column + 1 + ksym_text_length(&first) <= MIN_WRAP_COLUMN)
		return NULL;
	/* A terminal wraps at any byte, such as inside "+0x1a/0x90". */
	if (has_prefix(line))
		return ksym_oops_after(&last, "+") && consists_of(&first, HEX "x/") ? "" : " ";
	if (ksym_oops_after(line, " Comm: "))
		return ksym_oops_after(line, "#") || ksym_oops_after(&next, "0x") ? NULL : " ";
	if (ksym_oops_after(line, "0x"))
		return NULL;
	return ksym_oops_after(&first, "+0x") || ksym_oops_after(line, "WARNING: CPU:") ? " "
											: NULL;
}

/* Appends the next line of the log if it continues `*piece`, which it then becomes. */
static bool join_next(struct ksym_oops_lines *lines, struct ksym_text_line *piece)
{
	struct ksym_buf *buffer = &lines->buffer;
	struct ksym_text_line rest = lines->rest, next = take_line(&rest), line, added;
	size_t len = buffer->len, marks = lines->marks.len, column = ksym_text_length(piece);
	const char *between;

	if (!len || len > MAX_JOINED || piece->unfinished)
		return false;
	if (column >= MIN_SOFT_BREAK_COLUMN && piece->end[-1] == '=' && piece->end[-2] != '=') {
		buffer->len--;
	} else {
		/* The line is first appended on trial, as its quoting may be escaped too. */
		append_unescaped(lines, next);
		line = (struct ksym_text_line){ buffer->data, buffer->data + len };
		added = (struct ksym_text_line){ line.end, buffer->data + buffer->len };
		added.start = ksym_oops_skip(added.start, added.end, QUOTING);
		between = buffer->failed ? NULL : joint(&line, column, added);
		if (between && added.start > line.end)
			next.start = ksym_oops_raw_byte(lines, added.start - 1) + 1;
		buffer->len = len;
		lines->marks.len = marks;
		if (!between)
			return false;
		while (buffer->len && buffer->data[buffer->len - 1] == ' ')
			buffer->len--;
		while (lines->marks.len > 1 && ksym_vec_last(&lines->marks)->index > buffer->len)
			lines->marks.len--;
		ksym_buf_puts(buffer, between);
	}
	append_unescaped(lines, next);
	*piece = (struct ksym_text_line){ lines->rest.start, next.end, next.unfinished };
	lines->rest = rest;
	return true;
}

bool ksym_oops_next_line(struct ksym_oops_lines *lines)
{
	struct ksym_buf *buffer = &lines->buffer;
	struct ksym_text_line piece;

	if (lines->rest.start == lines->rest.end)
		return false;
	lines->message = take_line(&lines->rest);
	lines->format = find_message(&lines->message);
	piece = lines->message;

	buffer->len = lines->marks.len = 0;
	append_unescaped(lines, piece);
	while (lines->format == KSYM_OOPS_PLAIN && !buffer->failed && join_next(lines, &piece))
		lines->message.end = piece.end;
	if (!ksym_buf_reserve(buffer, 1) || buffer->failed)
		return false;

	lines->text = (struct ksym_text_line){ buffer->data, buffer->data + buffer->len,
					       piece.unfinished };
	if (consists_of(&lines->text, QUOTING))
		lines->text.end = lines->text.start;
	return true;
}

const char *ksym_oops_raw_byte(const struct ksym_oops_lines *lines, const char *at)
{
	size_t index = (size_t)(at - lines->buffer.data), low = 0, high = lines->marks.len;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (lines->marks.at[middle].index <= index)
			low = middle;
		else
			high = middle;
	}
	return lines->marks.at[low].raw + (index - lines->marks.at[low].index);
}

void ksym_oops_lines_free(struct ksym_oops_lines *lines)
{
	ksym_buf_free(&lines->buffer);
	ksym_vec_free(&lines->marks);
}
