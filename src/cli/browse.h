/* SPDX-License-Identifier: MIT */
/* What report and top share in opening the browser. */
#ifndef KSYM_CLI_BROWSE_H
#define KSYM_CLI_BROWSE_H

#include "cli/session.h"
#include "cli/table_args.h"
#include "output/browser/browser.h"

/* For a struct ksym_annotate_opts. */
extern const struct option_spec browser_options[];

#define OPT_BROWSER(args, field) \
	OPT_GROUP(args, field, browser_options, "Annotating in the browser")

/* `*tui` comes as --tui, and leaves as the decision. `wants_text`: a flag implies --stdio. */
struct ksym_error *browse_choose(const struct table_args *table, bool wants_text, bool *tui);

/* Sets all but the title, the events and what one command has alone. Progress lines end here. */
void browse_opts_init(struct ksym_browser_opts *opts, struct session *session,
		      const struct table_args *table, unsigned int details);
void browse_opts_free(struct ksym_browser_opts *opts);

#endif
