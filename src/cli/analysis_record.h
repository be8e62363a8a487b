/* SPDX-License-Identifier: MIT */
/* `ksym NAME record`: the flags and the recorder of `ksym record`, with an analysis's events. */
#ifndef KSYM_CLI_ANALYSIS_RECORD_H
#define KSYM_CLI_ANALYSIS_RECORD_H

#include "analysis/analysis.h"
#include "cli/record_args.h"

enum {
	MAX_EVENT_SETS = 4
};

struct analysis_record_args {
	struct record_args record;
	bool event_sets[MAX_EVENT_SETS];
};

/*
 * The command's options are for a struct analysis_record_args. They start with the group of flags
 * that choose event sets, in the analysis's order, and hold `record_options`.
 */
int analysis_record(const struct command *command, const struct ksym_analysis *analysis,
		    struct words *words);

#endif
