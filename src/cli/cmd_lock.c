// SPDX-License-Identifier: MIT
/* `ksym lock`: records and sums up the waits for the kernel's locks. */
#include "cli/analysis_live.h"
#include "cli/perf_flags.h"
#include "output/lock.h"

struct lock_args {
	struct analysis_args common;
	struct ksym_locks locks;
	const char *key;
	unsigned int entries, max_stack;
	bool by_lock, by_thread, combined;
	bool is_live, all_cpus;
};

extern const struct command cmd_lock;

static struct ksym_error *parse_types(void *types, const char *value, bool negated)
{
	*(unsigned int *)types *= !negated;
	return negated ? NULL : ksym_lock_types_parse(value, types);
}

/* For an array of bool, by event set. */
static const struct option_spec event_options[] = {
	OPT_ANY(OPTION_FLAG, 0, "contention", 0, NULL,
		"the contention tracepoints of Linux 5.19 and later, with call chains (the default)"),
	OPT_ANY(OPTION_FLAG, 0, "lockdep", 1, NULL,
		"every acquisition of every lock; the kernel needs CONFIG_LOCK_STAT"),
	OPT_END,
};

static const struct option_spec lock_record_options[] = {
	OPT_GROUP(struct analysis_record_args, event_sets, event_options, NULL),
	OPT_GROUP(struct analysis_record_args, record, record_options, NULL),
	OPT_END,
};

#define ARGS struct lock_args
#define RECORD_FIRST "run 'ksym lock record' first"

static const struct option_spec table_options[] = {
	OPT_STRING(
		'k', "key", ARGS, key, "KEY",
		"sort by contended, wait_total, wait_max, wait_min or avg_wait; in report also by acquired"),
	OPT_STRING('F', "field", ARGS, locks.fields, "KEYS", "show these columns, and that of -k"),
	OPT_FLAG('t', "threads", ARGS, by_thread, "show a row for each thread"),
	OPT_UINT('E', "entries", ARGS, entries, "N", "show N rows"),
	OPT_CALL('Y', "type-filter", ARGS, locks.types, "TYPES", parse_types,
		 "keep these types of lock, such as spinlock,rwsem:W,mutex"),
	OPT_STRING(
		'L', "lock-filter", ARGS, locks.names.wanted, "LOCKS",
		"keep these locks: addresses, variables, members such as table[3].lock, or classes"),
	OPT_STRING('S', "callstack-filter", ARGS, locks.functions, "NAMES",
		   "keep the waits in whose call chain a function's name contains one of these"),
	OPT_STRING('p', "pid", ARGS, common.filter.pids, "LIST", "keep these processes"),
	OPT_STRING(0, "output", ARGS, common.output.path, "FILE", "write the table to this file"),
	OPT_REFUSED('D', "dump-raw-trace", "use 'ksym script -D'"),
	OPT_GROUP(ARGS, common, analysis_options, NULL),
	OPT_END,
};

static const struct option_spec contention_options[] = {
	OPT_FLAG('l', "lock-addr", ARGS, by_lock, "show a row for each lock"),
	OPT_UINT(0, "max-stack", ARGS, max_stack, "N", "with -v, show N frames (default: 8)"),
	OPT_STRING('x', "field-separator", ARGS, locks.separator, "TEXT",
		   "print CSV, with times in nanoseconds"),
	OPT_FLAG('b', "use-bpf", ARGS, is_live,
		 "watch the kernel now, without a file; -p and --tid then choose what to watch"),
	OPT_FLAG('a', "all-cpus", ARGS, all_cpus,
		 "with -b, watch all that runs (default, without a command)"),
	OPT_REFUSED(0, "stack-skip", "the caller is found at any depth"),
	OPT_REFUSED('M', "map-nr-entries", "the tables have no fixed size"),
	OPT_REFUSED('o', "lock-owner", "the tracepoints do not give a lock's owner"),
	OPT_REFUSED(0, "lock-cgroup", RECORD_FIRST ", with -G"),
	OPT_REFUSED('G', "cgroup-filter", RECORD_FIRST ", with -G"),
	OPT_REFUSED('J', "inject-delay", NULL),
	OPT_GROUP(ARGS, common, table_options, NULL),
	OPT_END,
};

static const struct option_spec report_options[] = {
	OPT_FLAG('c', "combine-locks", ARGS, combined,
		 "show one row for the locks of one class, or of one array or per-CPU variable"),
	OPT_GROUP(ARGS, common, table_options, NULL),
	OPT_END,
};

