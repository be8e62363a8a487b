/* SPDX-License-Identifier: MIT */
/* What to do about addresses that have no name. */
#ifndef KSYM_CLI_REMEDY_H
#define KSYM_CLI_REMEDY_H

#include "cli/session.h"

enum {
	REMEDY_MAX_COPIES = 2
};

/* A file of the recorded kernel's, which a flag then names. */
struct remedy_copy {
	const char *flag; /* NULL after the last */
	const char *original, *copy;
};

struct remedy {
	const char *advice; /* a short clause */
	const char *where;  /* to make the copies; NULL if there are none */
	struct remedy_copy copies[REMEDY_MAX_COPIES + 1];
	const char *command; /* one that helps with no copy, or NULL */
};

/* Never NULL. A count of 0 stands for an address that was asked for, not sampled. */
const struct remedy *remedy_find(const struct session *session, const struct ksym_tally *tally);

/* The shell command that makes the remedy's copies. */
void remedy_put_copying(struct ksym_buf *out, const struct remedy *remedy);
/* The session's input and symbol flags for a shell, with the remedy's copies in their places. */
void remedy_put_flags(struct ksym_buf *out, const struct session *session,
		      const struct remedy *remedy);

/* One short clause that says what to do. */
void remedy_put(struct ksym_buf *out, const struct session *session,
		const struct ksym_tally *tally);

#endif
