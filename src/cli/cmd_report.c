// SPDX-License-Identifier: MIT
/* `ksym report`: a table of where a recording's samples fell. */
#include <inttypes.h>

#include <sys/stat.h>

#include "analysis/latency.h"
#include "cli/branch_args.h"
#include "cli/browse.h"
#include "cli/memory_command.h"
#include "cli/off_cpu_args.h"
#include "cli/session.h"
#include "cli/table_args.h"
#include "cli/terminal.h"
#include "output/describe.h"
#include "output/record_stats.h"
#include "output/tasks.h"
#include "output/thread_counts.h"
#include "table/memory_keys.h"
#include "table/wait_keys.h"

struct report_args {
	struct session session;
	struct ksym_filter filter;
	struct table_args table;
	struct ksym_zoom zoom;
	struct ksym_annotate_opts annotate;
	struct ksym_intervals parallelism;
	bool thread_counts, tasks, maps;
	bool latency, stdio, tui, header, header_only, stats, dump, no_skip_empty, modules;
	struct ksym_memory_report memory;
	struct branch_args branches;
	struct ksym_off_cpu_opts off_cpu;
	struct ksym_view wait_view; /* of the table of off-CPU time */

	struct ksym_error *usage_error; /* one that shows only once the recording is open */
};

static struct ksym_error *set_inverted(void *target, const char *value KSYM_UNUSED, bool negated)
{
	struct table_args *table = target;

	table->view.graph.callers_first = !negated;
	table->order_given = true;
	return NULL;
}

static struct ksym_error *set_time_quantum(void *target, const char *value,
					   bool negated KSYM_UNUSED)
{
	static const struct {
		const char *suffix;
		uint64_t nanoseconds;
	} units[] = {
		{ "", 1 }, { "ns", 1 }, { "us", 1000 }, { "ms", 1000000 }, { "s", 1000000000 }
	};
	char *suffix;
	uint64_t count = strtoull(value, &suffix, 10);

	for (size_t i = 0; i < ARRAY_SIZE(units) && count && value[0] != '-'; i++) {
		if (ksym_streq(suffix + strspn(suffix, " "), units[i].suffix) &&
		    !__builtin_mul_overflow(count, units[i].nanoseconds, (uint64_t *)target))
			return NULL;
	}
	return ksym_error_new("'%s' is not a length of time such as 10ms", value);
}

static struct ksym_error *parse_levels(void *target, const char *value, bool negated KSYM_UNUSED)
{
	return ksym_intervals_parse(target, value);
}

#define ARGS struct report_args

