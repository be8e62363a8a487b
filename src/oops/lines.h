/* SPDX-License-Identifier: MIT */
/*
 * Recovers the lines that the kernel printed from a log that went through mail, a web page or the
 * journal: undoes escapes and colours, joins wrapped lines, and takes the message out of JSON. Each
 * byte of the result can be traced back to the log, which is copied unchanged.
 */
#ifndef KSYM_OOPS_LINES_H
#define KSYM_OOPS_LINES_H

#include "base/buf.h"
#include "base/text.h"
#include "base/vec.h"

enum ksym_oops_format {
	KSYM_OOPS_PLAIN,
	KSYM_OOPS_JSON,	  /* journalctl -o json, dmesg --json */
	KSYM_OOPS_EXPORT, /* journalctl -o export */
};

/* From `index` on, the recovered text runs parallel to the log at `raw`. */
struct ksym_oops_mark {
	size_t index;
	const char *raw;
};

/* The caller sets `rest`, and leaves the other fields zero. */
struct ksym_oops_lines {
	struct ksym_text_line rest; /* of the log, not read yet */

	struct ksym_text_line text;    /* the current line as the kernel printed it; may be empty */
	struct ksym_text_line message; /* the bytes of the log that it came from */
	enum ksym_oops_format format;

	struct ksym_buf buffer; /* `failed` is set if memory ran out */
	KSYM_VEC(struct ksym_oops_mark) marks;
};

/* False at the end of the log, or if memory ran out. */
bool ksym_oops_next_line(struct ksym_oops_lines *lines);
/* The byte of the log that a byte of `text` came from; for an escape, its last byte. */
const char *ksym_oops_raw_byte(const struct ksym_oops_lines *lines, const char *at);
void ksym_oops_lines_free(struct ksym_oops_lines *lines);

/* What follows the first `key` in the line, or NULL. */
static inline const char *ksym_oops_after(const struct ksym_text_line *line, const char *key)
{
	const char *found = memmem(line->start, ksym_text_length(line), key, strlen(key));

	return found ? found + strlen(key) : NULL;
}

static inline bool ksym_oops_starts_with(const char *at, const char *end, const char *prefix)
{
	return (size_t)(end - at) >= strlen(prefix) && !memcmp(at, prefix, strlen(prefix));
}

/* Skips the bytes that are in `set`. */
static inline const char *ksym_oops_skip(const char *at, const char *end, const char *set)
{
	while (at < end && *at && strchr(set, *at))
		at++;
	return at;
}

#endif
