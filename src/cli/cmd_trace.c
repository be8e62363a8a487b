// SPDX-License-Identifier: MIT
/* `ksym trace`: lists and sums up system calls, live or from a recording. */
#include <fcntl.h>

#include "cli/analysis_live.h"
#include "cli/output_file.h"
#include "cli/terminal.h"
#include "cli/trace_events.h"
#include "output/trace.h"

struct trace_args {
	struct analysis_args common;
	struct ksym_trace trace;
	bool summary, with_summary, errno_summary, of_all_threads, syscalls;
	double duration; /* in milliseconds */
	const char *output;

	/* For a live trace. */
	KSYM_VEC(char *) record_flags; /* to be parsed as those of `ksym record` */
	bool all_cpus, no_inherit, no_paths;
	const char *user, *cgroup, *call_graph, *ring_size, *delay, *faults, *filtered_pids;
	struct ksym_arena arena;
};

extern const struct command cmd_trace;

static struct ksym_error *pass(struct trace_args *args, const char *flag, const char *value)
{
	char *word =
		ksym_arena_printf(&args->arena, "--%s%s%s", flag, value ? "=" : "", value ?: "");

	KSYM_TRY_ALLOC(word && ksym_vec_push(&args->record_flags, word));
	return NULL;
}

/* The length of a list's first item. A comma between slashes belongs to an event's terms. */
static size_t item_length(const char *list)
{
	bool in_terms = false;
	size_t len = 0;

	for (; list[len] && (list[len] != ',' || in_terms); len++)
		in_terms ^= list[len] == '/';
	return len;
}

static struct ksym_error *parse_events(void *context, const char *list, bool negated KSYM_UNUSED)
{
	struct trace_args *args = context;
	struct ksym_trace *trace = &args->trace;
	bool excludes = *list == '!';

	for (list += excludes;; list++) {
		char *item = ksym_arena_strndup(&args->arena, list, item_length(list));

		KSYM_TRY_ALLOC(item);
		if (strchr(item, ':')) {
			if (excludes)
				return ksym_error_new("! applies only to system calls");
			KSYM_TRY_ALLOC(ksym_vec_push(&trace->event_patterns, item));
			KSYM_TRY(pass(args, "event", item));
		} else if (!ksym_abi_any_call_matches(item)) {
			return ksym_error_new(
				"'%s' is neither a system call nor a tracepoint such as sched:sched_switch",
				item);
		} else if (trace->call_patterns.len && excludes != trace->excludes_calls) {
			return ksym_error_new(
				"name the calls to show or those to leave out, not both");
		} else {
			trace->excludes_calls = excludes;
			KSYM_TRY_ALLOC(ksym_vec_push(&trace->call_patterns, item));
		}
		list += strlen(item);
		if (!*list)
			return NULL;
	}
}

static struct ksym_error *parse_filter(void *args, const char *value, bool negated KSYM_UNUSED)
{
	return pass(args, "filter", value);
}

static struct ksym_error *parse_faults(void *target, const char *value, bool negated KSYM_UNUSED)
{
	const char **events = target;

	*events = !value || ksym_streq(value, "maj") ? "major-faults"
		  : ksym_streq(value, "min")	     ? "minor-faults"
		  : ksym_streq(value, "all")	     ? "major-faults,minor-faults"
						     : NULL;
	return *events ? NULL : ksym_error_new("'%s' is none of all, maj and min", value);
}

static struct ksym_error *parse_mode(void *target, const char *value, bool negated KSYM_UNUSED)
{
	*(bool *)target = ksym_streq(value, "total");
	return *(bool *)target || ksym_streq(value, "thread")
		       ? NULL
		       : ksym_error_new("'%s' is neither 'thread' nor 'total'", value);
}

static struct ksym_error *refuse_bpf_summary(void *target KSYM_UNUSED,
					     const char *value KSYM_UNUSED, bool negated)
{
	return negated ? NULL : ksym_error_new("ksym does not support this flag of perf's; use -s");
}

#define ARGS struct trace_args

