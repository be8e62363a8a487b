/* SPDX-License-Identifier: MIT */
/* Lists of build ids with their files' names, as buildid-list and buildid-cache print them. */
#ifndef KSYM_CLI_BUILDS_H
#define KSYM_CLI_BUILDS_H

#include "cli/session.h"
#include "find/cache.h"

/*
 * Appends the recording's build-id table, or with `only_hit` the files that samples landed in. A
 * recording without a table always gives the latter. The names last as long as the session.
 */
struct ksym_error *builds_of_recording(struct session *session, bool only_hit,
				       struct ksym_cache_entries *out);

/* One a line. An unknown id is left blank. */
struct ksym_error *builds_print(const struct ksym_cache_entries *builds);

#endif