static const struct option_spec options[] = {
	OPT_FLAG(0, "stdio", ARGS, stdio, "print text, even on a terminal"),
	OPT_FLAG(0, "tui", ARGS, tui, "open the browser (default, on a terminal)"),
	OPT_FLAG(0, "json", ARGS, table.style.json, "print each row as a line of JSON"),
	OPT_CALL(
		'g', "call-graph", ARGS, table, "HOW", table_args_set_graph,
		"any of: graph, fractal, flat, folded or none; a threshold in percent; then the most "
		"branches to show; caller or callee first; by function, address or srcline; percent, "
		"period or count (default: graph,0.5,caller,function,percent; callee with "
		"--no-children)",
		.flags = OPTION_OPTIONAL_VALUE),
	OPT_CALL('G', "inverted", ARGS, table, NULL, set_inverted, "callers first in call graphs"),
	OPT_STRING(
		'F', "fields", ARGS, table.view.flags.fields, "FIELDS",
		"the columns: sort keys, overhead, overhead_children, overhead_sys, overhead_us, "
		"overhead_guest_sys, overhead_guest_us, latency, latency_children, sample and period"),
	OPT_FLAG(0, "show-cpu-utilization", ARGS, table.view.flags.cpu_modes,
		 "add the shares of kernel and user mode"),
	OPT_FLAG(0, "showcpuutilization", ARGS, table.view.flags.cpu_modes, NULL,
		 .flags = OPTION_HIDDEN),
	OPT_STRING('t', "field-separator", ARGS, table.style.separator, "TEXT",
		   "put this between cells; in names, it becomes a dot"),
	OPT_FLAG('U', "hide-unresolved", ARGS, table.view.hide_unnamed,
		 "leave out samples and frames that have no name"),
	OPT_STRING('p', "parent", ARGS, table.view.parent, "REGEX",
		   "add a column with the caller that matches"),
	OPT_FLAG('x', "exclude-other", ARGS, table.view.hide_orphans,
		 "leave out samples that have no such caller"),
	OPT_STRING(0, "symbol-filter", ARGS, zoom.search, "TEXT",
		   "show only symbols that contain this"),
	OPT_CALL(0, "time-quantum", ARGS, table.view.time_quantum, "TIME", set_time_quantum,
		 "the step of the time key (default: 100ms)"),
	OPT_FLAG(0, "ns", ARGS, table.view.nanoseconds, "give the time key in nanoseconds"),
	OPT_FLAG(0, "latency", ARGS, latency,
		 "order the rows by their share of the wall-clock time; needs 'record --latency'"),
	OPT_CALL(0, "parallelism", ARGS, parallelism, "LIST", parse_levels,
		 "only samples taken while that many threads ran, as in 1-4"),
	OPT_FLAG(0, "mem-mode", ARGS, table.view.by_weight,
		 "count each sample with its weight, and sort by the memory keys"),
	OPT_CALL(
		'b', "branch-stack", ARGS, branches.table, NULL, set_choice,
		"count branches in place of samples (default, after 'record -b'); or --no-branch-stack"),
	OPT_FLAG(0, "branch-history", ARGS, branches.history,
		 "show the branches that led to each sample as its call graph"),
	OPT_FLAG(0, "total-cycles", ARGS, branches.blocks,
		 "sum up the cycles of each block of code between two branches"),
	OPT_FLAG(0, "no-skip-empty", ARGS, no_skip_empty, "show events without samples too"),
	OPT_FLAG(0, "no-host", ARGS, filter.no_host, "leave out the host's samples"),
	OPT_FLAG(0, "no-guest", ARGS, filter.no_guest, "leave out guests' samples"),
	OPT_FLAG(0, "header", ARGS, header, "first print what the recording says about itself"),
	OPT_FLAG(0, "header-only", ARGS, header_only, "print nothing else"),
	OPT_FLAG('I', "show-info", ARGS, session.shows_topology,
		 "as --header, with the CPUs, caches and memory nodes"),
	OPT_FLAG('T', "threads", ARGS, thread_counts,
		 "add each thread's counts, from 'ksym record -s'"),
	OPT_FLAG(0, "stats", ARGS, stats, "count the records of each type instead"),
	OPT_FLAG(0, "tasks", ARGS, tasks, "list the threads instead, each below its parent"),
	OPT_FLAG(0, "mmaps", ARGS, maps, "the same, with each process's maps"),
	OPT_UNWIND_STYLE(ARGS, session),
	OPT_FLAG('D', "dump-raw-trace", ARGS, dump, "print every record instead"),
	OPT_STRING('k', NULL, ARGS, session.symbols.symbol_opts.vmlinux, "FILE",
		   "the same as --vmlinux"),
	OPT_FLAG('m', "modules", ARGS, modules, "name modules' code, as ksym always does"),
	OPT_TABLE(ARGS, table),
	OPT_OFF_CPU(ARGS, off_cpu),
	OPT_BROWSER(ARGS, annotate),
	OPT_FILTER(ARGS, filter),
	OPT_SESSION(ARGS, session),
	OPT_REFUSED(0, "stitch-lbr", NULL),
	OPT_REFUSED(0, "itrace", NULL),
	OPT_REFUSED(0, "gtk", "try 'ksym flamegraph'"),
	OPT_REFUSED(0, "raw-trace", NULL),
	OPT_REFUSED(0, "socket-filter", "try --cpu"),
	OPT_REFUSED(0, "switch-on", "try --time"),
	OPT_REFUSED(0, "switch-off", "try --time"),
	OPT_REFUSED(0, "show-ref-call-graph", NULL),
	OPT_REFUSED(0, "ignore-vmlinux", NULL),
	OPT_REFUSED(0, "demangle-kernel", NULL),
	OPT_END,
};

const struct option_spec memory_report_options[] = {
	OPT_CALL('t', "type", ARGS, table.view.memory_ops, "TYPES", parse_memory_ops,
		 "only loads, or only stores: load or store"),
	OPT_FLAG('p', "phys-data", ARGS, memory.phys_addr, "add the key phys_daddr"),
	OPT_FLAG(0, "data-page-size", ARGS, memory.page_size, "add the key data_page_size"),
	OPT_STRING('x', "field-separator", ARGS, table.style.separator, "TEXT",
		   "put this between cells"),
	OPT_REFUSED('D', "dump-raw-samples", "try 'ksym script -F +addr,+weight,+data_src'"),
	OPT_REFUSED('T', "type-profile", "try --sort type,member"),
	OPT_ANY(OPTION_GROUP, 0, NULL, 0, NULL, NULL, .group = options),
	OPT_END,
};

