// SPDX-License-Identifier: MIT
/* `ksym stat`: counts events. */
#include <limits.h>

#include "cli/breakpoints.h"
#include "cli/stat_args.h"

#define ARGS struct stat_args
#define ARGS_OF(target, field) container_of(target, ARGS, field)

static struct ksym_error *parse_event(void *events, const char *value, bool negated KSYM_UNUSED)
{
	return ksym_events_parse(events, value);
}

static struct ksym_error *parse_pfm_events(void *events, const char *value,
					   bool negated KSYM_UNUSED)
{
	return ksym_events_parse_pfm(events, value);
}

static struct ksym_error *parse_filter(void *events, const char *value, bool negated KSYM_UNUSED)
{
	return ksym_events_filter(events, value);
}

static struct ksym_error *parse_cgroups(void *events, const char *value, bool negated KSYM_UNUSED)
{
	return ksym_events_set_cgroups(events, value);
}

static struct ksym_error *parse_metrics(void *set, const char *value, bool negated KSYM_UNUSED)
{
	return ksym_metrics_parse(value, set);
}

static struct ksym_error *parse_int(void *target, const char *value, bool negated KSYM_UNUSED)
{
	uint64_t number;

	KSYM_TRY(parse_number(value, INT_MAX, &number));
	*(int *)target = (int)number;
	return NULL;
}

static struct ksym_error *parse_delay(void *target, const char *value, bool negated)
{
	*(int *)target = KSYM_STAT_WAIT_FOR_CONTROL;
	return ksym_streq(value, "-1") ? NULL : parse_int(target, value, negated);
}

static struct ksym_error *parse_separator(void *target, const char *value, bool negated KSYM_UNUSED)
{
	*(const char **)target = ksym_streq(value, "\\t") ? "\t" : value;
	return NULL;
}

static struct ksym_error *set_reversed(void *flag, const char *value KSYM_UNUSED, bool negated)
{
	*(bool *)flag = negated;
	return NULL;
}

static struct ksym_error *refuse_affinity(void *target KSYM_UNUSED, const char *value KSYM_UNUSED,
					  bool negated)
{
	return negated ? NULL
		       : ksym_error_new("ksym does not move to each CPU to read its counters");
}

static struct ksym_error *aggregate(struct ksym_stat_options *options, enum ksym_aggregation kind,
				    bool negated)
{
	struct stat_args *args = ARGS_OF(options, options);

	if (negated && options->aggregation != kind)
		return NULL;
	if (args->names_aggregation && options->aggregation != kind)
		return ksym_error_new("give only one of -A and the --per-... flags");
	options->aggregation = negated ? KSYM_AGGREGATE_ALL : kind;
	options->no_merge = options->aggregation == KSYM_PER_CPU;
	args->names_aggregation = !negated;
	return NULL;
}

#define DEFINE_AGGREGATION(name, kind)                                                             \
	static struct ksym_error *name(void *options, const char *value KSYM_UNUSED, bool negated) \
	{                                                                                          \
		return aggregate(options, kind, negated);                                          \
	}                                                                                          \
	struct ksym_swallow_semicolon

DEFINE_AGGREGATION(per_cpu, KSYM_PER_CPU);
DEFINE_AGGREGATION(per_core, KSYM_PER_CORE);
DEFINE_AGGREGATION(per_cluster, KSYM_PER_CLUSTER);
DEFINE_AGGREGATION(per_die, KSYM_PER_DIE);
DEFINE_AGGREGATION(per_socket, KSYM_PER_SOCKET);
DEFINE_AGGREGATION(per_node, KSYM_PER_NODE);
DEFINE_AGGREGATION(per_thread, KSYM_PER_THREAD);

static struct ksym_error *per_cache(void *target, const char *level, bool negated)
{
	struct ksym_stat_options *options = target;

	if (level && (strlen(level) != 2 || !strchr("lL", level[0]) || !strchr("1234", level[1])))
		return ksym_error_new("'%s' is none of L1 to L4", level);
	options->cache_level = level ? (unsigned int)(level[1] - '0') : 0;
	return aggregate(options, KSYM_PER_CACHE, negated);
}

