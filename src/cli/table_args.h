/* SPDX-License-Identifier: MIT */
/* The flags that shape a table of a profile, for report, top and diff. */
#ifndef KSYM_CLI_TABLE_ARGS_H
#define KSYM_CLI_TABLE_ARGS_H

#include "cli/command.h"
#include "output/table_text.h"

/* A switch whose default depends on the recording. */
enum choice_state {
	CHOICE_DEFAULT,
	CHOICE_YES,
	CHOICE_NO,
};

struct table_args {
	struct ksym_view view;
	struct ksym_table_style style;
	enum choice_state children, group, colour;
	unsigned int max_stack;
	bool graph_given, order_given;
};

#define TABLE_ARGS_INIT                                                                \
	{                                                                              \
		.view = { .flags.default_sort = "comm,dso,symbol",                     \
			  .graph = { .style = KSYM_GRAPH_ABSOLUTE, .threshold = 0.5 }, \
			  .inline_frames = KSYM_INLINES_LOCAL,                         \
			  .time_quantum = KSYM_NSEC_PER_SEC / 10 },                    \
		.max_stack = KSYM_WHOLE_CHAIN,                                         \
	}

/* The flags that perf's report and top spell alike, for a struct table_args. */
extern const struct option_spec table_options[];

#define OPT_TABLE(args, field) OPT_GROUP(args, field, table_options, "The table")

/* For OPT_CALL on a struct table_args: the values of report's -g and of --percentage. */
option_fn table_args_set_graph, table_args_set_percentage;
/* For OPT_CALL on an enum choice_state. */
option_fn set_choice;

/*
 * Completes the view and the style for a recording's events, and sets all of `opts` but the
 * filter. An error is a usage error.
 */
struct ksym_error *table_args_prepare(struct table_args *args, struct ksym_replay *replay,
				      struct ksym_profile_opts *opts);

/* Lists a table for each event or group, as --group says. */
struct ksym_error *table_args_tables(const struct table_args *args,
				     const struct ksym_replay *replay, struct ksym_tables *out);

#endif
