/* SPDX-License-Identifier: MIT */
/* Prints a reply of `resolve` as text or JSON. */
#ifndef KSYM_OUTPUT_REPLY_H
#define KSYM_OUTPUT_REPLY_H

#include "analysis/query.h"

/* One line in the kernel's own notation, and below it one for each source line. */
void ksym_reply_put_text(struct ksym_buf *out, const struct ksym_reply *reply, bool demangle);
/* The members of an object that the caller opens and closes. */
void ksym_reply_put_json_members(struct ksym_buf *out, const struct ksym_reply *reply,
				 bool demangle);

#endif