static const struct option_spec event_options[] = {
	OPT_CALL('e', "event", ARGS, events, "EVENTS", parse_event,
		 "what to count; see 'ksym list' (default: the events of the Default metrics)"),
	OPT_CALL(0, "pfm-events", ARGS, events, "EVENTS", parse_pfm_events,
		 "events in the syntax of libpfm4, such as INST_RETIRED:ANY_P:u"),
	OPT_CALL(0, "filter", ARGS, events, "FILTER", parse_filter,
		 "the kernel's filter for the tracepoints of the -e before it"),
	OPT_CALL('M', "metrics", ARGS, metrics, "LIST", parse_metrics,
		 "count what these metrics or groups need; see 'ksym list metric'"),
	OPT_COUNT('d', "detailed", ARGS, detail,
		  "add the caches; -dd adds the TLBs, and -ddd prefetches"),
	OPT_FLAG('n', "null", ARGS, null, "count nothing: only take the time"),
	OPT_FLAG(0, "all-user", ARGS, options.all_user, "count only in user code"),
	OPT_FLAG(0, "all-kernel", ARGS, options.all_kernel, "count only in the kernel"),
	OPT_STRING(0, "cputype", ARGS, options.pmu_filter, "TYPE",
		   "on a hybrid CPU, count only on this kind of core, such as atom"),
	OPT_STRING(0, "pmu-filter", ARGS, options.pmu_filter, "PMU",
		   "of several PMUs that have an event, count only on this one"),
	OPT_CALL(0, "scale", ARGS, options.no_scaling, NULL, set_reversed,
		 "scale multiplexed counts up to the whole time (default; --no-scale does not)"),
	OPT_FLAG(0, "metric-no-group", ARGS, no_group, NULL, .flags = OPTION_HIDDEN),
	OPT_CALL(0, "affinity", ARGS, null, NULL, refuse_affinity, NULL, .flags = OPTION_HIDDEN),
	OPT_REFUSED(0, "topdown", "it has no vendor's metrics; count {slots,topdown-retiring,...}"),
	OPT_REFUSED(0, "td-level", "it has no vendor's metrics"),
	OPT_REFUSED('T', "transaction", "it has no vendor's metrics"),
	OPT_REFUSED(0, "smi-cost", "count msr/smi/ and msr/aperf/"),
	OPT_REFUSED(0, "iostat", NULL),
	OPT_REFUSED(0, "metric-no-merge", "name the events in groups with -e"),
	OPT_REFUSED(0, "percore-show-thread", "use --per-core"),
	OPT_REFUSED(0, "record-tpebs", NULL),
	OPT_REFUSED(0, "tpebs-mode", NULL),
	OPT_REFUSED('b', "bpf-prog", NULL),
	OPT_REFUSED(0, "bpf-counters", NULL),
	OPT_REFUSED(0, "bpf-attr-map", NULL),
	OPT_END,
};

static const struct option_spec target_options[] = {
	OPT_FLAG('a', "all-cpus", ARGS, options.target.all_cpus,
		 "all that runs on all CPUs (the default without a COMMAND)"),
	OPT_STRING('C', "cpu", ARGS, options.target.cpus, "LIST", "all that runs on these CPUs"),
	OPT_STRING('p', "pid", ARGS, options.target.pids, "LIST", "these processes"),
	OPT_STRING('t', "tid", ARGS, options.target.tids, "LIST", "these threads"),
	OPT_CALL('G', "cgroup", ARGS, events, "LIST", parse_cgroups,
		 "only these cgroups, one for each event before it or one for all; implies -a"),
	OPT_STRING(0, "for-each-cgroup", ARGS, options.cgroups, "LIST",
		   "each event in each of these cgroups, given by name or regular expression"),
	OPT_FLAG('i', "no-inherit", ARGS, options.no_inherit,
		 "leave out the threads and processes that the target starts"),
	OPT_END,
};

static const struct option_spec time_options[] = {
	OPT_UINT('r', "repeat", ARGS, repeats, "N",
		 "run COMMAND N times, and print means with their spread; 0 repeats for ever"),
	OPT_FLAG(0, "table", ARGS, table, "with -r, print the time of each run"),
	OPT_STRING(0, "pre", ARGS, pre, "COMMAND", "a shell command to run before each run"),
	OPT_STRING(0, "post", ARGS, post, "COMMAND", "a shell command to run after each run"),
	OPT_FLAG('S', "sync", ARGS, sync, "call sync() before each run"),
	OPT_UINT('I', "interval-print", ARGS, options.interval_ms, "MS",
		 "print the counts of each interval"),
	OPT_UINT(0, "interval-count", ARGS, options.interval_count, "N", "stop after N intervals"),
	OPT_FLAG(0, "interval-clear", ARGS, format.clears_screen,
		 "clear the screen for each interval"),
	OPT_FLAG(0, "summary", ARGS, summary, "after the intervals, print the totals"),
	OPT_FLAG(0, "no-csv-summary", ARGS, no_csv_summary,
		 "do not start those totals with 'summary' in CSV"),
	OPT_UINT(0, "timeout", ARGS, options.timeout_ms, "MS",
		 "stop, and end COMMAND, after this time"),
	OPT_CALL('D', "delay", ARGS, options.delay_ms, "MS", parse_delay,
		 "start to count this much later; -1 waits for --control"),
	OPT_STRING(0, "control", ARGS, options.control, "SPEC",
		   "take enable, disable, stop and ping from fifo:CTL[,ACK] or fd:CTL[,ACK]"),
	OPT_END,
};

