/* SPDX-License-Identifier: MIT */
/* What the commands of all analyses share: `NAME record`, and the flags that show the tables. */
#ifndef KSYM_CLI_ANALYSIS_COMMAND_H
#define KSYM_CLI_ANALYSIS_COMMAND_H

#include "analysis/analysis.h"
#include "cli/browse.h"
#include "cli/output_file.h"
#include "cli/record_args.h"
#include "probe/events.h"

struct analysis_record_args {
	struct record_args record;
	bool event_sets[KSYM_MAX_EVENT_SETS];
	bool no_probes;
	struct ksym_probe_definitions probes;
};

/*
 * The command's options are for a struct analysis_record_args. They are the group of flags that
 * choose event sets, in the analysis's order, and then `record_options`.
 */
int analysis_record(const struct command *command, const struct ksym_analysis *analysis,
		    struct words *words);

struct analysis_args {
	struct ksym_analysis_run run;
	struct session session;
	struct ksym_filter filter;
	struct ksym_table_style style;
	struct ksym_annotate_opts annotate;
	const char *sites;	   /* what messages call the rows' code; NULL: "call sites" */
	struct output_file output; /* without a path: standard output */
	bool stdio, raw_addresses;
};

/* --json, --tui, --raw-ip, the filters and the session's flags, for a struct analysis_args. */
extern const struct option_spec analysis_options[];

/* Appends the tables in the layout of perf's command. */
typedef struct ksym_error *analysis_text_fn(const struct ksym_analysis_run *run, bool raw_addresses,
					    struct ksym_buf *out);

/* After parsing: runs the analysis, shows its tables, and returns the exit status. */
int analysis_report(const struct command *command, struct analysis_args *args,
		    analysis_text_fn *put_text);

/*
 * Takes the subcommand's name out of `words`, so that it can parse the flags on both sides.
 * `scratch` takes the flags before the name. Gives NULL if there is no name.
 */
const char *take_subcommand(const struct command *command, void *scratch, struct words *words);

/* perf takes any start of a subcommand's name, from three letters on. */
static inline bool is_subcommand(const char *word, const char *name)
{
	return strlen(word) >= 3 && ksym_starts_with(name, word);
}

#endif