extern const struct command cmd_report;

static struct ksym_error *print_stats(struct report_args *args)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf header = { 0 }, text = { 0 };

	KSYM_TRY(session_open_reader(&args->session, &reader));
	KSYM_TRY(ksym_record_stats_put(reader, !args->no_skip_empty, &text));
	/* Only now is a pipe's header complete. */
	if (args->header)
		ksym_perf_describe_header(ksym_perf_reader_header(reader),
					  args->session.shows_topology, &header);
	KSYM_TRY(stdout_drain(&header));
	return stdout_drain(&text);
}

static struct ksym_error *print_tasks(struct report_args *args)
{
	KSYM_TRY(session_open(&args->session));
	args->session.shows_no_names = true;
	pager_start();
	if (args->header)
		KSYM_TRY(session_print_header(&args->session));
	return ksym_tasks_write(args->session.replay, &args->filter, args->maps, stdout_drain);
}

static struct ksym_error *print_preamble(struct report_args *args)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	/* Parsers of perf's output look for exactly this line. */
	if (args->header)
		KSYM_TRY(session_print_header(&args->session));
	else
		ksym_buf_puts(&text, "# To display the perf.data header info, please use "
				     "--header/--header-only options.\n#\n");
	ksym_table_style_hide_filtered(&args->table.style, &args->table.view, &args->filter, &text);
	ksym_buf_printf(&text, "#\n# Total Lost Samples: %" PRIu64 "\n#\n",
			ksym_replay_totals(args->session.replay).lost_samples);
	return args->table.style.quiet ? NULL : stdout_drain(&text);
}

static struct ksym_error *show_tables(struct report_args *args, const struct ksym_profile *profile)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_tables tables = { 0 };
	const struct ksym_table_style *style = &args->table.style;
	size_t kept = 0;

	if (args->off_cpu.mode > KSYM_OFF_CPU_NEVER)
		args->table.group = CHOICE_NO; /* there is one event */
	KSYM_TRY(table_args_tables(&args->table, profile->replay, &tables));
	ksym_vec_for_each(table, &tables) {
		const struct ksym_perf_event *event =
			ksym_replay_header(profile->replay)->events.at[table->events.first];

		if (event == ksym_replay_off_cpu_event(profile->replay) && table->events.count == 1)
			table->view = &args->wait_view;
		if ((args->no_skip_empty && ksym_replay_shows_event(profile->replay, event)) ||
		    ksym_profile_has_samples(profile, table->events))
			tables.at[kept++] = *table;
	}
	tables.len = kept;
	/* Whoever records off-CPU time wants to see that first. */
	for (size_t i = tables.len; i-- > 1;) {
		struct ksym_table table = tables.at[i];

		if (table.view == &args->wait_view) {
			tables.at[i] = tables.at[i - 1];
			tables.at[i - 1] = table;
		}
	}
	if (args->tui)
		return browse_profile((struct ksym_browser_opts){ .tables = tables,
								  .style = style,
								  .search = args->zoom.search,
								  .annotate = args->annotate },
				      &args->session, profile);

	pager_start();
	if (!style->json)
		KSYM_TRY(print_preamble(args));
	return ksym_tables_print(profile, &tables, &args->zoom, style,
				 &(struct ksym_text_sink){ stdout_write });
}

static struct ksym_error *check_samples(const struct report_args *args,
					const struct ksym_profile *profile)
{
	const struct ksym_filter *filter = &args->filter;
	const char *which = "";

	if (ksym_profile_has_samples(profile,
				     (struct ksym_event_range){ 0, (uint32_t)profile->totals.len }))
		return NULL;
	if (filter->time || filter->cpus)
		which = " at that time or on those CPUs";
	else if (filter->no_host)
		which = " of a guest; --host shows the host's";
	else if (filter->no_guest)
		which = " of the host";
	return ksym_error_new("%s has no samples%s", ksym_replay_path(profile->replay), which);
}

static struct ksym_error *prepare_branches(struct report_args *args)
{
	struct session *session = &args->session;
	bool shows_time = args->latency || args->parallelism.len ||
			  ksym_replay_off_cpu_event(session->replay);

	KSYM_TRY(branch_args_prepare(&args->branches, &args->table, shows_time, session->replay));
	session->shows_branches = args->branches.collect;
	return NULL;
}

static struct ksym_error *prepare_latency(struct report_args *args)
{
	struct ksym_replay *replay = args->session.replay;