/* The flags that `stat report` has too. */
static const struct option_spec print_options[] = {
	OPT_CALL('A', "no-aggr", ARGS, options, NULL, per_cpu, "a row for each CPU and each PMU"),
	OPT_CALL(0, "per-core", ARGS, options, NULL, per_core, "a row for each core"),
	OPT_CALL(0, "per-die", ARGS, options, NULL, per_die, "a row for each die"),
	OPT_CALL(0, "per-socket", ARGS, options, NULL, per_socket, "a row for each socket"),
	OPT_CALL(0, "per-node", ARGS, options, NULL, per_node, "a row for each NUMA node"),
	OPT_CALL(0, "per-thread", ARGS, options, NULL, per_thread,
		 "a row for each thread of -p, -t or -a"),
	OPT_CALL('x', "field-separator", ARGS, format.separator, "TEXT", parse_separator,
		 "print CSV, with this between the fields"),
	OPT_FLAG('j', "json-output", ARGS, format.json, "print a JSON object for each row"),
	OPT_FLAG(0, "metric-only", ARGS, format.metric_only,
		 "print only the metrics, side by side"),
	OPT_FLAG(0, "metric-no-threshold", ARGS, format.no_thresholds,
		 "in JSON, do not call a metric good or bad"),
	OPT_CALL('B', "big-num", ARGS, no_big_num, NULL, set_reversed,
		 "group digits as the locale does (default; --no-big-num does not)"),
	OPT_STRING('o', "output", ARGS, output, "FILE", "print there, not on standard error"),
	OPT_FLAG(0, "append", ARGS, append, "add to the end of that file"),
	OPT_CALL(0, "log-fd", ARGS, log_fd, "FD", parse_int, "print on this descriptor"),
	OPT_FLAG(0, "quiet", ARGS, session.symbols.quiet, "print no counts and no warnings"),
	OPT_COUNT('v', "verbose", ARGS, session.symbols.verbose,
		  "say why an event is not supported, and print each counter as it was read"),
	OPT_END,
};

static const struct option_spec output_options[] = {
	OPT_GROUP(ARGS, events, print_options, NULL),
	OPT_CALL(0, "per-cluster", ARGS, options, NULL, per_cluster,
		 "a row for each cluster of cores"),
	OPT_CALL(0, "per-cache", ARGS, options, "LEVEL", per_cache,
		 "a row for each cache of a level such as L2 (default: the last)",
		 .flags = OPTION_ATTACHED_VALUE),
	OPT_CALL(0, "no-merge", ARGS, options, NULL, per_cpu, "the same as -A"),
	OPT_FLAG(0, "hybrid-merge", ARGS, options.hybrid_merge, "one row for all kinds of cores"),
	OPT_END,
};

_Static_assert(offsetof(ARGS, events) == 0, "the groups' offsets count from the start");

static const struct option_spec stat_options[] = {
	OPT_GROUP(ARGS, events, event_options, NULL),
	OPT_GROUP(ARGS, events, target_options, "Where to count"),
	OPT_GROUP(ARGS, events, time_options, "When to count"),
	OPT_GROUP(ARGS, events, output_options, "The output"),
	OPT_END,
};

static const struct option_spec stat_record_options[] = {
	OPT_STRING('o', "output", ARGS, recording, "FILE",
		   "the recording; - is standard output (default: perf.data)"),
	OPT_GROUP(ARGS, events, stat_options, NULL),
	OPT_END,
};

