/* SPDX-License-Identifier: MIT */
/* top's loop: one thread reads the samples, updates the profile and obeys the keys. */
#ifndef KSYM_CLI_TOP_LOOP_H
#define KSYM_CLI_TOP_LOOP_H

#include "cli/browse.h"

struct watch_args {
	struct session session;
	struct table_args table;
	struct ksym_profile_opts counting;
	struct ksym_annotate_opts annotate;
	struct ksym_browser_live live;
	double delay; /* in seconds */
	unsigned int entries;
	bool tui;
};

/* Until the user quits, or with text, until the samples end. The timeline reads from `input`. */
struct ksym_error *watch_run(struct watch_args *args, int input);

#endif