static const struct option_spec call_options[] = {
	OPT_CALL(
		'e', "event", ARGS, common, "LIST", parse_events,
		"system calls, as in open*,close or !futex; and tracepoints, as in sched:sched_switch"),
	OPT_CALL(0, "expr", ARGS, common, "LIST", parse_events, NULL, .flags = OPTION_HIDDEN),
	OPT_FLAG(0, "syscalls", ARGS, syscalls,
		 "all system calls, though -e or -F names other events"),
	OPT_STRING('p', "pid", ARGS, common.filter.pids, "LIST", "these processes"),
	OPT_STRING('t', "tid", ARGS, common.filter.tids, "LIST", "these threads"),
	OPT_STRING('C', "cpu", ARGS, common.filter.cpus, "LIST", "these CPUs, as in 0,4-7"),
	OPT_STRING(0, "comms", ARGS, common.filter.comms, "LIST", "threads with these names"),
	OPT_STRING(0, "dsos", ARGS, common.filter.dsos, "LIST",
		   "with call chains, calls made in these objects"),
	OPT_STRING(0, "symbols", ARGS, common.filter.symbols, "LIST",
		   "with call chains, calls made in these functions"),
	OPT_STRING(0, "time-range", ARGS, common.filter.time, "RANGES",
		   "calls that start then, as for report --time"),
	OPT_DOUBLE(0, "duration", ARGS, duration, "MS", "calls that take at least this long"),
	OPT_FLAG(0, "failure", ARGS, trace.failures_only, "calls that fail"),
	OPT_UINT(0, "min-stack", ARGS, trace.min_depth, "N", "calls with this many frames or more"),
	OPT_U64(0, "max-events", ARGS, trace.max_lines, "N", "stop after this many"),
	OPT_END,
};

static const struct option_spec live_options[] = {
	OPT_FLAG('a', "all-cpus", ARGS, all_cpus, "all that runs (default, without a command)"),
	OPT_STRING('u', "uid", ARGS, user, "USER", "this user's running processes"),
	OPT_STRING('G', "cgroup", ARGS, cgroup, "NAME", "this cgroup"),
	OPT_FLAG(0, "no-inherit", ARGS, no_inherit,
		 "leave out the threads and processes that the target starts"),
	OPT_STRING(0, "filter-pids", ARGS, filtered_pids, "LIST",
		   "leave out the calls of these threads"),
	OPT_CALL(0, "filter", ARGS, common, "FILTER", parse_filter,
		 "the kernel's filter for the tracepoint before it"),
	OPT_CALL('F', "pf", ARGS, faults, "KIND", parse_faults,
		 "page faults: all, maj (default) or min", .flags = OPTION_OPTIONAL_VALUE),
	OPT_STRING(0, "call-graph", ARGS, call_graph, "HOW",
		   "show who made each call: fp, dwarf[,STACK_BYTES] or lbr"),
	OPT_FLAG(0, "no-paths", ARGS, no_paths,
		 "load no BPF programs, and show paths as addresses"),
	OPT_STRING('m', "mmap-pages", ARGS, ring_size, "SIZE",
		   "each CPU's buffer, in pages or as a size such as 16M"),
	OPT_STRING('D', "delay", ARGS, delay, "MS", "start this much later"),
	OPT_END,
};

