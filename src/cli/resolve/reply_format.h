/* SPDX-License-Identifier: MIT */
/* A reply, for people and for programs. */
#ifndef KSYM_CLI_RESOLVE_REPLY_FORMAT_H
#define KSYM_CLI_RESOLVE_REPLY_FORMAT_H

#include "cli/resolve/query.h"

/* One line in the kernel's own notation, and below it one for each source line. */
void reply_put_text(struct ksym_buf *out, const struct reply *reply, bool demangle);
/* The members of an object that the caller opens and closes. */
void reply_put_json_members(struct ksym_buf *out, const struct reply *reply, bool demangle);

#endif
