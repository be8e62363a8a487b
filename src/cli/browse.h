/* SPDX-License-Identifier: MIT */
/* Opens the terminal browser for a command. */
#ifndef KSYM_CLI_BROWSE_H
#define KSYM_CLI_BROWSE_H

#include "cli/session.h"
#include "output/browser/browser.h"

/* For a struct ksym_annotate_opts. */
extern const struct option_spec objdump_options[];

#define OPT_BROWSER(args, field) \
	OPT_GROUP(args, field, objdump_options, "Annotating in the browser")

/* Decides on the browser. `*tui` is --tui on entry. `wants_text`: a flag implies --stdio. */
struct ksym_error *browse_choose(bool wants_text, bool *tui);

/* Completes `opts` from the session, and turns off the progress lines. */
void browse_opts_complete(struct ksym_browser_opts *opts, struct session *session);
/* The same, and then shows a recording's profile until the user quits. */
struct ksym_error *browse_profile(struct ksym_browser_opts opts, struct session *session,
				  const struct ksym_profile *profile);

#endif