static const struct option_spec options[] = {
	OPT_FLAG('s', "summary", ARGS, summary, "show only a table of the calls of each thread"),
	OPT_FLAG('S', "with-summary", ARGS, with_summary, "show that table after the calls"),
	OPT_FLAG(0, "errno-summary", ARGS, errno_summary, "count each error in it; implies -s"),
	OPT_CALL(0, "summary-mode", ARGS, of_all_threads, "MODE", parse_mode,
		 "thread (default), or total for one table of all threads"),
	OPT_UINT(0, "max-summary", ARGS, trace.max_summary, "N", "show N rows of each table"),
	OPT_FLAG('T', "time", ARGS, trace.full_times,
		 "show the clock's time, not that since the start"),
	OPT_FLAG(0, "no-comm", ARGS, trace.hides_comm, "show a thread by its id alone"),
	OPT_FLAG(0, "show-cpu", ARGS, trace.shows_cpu, "show the CPU"),
	OPT_UINT(0, "max-stack", ARGS, trace.max_depth, "N", "show N frames of each call chain"),
	OPT_FLAG(0, "kernel-syscall-graph", ARGS, trace.kernel_frames,
		 "keep the kernel's frames in the chains of system calls"),
	OPT_STRING('o', "output", ARGS, output, "FILE",
		   "where to write (default: standard error; with -i, standard output)"),
	OPT_FLAG(0, "json", ARGS, common.style.json, "print each call or row as a line of JSON"),
	OPT_FLAG(0, "tui", ARGS, common.run.browsable, "with -i, open the tables in the browser"),
	OPT_FLAG(0, "stdio", ARGS, common.stdio, "print text (the default)"),
	OPT_GROUP(ARGS, common, call_options, "Which calls"),
	OPT_GROUP(ARGS, common, live_options, "Tracing live"),
	OPT_SESSION(ARGS, common.session),
	OPT_BROWSER(ARGS, common.annotate),
	OPT_CALL(0, "bpf-summary", ARGS, common, NULL, refuse_bpf_summary, NULL,
		 .flags = OPTION_HIDDEN),
	OPT_REFUSED(0, "sched", "try 'ksym sched'"),
	OPT_REFUSED(0, "sort-events", "it always sorts them"),
	OPT_END,
};

struct trace_record_args {
	struct record_args record;
	bool no_paths;
};

static const struct option_spec trace_record_options[] = {
	OPT_FLAG(0, "no-paths", struct trace_record_args, no_paths,
		 "load no BPF programs, and so record no paths"),
	OPT_GROUP(struct trace_record_args, record, record_options, NULL),
	OPT_END,
};

static const struct command record_command = {
	.name = "trace record",
	.summary = "record system calls",
	.usage = "[RECORD FLAGS] [COMMAND...]",
	.description =
		"Runs 'ksym record' with the entries and exits of system calls, and the paths that they\n"
		"name. It takes the flags of 'ksym record'. 'ksym trace -i FILE' shows the result.\n"
		"\n"
		"    ksym trace record --call-graph dwarf -o calls.data -- make",
	.options = trace_record_options,
	.stop_at_operand = true,
};

static int run_record(struct words *words)
{
	struct trace_record_args args = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	record_args_init(&args.record);
	args.record.recorder.sampling.period = 1;
	err = trace_events_add_calls(&args.record);
	command_parse(&record_command, &args, words);
	if (!err)
		err = trace_events_complete(&args.record, &(struct ksym_trace){ 0 }, words->count,
					    !args.no_paths && !args.record.dry_run);
	if (!err)
		return record_run(&record_command, &args.record, words);
	record_args_free(&args.record);
	return fail_usage(&record_command, KSYM_TAKE(err));
}

/* A workload has been forked by now, and keeps the standard output that ksym was given. */
static struct ksym_error *redirect_output(const struct trace_args *args)
{
	KSYM_AUTO(ksym_closep) int fd = -1;

	if (args->output && !ksym_streq(args->output, "-")) {
		if (args->common.session.input)
			KSYM_TRY(output_check_distinct(&(struct output_file){ args->output },
						       &args->common.session));
		fd = open(args->output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
			  OUTPUT_WITH_ADDRESSES);
		if (fd < 0)
			return ksym_error_os(errno, "%s", args->output);
		dup2(fd, STDOUT_FILENO);
	} else if (!args->output && args->trace.is_live) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
	}
	return NULL;
}

static struct ksym_error *pass_filtered_pids(struct trace_args *args, struct record_args *record)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf filter = { 0 };
	char *rest = ksym_arena_strdup(&args->arena, args->filtered_pids), *word;
	uint64_t pid;

	KSYM_TRY_ALLOC(rest);
	while ((word = strsep(&rest, ","))) {
		KSYM_TRY(parse_number(word, INT32_MAX, &pid));
		ksym_buf_printf(&filter, "%scommon_pid != %d", filter.len ? " && " : "", (int)pid);
	}
	return ksym_events_filter(&record->events, ksym_buf_string(&filter));
}

