// SPDX-License-Identifier: MIT
#include "cli/browse.h"

#include "analysis/hints.h"
#include "cli/terminal.h"
#include "output/browser/screen.h"

#define ARGS struct ksym_annotate_opts

const struct option_spec browser_options[] = {
	OPT_STRING('M', "disassembler-style", ARGS, style, "STYLE",
		   "passed to objdump -M, such as intel"),
	OPT_STRING(0, "objdump", ARGS, objdump, "PROGRAM", "the GNU objdump to run"),
	OPT_END,
};

struct ksym_error *browse_choose(const struct table_args *table, bool wants_text, bool *tui)
{
	enum ksym_graph_style style = table->view.graph.style;
	bool asked = *tui;

	wants_text |=
		table->style.separator || style == KSYM_GRAPH_FLAT || style == KSYM_GRAPH_FOLDED;
	if (asked && wants_text)
		return ksym_error_new("--tui cannot go with --stdio, or a flag that shapes text");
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

void browse_opts_init(struct ksym_browser_opts *opts, struct session *session,
		      const struct table_args *table, unsigned int details)
{
	*opts = (struct ksym_browser_opts){
		.replay = session->replay,
		.view = &table->view,
		.style = &table->style,
		.fields = &table->fields,
		.details = details,
		.advise = advise,
		.context = session,
	};
	progress_clear();
	session->symbols.downloads.progress = NULL;
}

void browse_opts_free(struct ksym_browser_opts *opts)
{
	ksym_vec_free(&opts->events);
}