static const struct option_spec stat_report_options[] = {
	OPT_STRING('i', "input", ARGS, session.input, "FILE",
		   "the recording; - is standard input (default: perf.data)"),
	OPT_FLAG('f', "force", ARGS, session.symbols.symbol_opts.force,
		 "read a file that belongs to another user"),
	OPT_GROUP(ARGS, events, print_options, NULL),
	OPT_REFUSED(0, "per-cluster", "give it to 'ksym stat'"),
	OPT_REFUSED(0, "per-cache", "give it to 'ksym stat'"),
	OPT_END,
};

static bool names_cgroups(const struct ksym_events *events)
{
	ksym_vec_for_each(event, &events->list) {
		if (event->cgroup)
			return true;
	}
	return false;
}

static struct ksym_error *check_flags(const struct stat_args *args)
{
	const struct ksym_stat_options *options = &args->options;
	bool has_tasks = options->target.pids || options->target.tids;
	bool has_cgroups = options->cgroups || names_cgroups(&args->events);
	bool is_per_thread = options->aggregation == KSYM_PER_THREAD;
	const struct {
		bool clash;
		const char *message;
	} rules[] = {
		{ args->output && args->log_fd >= 0, "give -o or --log-fd, not both" },
		{ args->format.json && args->format.separator, "give -j or -x, not both" },
		{ options->all_user && options->all_kernel,
		  "give --all-user or --all-kernel, not both" },
		{ options->cgroups && names_cgroups(&args->events),
		  "give -G or --for-each-cgroup, not both" },
		{ has_cgroups && (has_tasks || is_per_thread),
		  "cgroups cannot go with -p, -t or --per-thread" },
		{ args->null && (args->events.list.len || args->metrics || args->detail),
		  "--null cannot go with -e, -M or -d" },
		{ args->table && args->repeats < 2, "--table needs -r 2 or more" },
		{ args->repeats != 1 && !options->workload && !options->timeout_ms &&
			  !options->interval_count,
		  "-r needs a COMMAND, --timeout or --interval-count" },
		{ (options->interval_count || args->format.clears_screen) && !options->interval_ms,
		  "--interval-count and --interval-clear need -I" },
		{ is_per_thread && options->target.cpus, "--per-thread cannot go with -C" },
		{ args->records && (args->repeats != 1 || has_cgroups || args->null),
		  "a recording holds no repeats and no cgroups, and needs an event" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (rules[i].clash)
			return ksym_error_new("%s", rules[i].message);
	}
	return NULL;
}

static struct ksym_error *choose_target(struct stat_args *args)
{
	struct ksym_stat_options *options = &args->options;
	struct ksym_target_spec *target = &options->target;
	bool has_tasks = target->pids || target->tids;

	if (has_tasks && (target->all_cpus || target->cpus)) {
		ksym_warn(options->log,
			  "-p and -t count their tasks on all CPUs, in place of -a or -C");
		target->all_cpus = false;
		target->cpus = NULL;
	}
	if (!has_tasks && !target->cpus)
		target->all_cpus |= !options->workload || options->cgroups ||
				    names_cgroups(&args->events) ||
				    ksym_events_need_cpus(&args->events);
	if (options->aggregation == KSYM_AGGREGATE_ALL || target->all_cpus || target->cpus) {
		options->all_threads = options->aggregation == KSYM_PER_THREAD;
		return NULL;
	}
	if (options->aggregation == KSYM_PER_THREAD)
		return has_tasks ? NULL : ksym_error_new("--per-thread needs -p, -t or -a");
	if (options->aggregation != KSYM_PER_CPU)
		return ksym_error_new("a row for each core, socket or the like needs -a or -C");
	/* For tasks, -A only keeps the PMUs apart. */
	options->aggregation = KSYM_AGGREGATE_ALL;
	return NULL;
}

static struct ksym_error *choose_events(struct stat_args *args)
{
	struct ksym_stat_options *options = &args->options;
	bool counts_cpus =
		(options->target.all_cpus || options->target.cpus) && !options->all_threads;
	bool is_default = !args->events.list.len && !args->metrics && !args->null;
	uint32_t optional = is_default ? ksym_metrics_of_detail(0) : 0;