/* In a live trace, -p, -t and -C choose the target, and so do not filter out its children. */
static struct ksym_error *pass_live_flags(struct trace_args *args)
{
	struct ksym_filter *filter = &args->common.filter;
	bool wants_chains =
		args->trace.min_depth || args->trace.max_depth || args->trace.kernel_frames;
	const char *const flags[][2] = {
		{ "event", args->faults },
		{ "pid", KSYM_TAKE(filter->pids) },
		{ "tid", KSYM_TAKE(filter->tids) },
		{ "cpu", KSYM_TAKE(filter->cpus) },
		{ "uid", args->user },
		{ "call-graph", args->call_graph
					?: wants_chains ? "dwarf"
							: NULL },
		{ "mmap-pages", args->ring_size },
		{ "delay", args->delay },
	};

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		if (flags[i][1])
			KSYM_TRY(pass(args, flags[i][0], flags[i][1]));
	}
	if (args->all_cpus)
		KSYM_TRY(pass(args, "all-cpus", NULL));
	if (args->no_inherit)
		KSYM_TRY(pass(args, "no-inherit", NULL));
	KSYM_TRY_ALLOC(ksym_vec_push(&args->record_flags, NULL));
	return NULL;
}

static struct ksym_error *set_up_recorder(struct trace_args *args, struct record_args *record,
					  const struct words *workload)
{
	static const struct parse_rules rules = { record_options };
	struct ksym_trace *trace = &args->trace;
	bool help;

	if (!trace->no_calls)
		KSYM_TRY(trace_events_add_calls(record));
	if (args->filtered_pids)
		KSYM_TRY(pass_filtered_pids(args, record));
	KSYM_TRY(pass_live_flags(args));
	KSYM_TRY(options_parse(
		&rules, record,
		&(struct words){ args->record_flags.at, (int)args->record_flags.len - 1 }, &help));
	ksym_vec_for_each(event, &record->events.list) {
		if (!event->tracepoint)
			event->attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU;
	}
	record->cgroups = args->cgroup;
	record->symbols.quiet = args->common.session.symbols.quiet;
	record->recorder.symbol_opts = &args->common.session.symbols.symbol_opts;
	record->recorder.sampling.period = 1;
	record->recorder.workload = workload->count ? workload->at : NULL;
	if (!trace->no_calls)
		KSYM_TRY(trace_events_complete(record, trace, workload->count,
					       trace->lines && !args->no_paths));
	return record_args_check(record);
}

/* On the recorder's thread, before it has passed on any sample. */
static void on_recorder_event(void *open_files, enum ksym_recorder_event event,
			      const char *path KSYM_UNUSED)
{
	if (event == KSYM_RECORDER_STARTED)
		trace_open_files_confirm(open_files);
}

static struct ksym_error *find_open_files(struct ksym_trace *trace,
					  struct ksym_recorder_options *recorder)
{
	const struct ksym_target_spec *target = &recorder->target;
	bool is_of_workload =
		recorder->workload && !target->all_cpus && !target->user && !target->pids;

	if (!recorder->syscall_strings || recorder->sampling.starts_disabled ||
	    !(is_of_workload || target->pids))
		return NULL;
	recorder->notify = on_recorder_event;
	recorder->context = &trace->open_files;
	return trace_open_files_read(&trace->open_files, target->pids);
}

static struct ksym_error *get_ready(struct analysis_args *common, struct record_args *record)
{
	struct trace_args *args = container_of(common, struct trace_args, common);

	KSYM_TRY(find_open_files(&args->trace, &record->recorder));
	return redirect_output(args);
}

/* The exit status is the workload's. */
static int trace_live(struct trace_args *args, const struct words *workload)
{
	struct record_args record;
	int status;

	record_args_init(&record);
	status = fail_usage(&cmd_trace, set_up_recorder(args, &record, workload));
	if (status) {
		record_args_free(&record);
		return status;
	}
	args->trace.on_full = analysis_live_stop;
	return analysis_report_live(&cmd_trace, &args->common, &record, get_ready,
				    ksym_trace_write_summary);
}

