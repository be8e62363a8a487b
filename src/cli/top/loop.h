/* SPDX-License-Identifier: MIT */
/* top's loop: one thread reads the samples, updates the profile and handles the keys. */
#ifndef KSYM_CLI_TOP_LOOP_H
#define KSYM_CLI_TOP_LOOP_H

#include "cli/browse.h"
#include "cli/table_args.h"

struct top_loop_args {
	struct session session;
	struct table_args table;
	struct ksym_profile_opts counting;
	struct ksym_annotate_opts annotate;
	struct ksym_browser_live live;
	double delay; /* in seconds */
	unsigned int entries;
	bool tui;
};

/* Runs until the user quits or, with text, until the samples end. The replay reads `input`. */
struct ksym_error *top_loop_run(struct top_loop_args *args, int input);

#endif
