/* SPDX-License-Identifier: MIT */
/*
 * Text as people save it, turned into clean lines: with or without a byte order mark, in UTF-8
 * or UTF-16, with LF, CRLF or CR, and perhaps quoted in a mail. Compression is base/file.h's job.
 */
#ifndef KSYM_BASE_TEXT_H
#define KSYM_BASE_TEXT_H

#include "base/error.h"

/* All zeros is empty. */
struct ksym_text {
	const char *at, *end; /* what is left to read, in UTF-8 */
	char *decoded;	      /* NULL if the text lies in the caller's bytes */
	size_t line_number;   /* of the last line given, from 1 */
};

/* Not terminated, and never empty. It lives as long as the text and the bytes behind it. */
struct ksym_text_line {
	const char *start, *end;
	bool unfinished; /* the text ends here without a line end */
};

/* Fails only when memory is short. */
struct ksym_error *ksym_text_open(struct ksym_text *text, const void *bytes, size_t size);
void ksym_text_free(struct ksym_text *text);
/* By the first bytes. Such text cannot be split into lines before it is opened. */
bool ksym_text_is_utf16(const void *bytes, size_t size);

/* The next line that is not blank, without mail quoting and the blanks around it. */
bool ksym_text_next_line(struct ksym_text *text, struct ksym_text_line *line);

/* The bytes of the blank at `at`, or 0. Mailers and web pages put in no-break spaces. */
static inline size_t ksym_text_blank_size(const char *at, const char *end)
{
	if (at < end && (*at == ' ' || *at == '\t' || *at == '\f'))
		return 1;
	return end - at >= 2 && at[0] == '\xc2' && at[1] == '\xa0' ? 2 : 0;
}

/* Removes the blanks at the start of a line. */
void ksym_text_skip_blanks(struct ksym_text_line *line);
/* Takes the first word off a line, with the blanks after it. False if nothing is left. */
bool ksym_text_take_word(struct ksym_text_line *line, struct ksym_text_line *word);
/* Whether the whole word is a 64-bit number: hexadecimal in either case with or without 0x. */
bool ksym_text_hex(const struct ksym_text_line *word, uint64_t *value);
bool ksym_text_decimal(const struct ksym_text_line *word, uint64_t *value);
/* Seconds with up to nine decimals, as perf prints times. */
bool ksym_text_seconds(const struct ksym_text_line *word, uint64_t *nanoseconds);
/* An address as the kernel lists it: at least eight hexadecimal digits, or "(null)". */
bool ksym_text_address(const struct ksym_text_line *word, uint64_t *value);

static inline struct ksym_text_line ksym_text_of(const char *string)
{
	return (struct ksym_text_line){ .start = string, .end = string + strlen(string) };
}

static inline size_t ksym_text_length(const struct ksym_text_line *line)
{
	return (size_t)(line->end - line->start);
}

static inline bool ksym_text_equals(const struct ksym_text_line *word, const char *text)
{
	return ksym_text_length(word) == strlen(text) && !memcmp(word->start, text, strlen(text));
}

/* The codes of the errors for a file that should hold a list. ENOMEM is the only other. */
enum ksym_list_fault {
	KSYM_LIST_EMPTY = ENODATA,
	KSYM_LIST_HIDDEN = EPERM, /* every address is zero (kptr_restrict) */
	KSYM_LIST_CUT_SHORT = EBADMSG,
	KSYM_LIST_FOREIGN = EINVAL, /* not that kind of list, or damaged in its middle */
};

/* What a parser saw of such a list. It starts as all zeros. */
struct ksym_list_check {
	size_t items;
	uint64_t any_address; /* the items' addresses, or-ed */
	size_t cut_line;      /* the last line, if it is only the start of an item */
	size_t mangled_line;  /* one that was an item before something changed it */

	bool has_other_lines;
	size_t stray_line, items_before_stray;
};

/* Other lines may stand above and below the items. Between them, they may hide lost ones. */
void ksym_list_note_other(struct ksym_list_check *check, const struct ksym_text *text,
			  const struct ksym_text_line *line);
/* The list's fault, if any. `what` is such as "symbol list", and `form` shows one line. */
struct ksym_error *ksym_list_verify(const struct ksym_list_check *check, const char *name,
				    const char *what, const char *form);

#endif