static const struct command record_command = {
	.name = "lock record",
	.summary = "record the waits for locks",
	.usage = "[--lockdep] [RECORD FLAGS] [COMMAND...]",
	.description =
		"Runs 'ksym record' with the kernel's tracepoints for locks. It follows the command, or with -a or\n"
		"without a command the whole system. It takes the flags of 'ksym record'.\n"
		"\n"
		"    ksym lock record -a sleep 5",
	.options = lock_record_options,
	.stop_at_operand = true,
};

static const struct command contention_command = {
	.name = "lock contention",
	.summary = "show who waited for which lock, and how long",
	.usage = "[-l|-t] [FLAGS]\n"
		 "-b [-a] [-l|-t] [FLAGS] [COMMAND...]",
	.description =
		"Sums up the waits in a recording of 'ksym lock record' or 'perf lock record'. A row is a caller:\n"
		"the first frame outside the locking code. With -v, a row is a call chain. The browser has the\n"
		"tables of callers, locks and threads. -d and --symbols choose waits by their caller.\n"
		"\n"
		"    ksym lock contention -l -Y mutex -E 10\n"
		"    ksym lock contention -ab sleep 5",
	.options = contention_options,
	.stop_at_operand = true,
};

static const struct command report_command = {
	.name = "lock report",
	.summary = "show how often each lock was taken, and the waits for it",
	.usage = "[-c|-t] [FLAGS]",
	.description =
		"Shows a row for each lock. Only a recording with --lockdep has the acquisitions that did not wait.\n"
		"\n"
		"    ksym lock report -k wait_total -E 10",
	.options = report_options,
};

/* perf's keys are the names of the analysis's aggregates, without "_ns". */
static struct ksym_error *find_aggregate(const struct ksym_analysis *analysis, const char *key,
					 size_t key_len, struct ksym_buf *out)
{
	ksym_for_each_word(name, len, analysis->aggregates) {
		if (strncmp(name, key, key_len) == 0 &&
		    (key_len == len ||
		     (key_len + 3 == len && ksym_starts_with(name + key_len, "_ns")))) {
			ksym_buf_printf(out, "%s%.*s", out->len ? "," : "", (int)len, name);
			return NULL;
		}
	}
	return ksym_error_new(
		"'%.*s' is no key; there are %scontended, wait_total, wait_max, wait_min and avg_wait",
		(int)key_len, key, analysis == &ksym_lock_report_analysis ? "acquired, " : "");
}

/* As in perf, the sort key is a column even if -F lacks it. */
static struct ksym_error *choose_columns(struct lock_args *args, struct ksym_buf *order,
					 struct ksym_buf *fields)
{
	const struct ksym_analysis *analysis = args->common.run.analysis;

	KSYM_TRY(find_aggregate(analysis, args->key, strlen(args->key), order));
	ksym_for_each_word(word, len, args->locks.fields)
		KSYM_TRY(find_aggregate(analysis, word, len, fields));
	if (!strstr(ksym_buf_string(fields), ksym_buf_string(order)))
		ksym_buf_printf(fields, ",%s", ksym_buf_string(order));
	KSYM_TRY_ALLOC(!order->failed && !fields->failed);
	args->locks.fields = ksym_buf_string(fields);
	return NULL;
}

static struct ksym_error *choose_tables(struct lock_args *args, const char *order)
{
	struct ksym_analysis_run *run = &args->common.run;
	const struct ksym_filter *filter = &args->common.filter;
	bool is_report = run->analysis == &ksym_lock_report_analysis;
	enum ksym_lock_table table = is_report ? KSYM_LOCK_BY_LOCK : KSYM_LOCK_BY_CALLER;
	bool is_chosen = args->by_lock || args->by_thread || args->combined;

	if (args->by_thread && (args->by_lock || args->combined))
		return ksym_error_new("give -t or %s, not both", is_report ? "-c" : "-l");
	if (args->is_live && args->common.session.input)
		return ksym_error_new("give -b or -i, not both");
	if (args->all_cpus && !args->is_live)
		return ksym_error_new("-a needs -b");
	if (args->locks.separator && (args->common.style.json || run->browsable))
		return ksym_error_new("-x cannot go with --json or --tui");

	if (is_chosen) {
		table = args->by_lock	  ? KSYM_LOCK_BY_LOCK
			: args->by_thread ? KSYM_LOCK_BY_THREAD
					  : KSYM_LOCK_BY_GROUP;
	} else if (!is_report && !run->browsable && args->common.session.symbols.verbose) {
		table = KSYM_LOCK_BY_STACK;
		args->locks.max_stack = KSYM_MAX(args->max_stack, 1U);
	}
	for (unsigned int i = 0; i < KSYM_MAX_ANALYSIS_TABLES; i++)
		run->requests[i] =
			(struct ksym_table_request){ i == table || (run->browsable && !is_chosen &&
								    i > table &&
								    i <= KSYM_LOCK_BY_THREAD),
						     order, args->entries };
	args->locks.needs_callers = filter->dsos || filter->symbols;
	args->locks.quiet = args->common.session.symbols.quiet;
	return NULL;
}

