// SPDX-License-Identifier: MIT
/* `ksym data`: converts a recording to perf's JSON. */
#include "cli/export_args.h"
#include "cli/output_file.h"
#include "output/export/export.h"

struct convert_args {
	struct session session;
	struct output_file output;
	struct ksym_export job;
};

#define ARGS struct convert_args

static const struct option_spec convert_options[] = {
	OPT_STRING(0, "to-json", ARGS, output.path, "FILE",
		   "the file to write; - is standard output; with -f, it may exist"),
	OPT_FILTER(ARGS, job.filter.filter),
	OPT_SESSION(ARGS, session),
	OPT_REFUSED(0, "to-ctf", NULL),
	OPT_REFUSED(0, "all", "only samples are converted"),
	OPT_REFUSED(0, "tod", NULL),
	OPT_END,
};

static const struct command convert_command = {
	.name = "data convert",
	.summary = "write a recording as JSON, in perf's schema",
	.usage = "--to-json FILE [FLAGS]",
	.description =
		"Writes the recording's header and samples as one JSON document, for programs that\n"
		"read the output of perf data convert. 'ksym export --format json' says more of each\n"
		"sample, and can be read line by line.\n"
		"\n"
		"    ksym data convert --to-json perf.json",
	.options = convert_options,
};

static struct ksym_error *convert(struct convert_args *args)
{
	const char *path = args->output.path;
	struct stat info;

	KSYM_TRY(session_open(&args->session));
	KSYM_TRY(output_check_distinct(&args->output, &args->session));
	if (!args->session.symbols.symbol_opts.force && !ksym_streq(path, "-") &&
	    lstat(path, &info) == 0 && S_ISREG(info.st_mode))
		return ksym_error_coded(EEXIST, "%s exists; -f overwrites it", path);
	KSYM_TRY(output_open(&args->output, OUTPUT_WITH_ADDRESSES));

	args->job.replay = args->session.replay;
	args->job.sink = (struct ksym_text_sink){ output_write, &args->output };
	return ksym_export_perf_json(&args->job);
}

static int run_convert(struct words *words)
{
	struct convert_args args = { .job.filter = SELECTION_INIT };
	struct ksym_error *err;

	command_parse_flags(&convert_command, &args, words);
	err = args.output.path ? ksym_filter_check(&args.job.filter.filter)
			       : ksym_error_new("--to-json is missing");
	if (err)
		exit(fail_usage(&convert_command, err));
	return output_finish(&args.output, &args.session, convert(&args));
}

extern const struct command cmd_data;

static int run(struct words *words)
{
	command_parse(&cmd_data, NULL, words);
	if (!words->count || !ksym_streq(words->at[0], "convert"))
		return fail_usage(&cmd_data, ksym_error_new("the only subcommand is 'convert'"));
	return run_convert(&(struct words){ words->at + 1, words->count - 1 });
}

const struct command cmd_data = {
	.name = "data",
	.summary = "convert a recording, as perf data does",
	.usage = "convert --to-json FILE [FLAGS]",
	.description = "Converts a recording to perf's JSON. 'ksym export' writes other formats.",
	.options = (const struct option_spec[]){ OPT_END },
	.stop_at_operand = true,
	.subcommands = (const struct command *const[]){ &convert_command, NULL },
	.run = run,
};
