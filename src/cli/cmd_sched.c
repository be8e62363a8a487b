// SPDX-License-Identifier: MIT
/* `ksym sched`: records the scheduler, and shows when each thread ran and how long it waited. */
#include "cli/analysis_command.h"
#include "cli/perf_flags.h"
#include "cli/sched_stats.h"
#include "cli/terminal.h"
#include "output/sched.h"
#include "output/sched_map.h"

struct sched_args {
	struct analysis_args common;
	struct ksym_sched sched;
	const char *sort;
	bool by_thread, only_summary, with_summary, call_graph;
};

extern const struct command cmd_sched, cmd_script;

static const struct option_spec no_event_sets[] = { OPT_END };

static const struct option_spec sched_record_options[] = {
	OPT_GROUP(struct analysis_record_args, event_sets, no_event_sets, NULL),
	OPT_GROUP(struct analysis_record_args, record, record_options, NULL),
	OPT_END,
};

static struct ksym_error *parse_prios(void *prios, const char *value, bool negated)
{
	((struct ksym_intervals *)prios)->len = 0;
	return negated ? NULL : ksym_intervals_parse(prios, value);
}

#define ARGS struct sched_args

static const struct option_spec latency_options[] = {
	OPT_FLAG('p', "pids", ARGS, by_thread, "show a row for each thread, not for each name"),
	OPT_STRING('s', "sort", ARGS, sort, "KEYS",
		   "sort by avg, max, switch, runtime, total or pid (default: the first four)"),
	OPT_STRING(0, "CPU", ARGS, common.filter.cpus, "LIST", "as --cpu", .flags = OPTION_HIDDEN),
	OPT_REFUSED('D', "dump-raw-trace", "use 'ksym script -D'"),
	OPT_GROUP(ARGS, common, analysis_options, NULL),
	OPT_END,
};

static const struct option_spec timehist_options[] = {
	OPT_FLAG('s', "summary", ARGS, only_summary, "show only each thread's totals"),
	OPT_FLAG('S', "with-summary", ARGS, with_summary, "show the switches, and then the totals"),
	OPT_FLAG(
		0, "state", ARGS, sched.state,
		"show the state in which the thread left the CPU; in the totals, its waits by state"),
	OPT_FLAG('w', "wakeups", ARGS, sched.wakeups, "also show each wake-up"),
	OPT_FLAG('M', "migrations", ARGS, sched.migrations, "also show each move to another CPU"),
	OPT_FLAG('n', "next", ARGS, sched.next, "show the thread that ran next"),
	OPT_FLAG('V', "cpu-visual", ARGS, sched.cpu_visual, "mark the CPU in a column for each"),
	OPT_FLAG('P', "pre-migrations", ARGS, sched.before_migration,
		 "show the part of the delay that passed before a migration"),
	OPT_FLAG(0, "show-prio", ARGS, sched.prio, "show the thread's priority"),
	OPT_FLAG('g', "call-graph", ARGS, call_graph,
		 "show the call chains that were recorded (the default)"),
	OPT_UINT(0, "max-stack", ARGS, sched.max_stack, "N", "show N frames (default: 5)"),
	OPT_CALL(0, "prio", ARGS, sched.prios, "LIST", parse_prios,
		 "keep these priorities, as in 0-99,120"),
	OPT_STRING('p', "pid", ARGS, common.filter.pids, "LIST", "keep these processes"),
	OPT_STRING('t', "tid", ARGS, common.filter.tids, "LIST", "keep these threads"),
	OPT_STRING('k', NULL, ARGS, common.session.symbols.symbol_opts.vmlinux, "FILE",
		   "as --vmlinux"),
	OPT_REFUSED('I', "idle-hist",
		    "-t 0 -n shows each idle period, and -s the sum for each CPU"),
	OPT_REFUSED('D', "dump-raw-trace", "use 'ksym script -D'"),
	OPT_GROUP(ARGS, common, analysis_options, NULL),
	OPT_END,
};

struct map_args {
	struct analysis_args common;
	struct ksym_sched_map map;
};

