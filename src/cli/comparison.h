/* SPDX-License-Identifier: MIT */
/* Command lines that name several recordings, each perhaps with symbol flags of its own. */
#ifndef KSYM_CLI_COMPARISON_H
#define KSYM_CLI_COMPARISON_H

#include "cli/session.h"

/*
 * Each session holds a plain copy of the flags as they were when its file was named, and `final`
 * those at the end of the line. Symbol flags between the files apply to the files after them;
 * otherwise to all. Afterwards each session owns its flags.
 */
struct ksym_error *comparison_share_flags(const struct symbol_args *final,
					  struct session *const *sessions, size_t count);

/* Takes the percentage of each recording's samples that pair. */
static inline bool comparison_pairs_little(double of_baseline, double of_other)
{
	return of_baseline < 50 && of_other < 50;
}

/* Takes the same, and warns if little pairs. */
void comparison_check_overlap(const struct session *baseline, double of_baseline,
			      const struct session *other, double of_other);

#endif