static struct ksym_error *set_up_recorder(struct lock_args *args, const struct words *workload,
					  struct record_args *record)
{
	struct ksym_recorder_options *recorder = &record->recorder;
	struct ksym_filter *filter = &args->common.filter;

	KSYM_TRY(ksym_filter_check(filter));
	KSYM_TRY(ksym_events_parse(&record->events,
				   args->common.run.analysis->event_sets[0].events));
	record->events.starts_in_reverse = args->common.run.analysis->starts_in_reverse;
	recorder->sampling.raw = true;
	recorder->sampling.period = 1;
	recorder->sampling.call_graph.mode = KSYM_CALL_GRAPH_FP;
	recorder->target.all_cpus = args->all_cpus;
	recorder->target.pids = KSYM_TAKE(filter->pids);
	recorder->target.tids = KSYM_TAKE(filter->tids);
	/* A thread may wake on another CPU, so its wait's end would be missing. */
	recorder->target.all_cpus |=
		filter->cpus && !recorder->target.pids && !recorder->target.tids;
	recorder->sampling.cpu = true;
	recorder->symbol_opts = &args->common.session.symbols.symbol_opts;
	recorder->workload = workload->count ? workload->at : NULL;
	record->symbols.quiet = args->locks.quiet;
	return record_args_check(record);
}

static int run_live(const struct command *command, struct lock_args *args,
		    const struct words *workload)
{
	struct record_args record;
	int status;

	record_args_init(&record);
	status = fail_usage(command, set_up_recorder(args, workload, &record));
	if (!status)
		return analysis_report_live(command, &args->common, &record, NULL, ksym_lock_write);
	record_args_free(&record);
	return status;
}

static int run_table(const struct command *command, struct lock_args *args, struct words *words)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf order = { 0 }, fields = { 0 };
	struct ksym_error *err;
	int status;

	args->common.run.state = &args->locks;
	args->common.sites = "callers";
	args->entries = UINT_MAX;
	args->max_stack = 8;
	command_parse(command, args, words);
	err = words->count && !args->is_live
		      ? ksym_error_new("unexpected argument '%s'", words->at[0])
		      : choose_columns(args, &order, &fields);
	if (!err)
		err = choose_tables(args, ksym_buf_string(&order));
	if (err)
		return fail_usage(command, err);
	status = args->is_live ? run_live(command, args, words)
			       : analysis_report(command, &args->common, ksym_lock_write);
	ksym_locks_free(&args->locks);
	return status;
}

static int run_lock(struct words *words)
{
	struct lock_args contention = { .common.run.analysis = &ksym_lock_contention_analysis,
					.locks.fields = "contended,wait_total,wait_max,avg_wait",
					.key = "wait_total" };
	struct lock_args report = { .common.run.analysis = &ksym_lock_report_analysis,
				    .locks.fields = ksym_lock_report_analysis.aggregates,
				    .key = "acquired" };
	struct analysis_args scratch = { 0 };
	const char *name = take_subcommand(&cmd_lock, &scratch, words);

	if (!name)
		return fail_usage(&cmd_lock,
				  ksym_error_new("'record', 'contention' or 'report' is missing"));
	if (is_subcommand(name, "record"))
		return analysis_record(&record_command, &ksym_lock_contention_analysis, words);
	if (is_subcommand(name, "contention"))
		return run_table(&contention_command, &contention, words);
	if (is_subcommand(name, "report"))
		return run_table(&report_command, &report, words);
	return fail_usage(
		&cmd_lock,
		perf_refuse_subcommand("lock", name)
			?: ksym_error_new("'%s' is not 'record', 'contention' or 'report'", name));
}

const struct command cmd_lock = {
	.name = "lock",
	.summary = "record and sum up the waits for the kernel's locks",
	.usage = "record [RECORD FLAGS] [COMMAND...]\n"
		 "contention [FLAGS]\n"
		 "report [FLAGS]",
	.description =
		"Shows which of the kernel's locks are contended, who waits for them, and for how long.\n"
		"\n"
		"    ksym lock record -a sleep 5\n"
		"    ksym lock contention",
	.options = analysis_options,
	.stop_at_operand = true,
	.subcommands = (const struct command *const[]){ &record_command, &contention_command,
							&report_command, NULL },
	.run = run_lock,
};
