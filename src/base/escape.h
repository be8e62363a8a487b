/* SPDX-License-Identifier: MIT */
/* Escapes names from untrusted files, for terminals and for JSON. */
#ifndef KSYM_BASE_ESCAPE_H
#define KSYM_BASE_ESCAPE_H

#include "base/buf.h"

/* For terminals and line formats: control characters and invalid UTF-8 become \xNN. */
void ksym_buf_put_printable(struct ksym_buf *buf, const char *text);
/* The same for formatted text. A line end in the format is escaped too. */
void ksym_buf_printf_printable(struct ksym_buf *buf, const char *format, ...) KSYM_PRINTF(2, 3);
/* Whether ksym_buf_put_printable() would leave `text` as it is. */
bool ksym_is_printable(const char *text);

/*
 * A JSON string with its quotes, or null for NULL. Invalid UTF-8 becomes U+FFFD. The result is
 * also safe inside an HTML <script> element.
 */
void ksym_buf_put_json(struct ksym_buf *buf, const char *text);

#endif