static struct ksym_error *check_flags(const struct trace_args *args, const struct words *workload)
{
	const struct ksym_trace *trace = &args->trace;
	const struct {
		bool clash;
		const char *message;
	} rules[] = {
		{ !(args->duration >= 0 && args->duration < 1e12), "--duration is out of range" },
		{ workload->count && ksym_streq(workload->at[0], "record"),
		  "the flags of 'trace record' come after 'record'" },
		{ !trace->is_live && workload->count, "give -i or a command, not both" },
		{ !trace->is_live &&
			  (args->all_cpus || args->user || args->cgroup || args->no_inherit ||
			   args->filtered_pids || args->faults || args->call_graph ||
			   args->no_paths || args->ring_size || args->delay ||
			   args->record_flags.len > trace->event_patterns.len),
		  "-a, -u, -G, -F, -m, -D, --call-graph, --filter, --filter-pids, --no-inherit and "
		  "--no-paths are for a live trace, not for -i" },
		{ trace->is_live && args->common.run.browsable,
		  "--tui needs -i; run 'ksym trace record' first" },
		{ args->output && args->common.run.browsable, "give -o or --tui, not both" },
		{ trace->no_calls && (!trace->lines || args->with_summary),
		  "a summary is of system calls; add --syscalls" },
		{ !trace->lines && trace->max_lines,
		  "--max-events counts lines, which -s leaves out" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (rules[i].clash)
			return ksym_error_new("%s", rules[i].message);
	}
	return ksym_filter_check(&args->common.filter);
}

static void choose_output(struct trace_args *args)
{
	struct ksym_analysis_run *run = &args->common.run;
	struct ksym_table_request *tables =
		&run->requests[args->of_all_threads ? KSYM_TRACE_TOTAL_CALLS : KSYM_TRACE_CALLS];
	struct ksym_trace *trace = &args->trace;
	bool wants_tables = args->summary || args->with_summary || args->errno_summary ||
			    args->of_all_threads || trace->max_summary || run->browsable;

	trace->is_live = !args->common.session.input;
	trace->no_calls = !args->syscalls && !trace->call_patterns.len &&
			  (trace->event_patterns.len || args->faults);
	tables[0] = (struct ksym_table_request){ wants_tables,
						 .max_rows = trace->max_summary ?: SIZE_MAX };
	tables[1] = (struct ksym_table_request){ args->errno_summary || run->browsable,
						 .max_rows = SIZE_MAX };
	if (!wants_tables || (args->with_summary && !run->browsable)) {
		trace->lines =
			args->common.style.json ? &ksym_trace_json_lines : &ksym_trace_text_lines;
		run->emit = stdout_write;
	}
	run->keeps_chains = trace->lines || trace->min_depth || args->common.filter.dsos ||
			    args->common.filter.symbols;
}

static int run(struct words *words)
{
	struct trace_args args = { .common.run.analysis = &ksym_trace_analysis };
	int status;

	if (words->count && ksym_streq(words->at[0], "record"))
		return run_record(&(struct words){ words->at + 1, words->count - 1 });
	args.common.run.state = &args.trace;
	command_parse(&cmd_trace, &args, words);
	choose_output(&args);
	status = fail_usage(&cmd_trace, check_flags(&args, words));
	if (!status) {
		args.trace.min_duration = (uint64_t)(args.duration * 1e6);
		status = args.trace.is_live
				 ? trace_live(&args, words)
				 : fail(redirect_output(&args))
					   ?: analysis_report(&cmd_trace, &args.common,
							      ksym_trace_write_summary);
	}
	ksym_trace_free(&args.trace);
	ksym_vec_free(&args.record_flags);
	ksym_arena_free(&args.arena);
	return status;
}

const struct command cmd_trace = {
	.name = "trace",
	.summary = "show system calls, with their arguments, results and durations",
	.usage = "[FLAGS] [COMMAND...]\n"
		 "[FLAGS] -i FILE\n"
		 "record [RECORD FLAGS] [COMMAND...]",
	.description =
		"Lists the system calls of a command, of running processes or of the whole system, or\n"
		"with -s sums them up. Unlike strace, it never stops the program. With -i it reads a\n"
		"recording of 'ksym trace record' or 'perf trace record', from any architecture.\n"
		"\n"
		"    ksym trace -e 'open*' --failure -- make\n"
		"    ksym trace -p 1234 --duration 10 --call-graph dwarf\n"
		"    ksym trace -s -i perf.data",
	.options = options,
	.stop_at_operand = true,
	.subcommands = (const struct command *const[]){ &record_command, NULL },
	.run = run,
};