static const struct option_spec map_options[] = {
	OPT_STRING(0, "cpus", struct map_args, common.filter.cpus, "LIST", "as --cpu"),
	OPT_REFUSED(0, "compact", "--cpus chooses the columns"),
	OPT_REFUSED(0, "color-pids", NULL),
	OPT_REFUSED(0, "color-cpus", NULL),
	OPT_REFUSED(0, "task-name", "'ksym sched timehist -n -c NAME' follows one name"),
	OPT_REFUSED(0, "fuzzy-name", NULL),
	OPT_GROUP(struct map_args, common, analysis_options, NULL),
	OPT_END,
};

static const struct command map_command = {
	.name = "sched map",
	.summary = "show which thread runs on each CPU",
	.usage = "[--cpus LIST] [FLAGS]",
	.description =
		"Prints a line for each switch, with a column for each CPU. A star marks the CPU that switched,\n"
		"a dot is an idle one, and each thread gets a short name when it first runs.\n"
		"\n"
		"    ksym sched map --cpus 0-3 --time 10%/1",
	.options = map_options,
};

static const struct command record_command = {
	.name = "sched record",
	.summary = "record the scheduler's tracepoints",
	.usage = "[RECORD FLAGS] [COMMAND...]",
	.description =
		"Runs 'ksym record' on the whole system with each switch, wake-up and migration. It takes the\n"
		"flags of 'ksym record'; -g adds the call chains.\n"
		"\n"
		"    ksym sched record -g sleep 5",
	.options = sched_record_options,
	.stop_at_operand = true,
};

static const struct command latency_command = {
	.name = "sched latency",
	.summary = "show how long threads waited for a CPU",
	.usage = "[-p] [-s KEYS] [FLAGS]",
	.description =
		"A delay lasts from a thread's wake-up or preemption until it runs. In the browser, a row opens\n"
		"into the call chains at which its threads waited. -d and -S choose waits by any of their frames.\n"
		"\n"
		"    ksym sched latency -p -s max",
	.options = latency_options,
};

static const struct command timehist_command = {
	.name = "sched timehist",
	.summary = "show each switch, or each thread's totals",
	.usage = "[-s|-S] [FLAGS]",
	.description =
		"Prints a line whenever a thread leaves a CPU: how long it had waited, how much of that it was\n"
		"runnable, how long it then ran, and where it stopped. The browser has the totals.\n"
		"\n"
		"    ksym sched timehist --state -w -p 1234",
	.options = timehist_options,
};

static struct ksym_error *translate_keys(const struct sched_args *args, struct ksym_buf *out)
{
	const char *const keys[][2] = {
		{ "avg", "avg_delay_ns" }, { "max", "max_delay_ns" },
		{ "switch", "count" },	   { "runtime", "runtime_ns" },
		{ "total", "delay_ns" },   { "pid", args->by_thread ? "thread" : "highest_tid" },
	};

	ksym_for_each_word(word, len, args->sort) {
		size_t i = 0;

		while (i < ARRAY_SIZE(keys) &&
		       (strncmp(keys[i][0], word, len) != 0 || keys[i][0][len]))
			i++;
		if (i == ARRAY_SIZE(keys))
			return ksym_error_new(
				"-s: '%.*s' is no key; there are avg, max, switch, runtime, total and pid",
				(int)len, word);
		ksym_buf_printf(out, "%s%s", out->len ? "," : "", keys[i][1]);
	}
	KSYM_TRY_ALLOC(!out->failed);
	return NULL;
}

static int run_latency(struct sched_args *args, struct words *words)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf order = { 0 };
	struct ksym_error *err;

	args->common.run.analysis = &ksym_sched_latency_analysis;
	command_parse_flags(&latency_command, args, words);
	err = translate_keys(args, &order);
	if (err)
		return fail_usage(&latency_command, err);
	args->common.run.requests[args->by_thread ? KSYM_SCHED_BY_THREAD : KSYM_SCHED_BY_NAME] =
		(struct ksym_table_request){ true, order.len ? ksym_buf_string(&order) : NULL,
					     SIZE_MAX };
	return analysis_report(&latency_command, &args->common, ksym_sched_write_latency);
}