	if (args->table.view.by_weight || args->branches.collect)
		return NULL;
	if (ksym_replay_off_cpu_event(replay)) {
		args->table.view.own_columns = ksym_wait_columns;
		return args->latency || args->parallelism.len
			       ? ksym_error_new("--latency and --parallelism need --no-off-cpu")
			       : NULL;
	}
	if (ksym_latency_is_recorded(ksym_replay_header(replay)))
		ksym_latency_add_columns(&args->table.view, args->latency);
	else if (args->latency || args->parallelism.len)
		return ksym_error_new("%s has no context switches; record with --latency",
				      ksym_replay_path(replay));
	return NULL;
}

/* Unless children are asked for, a row is the function that waits, with its callers below it. */
static struct ksym_error *prepare_waits(struct report_args *args)
{
	const struct ksym_perf_event *event = ksym_replay_off_cpu_event(args->session.replay);
	struct table_args *table = &args->table;

	if (!event)
		return NULL;
	args->wait_view = table->view;
	/* Without other tables, their keys need not be counted. */
	if (args->off_cpu.mode != KSYM_OFF_CPU_AS_RECORDED)
		args->wait_view.cells.len = args->wait_view.key_cells = 0;
	if (table->children != CHOICE_YES) {
		args->wait_view.children = false;
		args->wait_view.graph.callers_first &= table->order_given;
	}
	return ksym_wait_view_make(&args->wait_view, event, &table->view);
}

/* This takes a pass of its own, before that for the samples. */
static struct ksym_error *read_thread_counts(struct session *session, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;
	const struct ksym_perf_header *header;
	struct stat info;

	KSYM_TRY(session_open_reader(session, &reader));
	if (ksym_streq(session->input, "-") || stat(session->input, &info) ||
	    S_ISFIFO(info.st_mode))
		return ksym_error_new("-T reads the recording twice, so it needs a file");
	KSYM_TRY(ksym_thread_counts_put(reader, out));
	header = ksym_perf_reader_header(reader);
	ksym_vec_for_each(event, &header->events) {
		if ((*event)->attr.inherit_stat)
			return NULL;
	}
	return ksym_error_new("-T: %s has no counts of threads; record with -s", session->input);
}

static struct ksym_error *report(struct report_args *args)
{
	KSYM_AUTO(ksym_profile_freep) struct ksym_profile *profile = NULL;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf thread_counts = { 0 };
	struct ksym_profile_opts opts = { .filter = args->filter };
	struct ksym_view *view = &args->table.view;
	struct session *session = &args->session;

	if (args->dump && !args->header_only)
		return session_dump(session, args->header);
	if (args->stats && !args->header_only)
		return print_stats(args);
	if (args->tasks && !args->header_only)
		return print_tasks(args);
	if (args->thread_counts && !args->header_only)
		KSYM_TRY(read_thread_counts(session, &thread_counts));

	ksym_wait_keys_set_opts(&view->flags, &args->off_cpu);
	KSYM_TRY(session_open_weighed(session, args->off_cpu));
	if (args->header_only)
		return session_print_header(session);
	if (view->by_weight)
		KSYM_TRY(ksym_memory_report_prepare(&args->memory, view, session->replay));
	args->usage_error = prepare_branches(args) ?: prepare_latency(args) ?:
			    table_args_prepare(&args->table, session->replay, &opts) ?: prepare_waits(args);
	if (args->usage_error)
		return NULL;

	if (args->tui)
		args->wait_view.details = view->details |= KSYM_BY_THREAD;
	if (args->branches.collect)
		KSYM_TRY(args->branches.collect(session->replay, &opts, &profile));
	else if (view->own_columns && !ksym_replay_off_cpu_event(session->replay))
		KSYM_TRY(ksym_latency_collect(session->replay, view, &opts, &args->parallelism,
					      &profile));
	else
		KSYM_TRY(ksym_profile_collect(session->replay, &opts, &profile));
	if (args->thread_counts &&
	    !ksym_profile_has_samples(
		    profile, (struct ksym_event_range){ 0, (uint32_t)profile->totals.len }))
		return stdout_drain(&thread_counts);
	KSYM_TRY(check_samples(args, profile));
	KSYM_TRY(show_tables(args, profile));
	return args->thread_counts ? stdout_drain(&thread_counts) : NULL;
}

static struct ksym_error *check_json(struct report_args *args)
{
	struct table_args *table = &args->table;