	KSYM_TRY(breakpoints_place(&args->events, &args->session.symbols.symbol_opts));
	KSYM_TRY(ksym_metrics_add_events(args->metrics, counts_cpus, &args->events));
	options->first_optional = args->events.list.len;
	KSYM_TRY(ksym_metrics_add_events(optional, counts_cpus, &args->events));
	for (unsigned int level = 1; level <= args->detail; level++)
		optional |= ksym_metrics_of_detail(level);
	KSYM_TRY(ksym_metrics_add_events(optional, counts_cpus, &args->events));
	args->metrics |= optional;
	return NULL;
}

/* Scripts count the fields of CSV and JSON, so only the text gets metrics that nobody asked for. */
static void choose_format(struct stat_args *args)
{
	struct ksym_stat_format *format = &args->format;

	if (!args->metrics && (format->metric_only || (!format->json && !format->separator)))
		args->welcome_metrics = KSYM_ALL_METRICS;
	format->hides_zeros = args->options.all_threads;
	format->cgroups_first = args->options.cgroups || format->metric_only;
	format->labels_summary = args->summary && !args->no_csv_summary;
}

static struct ksym_error *prepare(struct stat_args *args, const struct words *workload)
{
	KSYM_TRY(symbol_args_prepare(&args->session.symbols));
	args->options.log = args->session.symbols.symbol_opts.log;
	args->options.workload = workload->count ? workload->at : NULL;
	KSYM_TRY(check_flags(args));
	KSYM_TRY(choose_target(args));
	KSYM_TRY(choose_events(args));
	choose_format(args);
	return NULL;
}

/* The parser rearranges the words. */
static char **copy_command_line(const struct words *words)
{
	char **copy = calloc((size_t)words->count + 3, sizeof(*copy));

	if (copy) {
		copy[0] = program_invocation_name;
		copy[1] = (char *)"stat";
		memcpy(copy + 2, words->at, (size_t)words->count * sizeof(*copy));
	}
	return copy;
}

extern const struct command cmd_stat;
static const struct command cmd_stat_record, cmd_stat_report;

/* As in perf, flags may stand before and after a subcommand. */
static int run_stat(struct words *words)
{
	struct stat_args args = {
		.events = { .system = &ksym_this_system, .only_counts = true },
		.options = { .events = &args.events, .aggregation = KSYM_AGGREGATE_ALL },
		.repeats = 1,
		.log_fd = -1,
		.command_line = copy_command_line(words),
	};
	const struct command *command;
	int status;

	if (!args.command_line)
		return fail(ksym_error_nomem());
	command_parse(&cmd_stat, &args, words);
	command = words->count ? command_find(cmd_stat.subcommands, words->at[0]) : NULL;
	if (command)
		*words = (struct words){ words->at + 1, words->count - 1 };
	args.records = command == &cmd_stat_record;
	if (args.records)
		command_parse(command, &args, words);

	if (command == &cmd_stat_report) {
		command_parse_flags(command, &args, words);
		choose_format(&args);
		status = stat_report(&args);
	} else {
		status = fail_usage(command ?: &cmd_stat, prepare(&args, words)) ?: stat_run(&args);
	}
	ksym_events_free(&args.events);
	symbol_args_free(&args.session.symbols);
	free(args.command_line);
	return status;
}

static const struct command cmd_stat_record = {
	.name = "stat record",
	.summary = "count events, and store the counts",
	.usage = "[FLAGS] [--] [COMMAND [ARGS]]",
	.description =
		"Counts as 'ksym stat' does, and also writes each counter's readings to a recording,\n"
		"for 'ksym stat report' and 'ksym script'.",
	.options = stat_record_options,
	.stop_at_operand = true,
};

static const struct command cmd_stat_report = {
	.name = "stat report",
	.summary = "print stored counts",
	.usage = "[FLAGS]",
	.description =
		"Prints the counts that 'ksym stat record' or perf stored, on standard error.",
	.options = stat_report_options,
};

const struct command cmd_stat = {
	.name = "stat",
	.summary = "count events",
	.usage = "[FLAGS] [--] [COMMAND [ARGS]]",
	.description =
		"Counts events while COMMAND runs: its own and those of all that it starts, or those of\n"
		"other tasks, CPUs or cgroups. Without a COMMAND it counts until it is interrupted, or\n"
		"until the tasks have exited. It prints on standard error, as perf stat does, and exits\n"
		"with the status of COMMAND.\n"
		"\n"
		"    ksym stat -r 5 -e '{cycles,instructions}' -- make\n"
		"    ksym stat -a -I 1000 -x, -e 'syscalls:sys_enter_*'",
	.options = stat_options,
	.stop_at_operand = true,
	.subcommands = (const struct command *const[]){ &cmd_stat_record, &cmd_stat_report, NULL },
	.run = run_stat,
};