static int run_timehist(struct sched_args *args, struct words *words)
{
	struct ksym_analysis_run *run = &args->common.run;
	struct ksym_sched *sched = &args->sched;

	run->analysis = &ksym_sched_timehist_analysis;
	sched->max_stack = 5;
	args->call_graph = true;
	command_parse_flags(&timehist_command, args, words);
	if ((args->only_summary || run->browsable) &&
	    (sched->wakeups || sched->migrations || sched->next))
		return fail_usage(
			&timehist_command,
			ksym_error_new(
				"-w, -M and -n add to the lines, which -s and --tui do not show"));
	sched->max_stack *= args->call_graph;
	sched->raw_addresses = args->common.raw_addresses;
	if (!args->only_summary && !run->browsable) {
		sched->put_line =
			args->common.style.json ? ksym_sched_put_line_json : ksym_sched_put_line;
		run->emit = stdout_write;
	}
	run->requests[KSYM_SCHED_BY_THREAD] = (struct ksym_table_request){
		args->only_summary || args->with_summary || run->browsable, NULL, SIZE_MAX
	};
	return analysis_report(&timehist_command, &args->common, ksym_sched_write_summary);
}

static int run_map(struct words *words)
{
	struct map_args args = { .common.run = { &ksym_sched_timehist_analysis, &args.map.sched,
						 .emit = stdout_write },
				 .map.sched.put_line = ksym_sched_map_put_line };
	const struct ksym_filter *filter = &args.common.filter;
	int status;

	command_parse_flags(&map_command, &args, words);
	/* A switch that was left out would leave the wrong thread in its column. */
	if (args.common.style.json || args.common.run.browsable || args.common.raw_addresses ||
	    filter->comms || filter->pids || filter->tids || filter->dsos || filter->symbols)
		return fail_usage(
			&map_command,
			ksym_error_new("the map is text, and shows all threads; try 'timehist'"));
	status = analysis_report(&map_command, &args.common, ksym_sched_write_summary);
	ksym_sched_map_free(&args.map);
	return status;
}

static int run_sched(struct words *words)
{
	struct analysis_args scratch = { 0 };
	const char *name = take_subcommand(&cmd_sched, &scratch, words);
	struct sched_args args = { .common.run.state = &args.sched };
	int status;

	if (!name)
		return fail_usage(
			&cmd_sched,
			ksym_error_new(
				"give 'record', 'latency', 'timehist', 'map', 'script' or 'stats'"));
	if (is_subcommand(name, "record"))
		return analysis_record(&record_command, &ksym_sched_latency_analysis, words);
	if (is_subcommand(name, "map"))
		return run_map(words);
	if (is_subcommand(name, "script"))
		return cmd_script.run(words);
	if (is_subcommand(name, "stats"))
		return sched_stats_command.run(words);
	if (!is_subcommand(name, "latency") && !is_subcommand(name, "timehist"))
		return fail_usage(
			&cmd_sched,
			perf_refuse_subcommand("sched", name)
				?: ksym_error_new(
					   "'%s' is not 'record', 'latency', 'timehist', 'map', 'script' or 'stats'",
					   name));
	status = (is_subcommand(name, "latency") ? run_latency : run_timehist)(&args, words);
	ksym_sched_free(&args.sched);
	return status;
}

const struct command cmd_sched = {
	.name = "sched",
	.summary = "record the scheduler, and show when threads ran and waited",
	.usage = "record [RECORD FLAGS] [COMMAND...]\n"
		 "latency [FLAGS]\n"
		 "timehist [FLAGS]\n"
		 "map [FLAGS]\n"
		 "script [SCRIPT FLAGS]\n"
		 "stats [record|report|diff] [FLAGS]",
	.description =
		"Shows how long each thread ran, slept, and waited for a CPU, and who woke it.\n"
		"\n"
		"    ksym sched record -g sleep 5\n"
		"    ksym sched latency",
	.options = analysis_options,
	.stop_at_operand = true,
	.subcommands = (const struct command *const[]){ &record_command, &latency_command,
							&timehist_command, &map_command,
							&sched_stats_command, NULL },
	.run = run_sched,
};
