// SPDX-License-Identifier: MIT
#include "cli/branch_args.h"

#include "analysis/branches.h"

static bool wants_chains(const struct table_args *table)
{
	return table->children == CHOICE_YES || table->view.parent || table->view.hide_orphans ||
	       table->view.ignore_callees ||
	       (table->graph_given && table->view.graph.style != KSYM_GRAPH_NONE);
}

static bool wants_table(const struct branch_args *args, const struct table_args *table,
			bool wants_samples, const struct ksym_perf_header *header)
{
	if (args->table)
		return args->table == CHOICE_YES;
	if (wants_samples || !ksym_perf_any_event_has(header, PERF_SAMPLE_BRANCH_STACK))
		return false;
	return ksym_branches_are_named(table->view.flags.sort) ||
	       ksym_branches_are_named(table->view.flags.fields) ||
	       (ksym_perf_has_feature(header, KSYM_PERF_FEATURE_BRANCH_STACK) &&
		!wants_chains(table));
}

struct ksym_error *branch_args_prepare(struct branch_args *args, struct table_args *table,
				       bool wants_samples, const struct ksym_replay *replay)
{
	const struct ksym_perf_header *header = ksym_replay_header(replay);
	const char *flag = args->history  ? "--branch-history"
			   : args->blocks ? "--total-cycles"
					  : "-b";

	wants_samples |= table->view.by_weight;
	if (args->history && args->blocks)
		return ksym_error_new("give --branch-history or --total-cycles, not both");
	if (!args->history && !args->blocks && !wants_table(args, table, wants_samples, header))
		return NULL;
	if (wants_samples)
		return ksym_error_new("%s cannot go with a report of memory or of time", flag);
	if (!ksym_perf_any_event_has(header, PERF_SAMPLE_BRANCH_STACK))
		return ksym_error_new("%s has no branch stacks, which %s needs; record with -b",
				      ksym_replay_path(replay), flag);
	if (table->children == CHOICE_YES && args->history)
		return ksym_error_new("--branch-history cannot go with --children");
	if (wants_chains(table) && !args->history)
		return ksym_error_new(
			"a table of branches has no call chains; try --branch-history");

	table->children = CHOICE_NO;
	if (args->history) {
		ksym_branch_history_add_columns(&table->view);
		args->collect = ksym_branch_history_collect;
	} else if (args->blocks) {
		table->view.graph.style = KSYM_GRAPH_NONE;
		ksym_blocks_add_columns(&table->view);
		args->collect = ksym_blocks_collect;
	} else {
		table->view.graph.style = KSYM_GRAPH_NONE;
		ksym_branches_add_columns(&table->view);
		args->collect = ksym_branches_collect;
	}
	return NULL;
}