	if (table->view.hierarchy || table->group == CHOICE_YES || table->style.separator ||
	    (table->graph_given && table->view.graph.style != KSYM_GRAPH_NONE) || args->header ||
	    args->header_only || args->stats || args->dump || args->thread_counts)
		return ksym_error_new(
			"--json prints only flat rows; for call chains, see 'ksym export'");
	table->view.graph.style = KSYM_GRAPH_NONE;
	table->group = CHOICE_NO;
	return NULL;
}

static struct ksym_error *check_flags(struct report_args *args, const struct words *operands)
{
	const struct ksym_symbol_opts *symbol_opts = &args->session.symbols.symbol_opts;
	enum ksym_graph_style graph = args->table.view.graph.style;

	args->header |= args->session.shows_topology;
	args->tasks |= args->maps;
	if (args->tasks && (args->dump || args->stats || args->thread_counts || args->tui ||
			    args->table.style.json))
		return ksym_error_new(
			"--tasks and --mmaps cannot go with -D, --stats, -T, --tui or --json");
	args->stdio |= args->tasks;
	if (args->dump && args->stats)
		return ksym_error_new("give -D or --stats, not both");
	if (args->thread_counts && (args->dump || args->stats))
		return ksym_error_new("-T cannot go with -D or --stats");
	if (args->table.view.by_weight) {
		if (args->latency || args->parallelism.len)
			return ksym_error_new(
				"--mem-mode cannot go with --latency or --parallelism");
		if (args->off_cpu.mode > KSYM_OFF_CPU_NEVER)
			return ksym_error_new(
				"--mem-mode cannot go with --off-cpu or --wall-clock");
		args->off_cpu.mode = KSYM_OFF_CPU_NEVER;
		args->table.children = args->table.children ?: CHOICE_NO;
		/* The leader of Intel's group for loads has no samples of its own. */
		args->table.group = args->table.group ?: CHOICE_NO;
	}
	if (args->branches.table == CHOICE_YES || args->branches.history || args->branches.blocks) {
		if (args->off_cpu.mode > KSYM_OFF_CPU_NEVER)
			return ksym_error_new(
				"a report of branches cannot go with --off-cpu or --wall-clock");
		args->off_cpu.mode = KSYM_OFF_CPU_NEVER;
	}
	if (operands->count > 1)
		return ksym_error_new("unexpected argument '%s'", operands->at[1]);
	if (operands->count)
		args->zoom.search = operands->at[0];

	args->table.style.quiet = args->session.symbols.quiet;
	args->table.style.time_range = args->filter.time;
	args->table.view.flags.guest_modes =
		args->filter.no_host || ksym_names_guest_file(symbol_opts);
	if (args->table.style.json)
		KSYM_TRY(check_json(args));
	KSYM_TRY(browse_choose(graph == KSYM_GRAPH_FLAT || graph == KSYM_GRAPH_FOLDED ||
				       args->table.style.separator || args->stdio ||
				       args->table.style.json || args->header ||
				       args->header_only || args->stats || args->dump ||
				       args->thread_counts,
			       &args->tui));
	return ksym_filter_check(&args->filter);
}

static int run_as(const struct command *command, bool by_weight, struct words *words)
{
	struct report_args args = { .table = TABLE_ARGS_INIT };
	int status;

	args.table.view.by_weight = args.table.view.flags.samples = by_weight;
	command_parse(command, &args, words);
	args.usage_error = check_flags(&args, words);
	if (args.usage_error)
		exit(fail_usage(command, args.usage_error));

	status = session_finish(&args.session, report(&args));
	ksym_vec_free(&args.parallelism);
	return fail_usage(command, args.usage_error) ?: status;
}

int memory_report(const struct command *command, struct words *words)
{
	return run_as(command, true, words);
}

static int run(struct words *words)
{
	return run_as(&cmd_report, false, words);
}

const struct command cmd_report = {
	.name = "report",
	.summary = "show where a recording's samples fell",
	.usage = "[FLAGS] [SYMBOL-TEXT]",
	.description =
		"Sums a recording's samples by command, object and symbol, or by other keys, in\n"
		"perf's layout. With call chains, Children is the share of a function and all that it\n"
		"called, Self its own, and a call graph follows each row.\n"
		"\n"
		"On a terminal it opens a browser, where ? lists the keys. --stdio and pipes get text.\n"
		"An address without a name stays an address, and a summary on standard error says why.\n"
		"\n"
		"    ksym report --stdio --no-children -g none\n"
		"    ksym report --sort pid,symbol --percent-limit 1\n"
		"    ksym report -g folded,0.5,callee --kallsyms kallsyms.txt\n"
		"    ksym report --sort srcline --vmlinux vmlinux",
	.options = options,
	.run = run,
};
