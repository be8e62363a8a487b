// SPDX-License-Identifier: MIT
/* `ksym export`: writes a recording in the format of another tool. */
#include "cli/export_args.h"
#include "cli/off_cpu_args.h"
#include "cli/output_file.h"
#include "output/export/export.h"

static const struct format {
	const char *name;
	ksym_export_fn *write;
	mode_t mode;
	bool is_binary;
	bool has_one_unit; /* its readers add up the samples of all events */
} formats[] = {
	{ "folded", ksym_export_folded, OUTPUT_PUBLIC, .has_one_unit = true },
	{ "pprof", ksym_export_pprof, OUTPUT_WITH_ADDRESSES, true },
	{ "firefox", ksym_export_firefox, OUTPUT_PUBLIC, .has_one_unit = true },
	{ "json", ksym_export_json, OUTPUT_WITH_ADDRESSES },
};

struct export_args {
	struct session session;
	struct output_file output;
	struct ksym_export job;
	const struct format *format;
	struct ksym_off_cpu_opts off_cpu;
};

static struct ksym_error *set_format(void *target, const char *value, bool negated KSYM_UNUSED)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (ksym_streq(value, formats[i].name)) {
			*(const struct format **)target = &formats[i];
			return NULL;
		}
	}
	return ksym_error_new("'%s' is not folded, pprof, firefox or json", value);
}

#define ARGS struct export_args

static const struct option_spec options[] = {
	OPT_CALL(0, "format", ARGS, format, "NAME", set_format, "folded, pprof, firefox or json"),
	OPT_STRING('o', "output", ARGS, output.path, "FILE",
		   "the file to write (default: standard output)"),
	OPT_FLAG(0, "period", ARGS, job.periods, "count periods in folded stacks, not samples"),
	OPT_FLAG(0, "states", ARGS, off_cpu.by_state,
		 "split off-CPU time into sleeping, uninterruptible and runnable"),
	OPT_OFF_CPU(ARGS, off_cpu),
	OPT_SELECTION(ARGS, job.filter),
	OPT_STRING('k', NULL, ARGS, session.symbols.symbol_opts.vmlinux, "FILE",
		   "the same as --vmlinux"),
	OPT_SESSION(ARGS, session),
	OPT_END,
};

static struct ksym_error *check(const struct export_args *args)
{
	if (!args->format)
		return ksym_error_new("--format is missing: folded, pprof, firefox or json");
	if (args->job.periods && args->format->write != ksym_export_folded)
		return ksym_error_new("--period is only for --format folded");
	if (args->format->is_binary && ksym_streq(args->output.path, "-") && stdout_is_terminal())
		return ksym_error_new("%s is not text; name a file with -o", args->format->name);
	return ksym_filter_check(&args->job.filter.filter);
}

static struct ksym_error *write_export(struct export_args *args)
{
	args->off_cpu.names_waking_code = args->format->write == ksym_export_json;
	args->off_cpu.prefers_wall_clock = args->format->has_one_unit && !args->job.filter.event;
	KSYM_TRY(session_open_weighed(&args->session, args->off_cpu));
	if (args->off_cpu.by_state && !ksym_replay_off_cpu_event(args->session.replay))
		return ksym_error_new("--states needs --off-cpu or --wall-clock");
	KSYM_TRY(output_check_distinct(&args->output, &args->session));
	KSYM_TRY(output_open(&args->output, args->format->mode));

	if (ksym_streq(args->output.path, "-") && stdout_is_terminal())
		args->job.filter.progress = NULL;
	args->job.replay = args->session.replay;
	args->job.sink = (struct ksym_text_sink){ output_write, &args->output };
	return args->format->write(&args->job);
}

extern const struct command cmd_export;

static int run(struct words *words)
{
	struct export_args args = { .output.path = "-", .job.filter = SELECTION_INIT };
	struct ksym_error *err;

	command_parse_flags(&cmd_export, &args, words);
	err = check(&args);
	if (err)
		exit(fail_usage(&cmd_export, err));
	return output_finish(&args.output, &args.session, write_export(&args));
}

const struct command cmd_export = {
	.name = "export",
	.summary = "write a recording in the format of another tool",
	.usage = "--format folded|pprof|firefox|json [FLAGS]",
	.description =
		"Writes a recording's samples with their names, so that the reader needs no symbols.\n"
		"\n"
		"folded has one stack and its count a line, for flame graph tools. pprof is for\n"
		"'go tool pprof' and for stores such as Pyroscope and Parca, with mappings, build ids,\n"
		"source lines and labels. firefox is for the Firefox Profiler, with threads and time.\n"
		"json has one sample a line, in time order.\n"
		"\n"
		"    ksym export --format pprof -o profile.pb.gz\n"
		"    ksym export --format json --comms nginx | jq -r '.frames[0].symbol'",
	.options = options,
	.run = run,
};
