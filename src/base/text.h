/* SPDX-License-Identifier: MIT */
/*
 * Splits UTF-8 text into lines, words and numbers. Lines end in LF, CRLF or CR, and may be quoted
 * as in a mail. base/line_reader.h gets such text from a file.
 */
#ifndef KSYM_BASE_TEXT_H
#define KSYM_BASE_TEXT_H

#include "base/error.h"

/* All zeros is empty. */
struct ksym_text {
	const char *at, *end; /* what is left to read */
	size_t line_number;   /* of the last line given, from 1 */
};

/* A line or a word. It points into the text, and has no terminating NUL. */
struct ksym_text_line {
	const char *start, *end;
	bool unfinished; /* the text ends here without a line end */
};

static inline struct ksym_text ksym_text_over(const void *bytes, size_t size)
{
	return (struct ksym_text){ bytes, size ? (const char *)bytes + size : bytes };
}

/* The next line that is not blank, without mail quoting and the blanks around it. */
bool ksym_text_next_line(struct ksym_text *text, struct ksym_text_line *line);

/* The size of the blank at `at`, or 0. A no-break space, as mailers insert, is a blank. */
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

/* Error codes for a file that should be a kallsyms or a /proc/modules. */
enum ksym_list_fault {
	KSYM_LIST_EMPTY = ENODATA,
	KSYM_LIST_HIDDEN = EPERM, /* every address is zero (kptr_restrict) */
	KSYM_LIST_CUT_SHORT = EBADMSG,
	KSYM_LIST_FOREIGN = EINVAL, /* not that kind of list, or damaged in its middle */
};

/* What a parser saw of such a list, to detect truncation and damage. Starts as all zeros. */
struct ksym_list_check {
	size_t items;
	uint64_t any_address; /* the items' addresses, or-ed */
	size_t cut_line;      /* the last line, if it is only the start of an item */
	size_t mangled_line;  /* the first line that looks like a corrupted item */

	bool has_other_lines;
	size_t other_line, items_before_other;
};

/* Notes a line that is no item. Between items it counts as damage: it may replace lost ones. */
void ksym_list_note_other(struct ksym_list_check *check, const struct ksym_text *text,
			  const struct ksym_text_line *line);
/* The list's fault, if any. `what` is such as "symbol list", and `form` shows one line. */
struct ksym_error *ksym_list_verify(const struct ksym_list_check *check, const char *name,
				    const char *what, const char *form);

#endif
