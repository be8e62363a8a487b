/* SPDX-License-Identifier: MIT */
/* What to do about addresses that have no name. */
#ifndef KSYM_CLI_HINTS_H
#define KSYM_CLI_HINTS_H

#include "cli/session.h"

enum {
	HINT_MAX_COPIES = 2
};

/* A file of the recorded kernel's, which a flag then names. */
struct hint_copy {
	const char *flag; /* NULL after the last */
	const char *original, *copy;
};

struct hint {
	const char *advice; /* a short clause */
	const char *where;  /* to make the copies; NULL if there are none */
	struct hint_copy copies[HINT_MAX_COPIES + 1];
	const char *command; /* one that helps with no copy, or NULL */
};

/* Never NULL. A count of 0 stands for an address that was asked for, not sampled. */
const struct hint *hint_find(const struct session *session, const struct ksym_miss_stat *miss_stat);

/* The shell command that makes the remedy's copies. */
void hint_put_copying(struct ksym_buf *out, const struct hint *hint);
/* The session's input and symbol flags for a shell, with the remedy's copies in their places. */
void hint_put_flags(struct ksym_buf *out, const struct session *session, const struct hint *hint);

/* One short clause that says what to do. */
void hint_put(struct ksym_buf *out, const struct session *session,
	      const struct ksym_miss_stat *miss_stat);

#endif
