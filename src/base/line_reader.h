/* SPDX-License-Identifier: MIT */
/* Reads text from a file or a pipe: plain or compressed, UTF-8 or UTF-16 with a byte order mark. */
#ifndef KSYM_BASE_LINE_READER_H
#define KSYM_BASE_LINE_READER_H

#include "base/text.h"

struct ksym_line_reader {
	int fd;
	const char *name; /* for messages */
	/* For input that may never end: the longest line. With 0, the file's size is limited. */
	size_t max_line;
	/* The most input that is decompressed or converted; 0 is KSYM_MAX_FILE_SIZE. */
	size_t max_converted;
	/*
	 * The input is a kernel log. Lines that arrive in quick succession are delivered together,
	 * NUL bytes are allowed, and a line beyond `max_line` is delivered in parts.
	 */
	bool is_log;
};

/* `lines` holds whole lines in UTF-8, and is valid during the call. Its line numbers run on. */
typedef struct ksym_error *ksym_lines_fn(void *context, struct ksym_text *lines);

/*
 * Reads to the end, and calls `visit` before each wait for more input. Compressed and UTF-16 input
 * is read to its end first.
 */
struct ksym_error *ksym_read_lines(const struct ksym_line_reader *reader, ksym_lines_fn *visit,
				   void *context);

#endif
