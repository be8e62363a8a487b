/* SPDX-License-Identifier: MIT */
/* Tells the user what to do about addresses that have no name. */
#ifndef KSYM_ANALYSIS_HINTS_H
#define KSYM_ANALYSIS_HINTS_H

#include "replay/replay.h"

/* A file to copy from the recorded machine, and the flag that takes the copy. */
struct ksym_hint_copy {
	const char *flag, *original, *copy;
};

struct ksym_hint {
	const char *advice;
	const char *where;		     /* to make the copies; NULL if there are none */
	const struct ksym_hint_copy *copies; /* ends with a NULL flag */
	const char *command;		     /* to run instead of making copies, or NULL */
};

/* Never NULL. `replay` may be NULL. A miss of 0 samples is an address that the user asked for. */
const struct ksym_hint *ksym_hint_find(struct ksym_replay *replay,
				       const struct ksym_miss_stat *miss);
/* Appends the advice. Of several remedies, the easiest comes first. */
void ksym_hint_put(struct ksym_buf *out, const struct ksym_symbol_opts *opts,
		   struct ksym_replay *replay, const struct ksym_miss_stat *miss);

/* For a hint with copies: appends the shell command that makes them. */
void ksym_hint_put_copying(struct ksym_buf *out, const struct ksym_hint *hint);
/* For a hint with copies: appends the user's flags, quoted for a shell, with the copies added. */
void ksym_hint_put_flags(struct ksym_buf *out, const struct ksym_symbol_opts *opts,
			 const char *input, const struct ksym_hint *hint);
/* Appends the command that uses the recorded release's boot image, if that would help. */
void ksym_hint_put_boot_image(struct ksym_buf *out, const struct ksym_symbol_opts *opts,
			      struct ksym_replay *replay, const char *input,
			      const struct ksym_hint *hint);

#endif
