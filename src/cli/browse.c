// SPDX-License-Identifier: MIT
#include "cli/browse.h"

#include "analysis/hints.h"
#include "cli/terminal.h"
#include "output/browser/screen.h"

#define ARGS struct ksym_annotate_opts

const struct option_spec objdump_options[] = {
	OPT_STRING('M', "disassembler-style", ARGS, style, "STYLE",
		   "passed to objdump -M, such as intel"),
	OPT_STRING(0, "objdump", ARGS, objdump, "PROGRAM", "the GNU objdump to run"),
	OPT_END,
};

struct ksym_error *browse_choose(bool wants_text, bool *tui)
{
	bool asked = *tui;

	if (asked && wants_text)
		return ksym_error_new(
			"--tui cannot go with --stdio, --json, or with a flag that only applies to text");
	*tui = !wants_text && ksym_screen_is_possible();
	if (asked && !*tui)
		say("--tui needs a terminal, and a TERM that can move the cursor; printing text");
	return NULL;
}

static void advise(void *context, const struct ksym_miss_stat *miss_stat, struct ksym_buf *out)
{
	const struct session *session = context;

	ksym_hint_put(out, &session->symbols.symbol_opts, session->replay, miss_stat);
}

void browse_opts_complete(struct ksym_browser_opts *opts, struct session *session)
{
	opts->replay = session->replay;
	opts->advise = advise;
	opts->context = session;
	progress_clear();
	session->symbols.downloads.progress = NULL;
}

struct ksym_error *browse_profile(struct ksym_browser_opts opts, struct session *session,
				  const struct ksym_profile *profile)
{
	KSYM_AUTO(ksym_browser_freep) struct ksym_browser *browser = NULL;

	browse_opts_complete(&opts, session);
	opts.title = ksym_basename(ksym_replay_path(session->replay));
	KSYM_TRY(ksym_browser_new(&opts, &browser));
	KSYM_TRY(ksym_browser_show(browser, profile));
	return ksym_browser_run(browser);
}
