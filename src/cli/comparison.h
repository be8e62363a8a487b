/* SPDX-License-Identifier: MIT */
/* Command lines that name several recordings, each perhaps with symbol flags of its own. */
#ifndef KSYM_CLI_COMPARISON_H
#define KSYM_CLI_COMPARISON_H

#include "cli/session.h"

/*
 * Each session holds a plain copy of the flags as they stood at its name, and `final` those at
 * the line's end. Symbol flags between the files serve the files after them; otherwise they serve
 * all. Afterwards each session owns its flags.
 */
struct ksym_error *comparison_share_flags(const struct symbol_args *final,
					  struct session *const *sessions, size_t count);

#endif
