/* SPDX-License-Identifier: MIT */
/* The flags that shape a table of a profile, for report, top and diff. */
#ifndef KSYM_CLI_TABLE_ARGS_H
#define KSYM_CLI_TABLE_ARGS_H

#include "cli/command.h"
#include "output/table_text.h"
#include "table/labeler.h"

/* A switch whose default depends on the recording. */
enum choice_state {
	CHOICE_OPEN,
	CHOICE_YES,
	CHOICE_NO,
};

struct table_args {
	struct ksym_view view;
	struct ksym_table_style style;
	struct ksym_field_flags fields;
	enum choice_state children, group, colour;
	unsigned int max_stack;
	bool graph_given, order_given;
};

/* With Children each frame has a row that shows all below it, so text grows with the square. */
enum {
	DEFAULT_MAX_STACK = 1024
};

#define TABLE_ARGS_INIT                                                                   \
	{                                                                                 \
		.view = { .graph = { .style = KSYM_GRAPH_ABSOLUTE, .threshold = 0.5 },    \
			  .time_quantum = KSYM_NSEC_PER_SEC / 10 },                       \
		.fields.default_sort = "comm,dso,symbol", .max_stack = DEFAULT_MAX_STACK, \
	}

/* Those that perf's report and top spell alike, for a struct table_args. */
extern const struct option_spec table_options[];

#define OPT_TABLE(args, field) OPT_GROUP(args, field, table_options, "The table")

/* For OPT_CALL on a struct table_args: the values of report's -g and of --percentage. */
option_fn table_args_set_graph, table_args_set_percentage;
/* For OPT_CALL on an enum choice_state. */
option_fn set_choice;

/*
 * Completes the view and the style for a recording's events, and gives the options with which to
 * count its samples, but for the filter. An error is a mistake of the user's. The caller frees the
 * labeler after the counting.
 */
struct ksym_error *table_args_settle(struct table_args *args, struct ksym_replay *replay,
				     struct ksym_labeler **labeler, struct ksym_profile_opts *opts);

/* The events of the table that begins with event `first`. The next table follows them. */
struct ksym_event_range table_args_events(const struct table_args *args,
					  const struct ksym_perf_header *header, uint32_t first);

/*
 * Hides the column of a key for which the filter allows one value only, as perf does, and puts a
 * line such as "# dso: libc.so.6" for it.
 */
void table_args_hide_filtered(struct table_args *args, const struct ksym_filter *filter,
			      struct ksym_buf *lines);

#endif
