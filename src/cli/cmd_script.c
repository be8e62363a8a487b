// SPDX-License-Identifier: MIT
/* `ksym script`: prints a recording's samples in time order. */
#include "cli/session.h"
#include "cli/stat_report.h"
#include "cli/terminal.h"
#include "output/script.h"

struct script_args {
	struct session session;
	struct ksym_script_opts opts;
	bool hide_chains, header, header_only, dump, no_itrace;
};

static struct ksym_error *choose_fields(void *target, const char *value, bool negated KSYM_UNUSED)
{
	return ksym_script_fields_parse(target, value);
}

#define ARGS struct script_args

static const struct option_spec script_options[] = {
	OPT_CALL(
		'F', "fields", ARGS, opts.fields, "LIST", choose_fields,
		"the fields to print, of comm pid tid cpu misc time period event trace addr weight "
		"data_sym "
		"data_src ins_lat retire_lat ip sym symoff dso dsoff srcline brstack brstacksym "
		"brstackoff cgroup iregs uregs "
		"phys_addr data_page_size code_page_size; +FIELD and -FIELD "
		"change the default; hw:, sw:, trace:, raw: or break: in front limits the list to one "
		"type of event"),
	OPT_FLAG(0, "ns", ARGS, opts.nanoseconds, "print times in nanoseconds"),
	OPT_FLAG(0, "reltime", ARGS, opts.filter.is_relative,
		 "count times from the first line, and --time from the first sample"),
	OPT_FLAG(0, "deltatime", ARGS, opts.delta_times, "count each time from the line before"),
	OPT_FLAG('G', "hide-call-graph", ARGS, hide_chains, "print no call chains"),
	OPT_UINT(0, "max-stack", ARGS, opts.max_depth, "N", "print at most N frames of each chain"),
	OPT_INLINE(ARGS, opts.inlines),
	OPT_FLAG(0, "full-source-path", ARGS, opts.full_source_path,
		 "print the whole path of source files"),
	OPT_FLAG(0, "header", ARGS, header, "print what the recording says of itself first"),
	OPT_FLAG(0, "header-only", ARGS, header_only, "print only that"),
	OPT_FLAG('I', "show-info", ARGS, session.shows_topology,
		 "as --header, with the CPUs, caches and memory nodes"),
	OPT_FLAG(0, "show-cgroup-events", ARGS, opts.show_cgroups, "print the records of cgroups"),
	OPT_FLAG(0, "show-mmap-events", ARGS, opts.show_maps, "print the records of mappings"),
	OPT_FLAG(0, "show-task-events", ARGS, opts.show_tasks,
		 "print the records of forks, execs, renames and exits"),
	OPT_FLAG(0, "show-switch-events", ARGS, opts.show_switches,
		 "print the records of context switches"),
	OPT_FLAG(0, "show-lost-events", ARGS, opts.show_losses, "print the records of losses"),
	OPT_STRING(0, "dlfilter", ARGS, opts.dlfilter, "FILE",
		   "print only the samples that this shared object, a filter of perf's, keeps"),
	OPT_STRINGS(0, "dlarg", ARGS, opts.dlfilter_args, "TEXT",
		    "an argument for that filter; may be repeated"),
	OPT_UNWIND_STYLE(ARGS, session),
	OPT_FLAG('D', "dump-raw-trace", ARGS, dump, "print every record as it is stored"),
	OPT_STRING('k', NULL, ARGS, session.symbols.symbol_opts.vmlinux, "FILE",
		   "the same as --vmlinux"),
	OPT_FLAG(0, "no-itrace", ARGS, no_itrace, NULL, .flags = OPTION_HIDDEN),
	OPT_REFUSED(0, "itrace", "it does not decode instruction traces"),
	OPT_FILTER(ARGS, opts.filter),
	OPT_SESSION(ARGS, session),
	OPT_REFUSED('s', "script", "try 'ksym export --format json'"),
	OPT_REFUSED('g', "gen-script", "try 'ksym export --format json'"),
	OPT_REFUSED('l', "list", NULL),
	OPT_REFUSED('a', "all-cpus", NULL),
	OPT_REFUSED('L', "Latency", NULL),
	OPT_REFUSED(0, "insn-trace", NULL),
	OPT_REFUSED(0, "call-trace", NULL),
	OPT_REFUSED(0, "per-event-dump", NULL),
	OPT_REFUSED(0, "show-kernel-path", "try 'ksym explain'"),
	OPT_REFUSED(0, "stitch-lbr", NULL),
	OPT_REFUSED(0, "guest-code", NULL),
	OPT_END,
};

static struct ksym_error *print_script(struct script_args *args)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;
	struct session *session = &args->session;
	bool shows_names;

	if (args->dump && !args->header_only)
		return session_dump(session, args->header);
	KSYM_TRY(session_open_reader(session, &reader));
	if (ksym_recording_holds_counts(ksym_perf_reader_header(reader)) && !args->header_only)
		return stat_script(reader, args->header);
	KSYM_TRY(session_open_replay(session, KSYM_TAKE(reader)));
	pager_start();
	if (args->header || args->header_only)
		KSYM_TRY(session_print_header(session));
	if (args->header_only)
		return NULL;
	KSYM_TRY(ksym_script_write(session->replay, &args->opts, &shows_names));
	session->shows_no_names = !shows_names;
	session->shows_fields = true;
	return NULL;
}

extern const struct command cmd_script;

static int run_script(struct words *words)
{
	struct script_args args = {
		.opts = { .max_depth = KSYM_WHOLE_CHAIN,
			  .inlines = KSYM_INLINES_LOCAL,
			  .emit = stdout_write,
			  .progress = progress_show },
	};
	struct ksym_error *err;

	command_parse_flags(&cmd_script, &args, words);
	err = ksym_filter_check(&args.opts.filter);
	if (!err && args.opts.filter.is_relative && args.opts.delta_times)
		err = ksym_error_new("give --reltime or --deltatime, not both");
	if (!err && args.opts.dlfilter_args.len && !args.opts.dlfilter)
		err = ksym_error_new("--dlarg needs --dlfilter");
	if (!err && args.opts.dlfilter && args.dump)
		err = ksym_error_new("give --dlfilter or -D, not both");
	args.header |= args.session.shows_topology;
	if (err)
		exit(fail_usage(&cmd_script, err));
	if (args.hide_chains)
		args.opts.max_depth = 0;
	err = print_script(&args);
	ksym_vec_free(&args.opts.dlfilter_args);
	return session_finish(&args.session, err);
}

const struct command cmd_script = {
	.name = "script",
	.summary = "print a recording's samples, one by one",
	.usage = "[FLAGS]",
	.description =
		"Prints each sample of a recording in time order, with its call chain if it has one, in\n"
		"the format of perf script. Flame graph tools and the Firefox Profiler read this text.\n"
		"An address without a name is [unknown], and a summary on standard error says why.\n"
		"\n"
		"    ksym script -F comm,pid,time,ip,sym --time 10%/1",
	.options = script_options,
	.run = run_script,
};
