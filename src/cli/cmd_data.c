// SPDX-License-Identifier: MIT
/* `ksym data`: converts a recording to perf's JSON, or to CTF. */
#include "cli/ctf_directory.h"
#include "cli/export_args.h"
#include "cli/output_file.h"
#include "output/export/export.h"

struct convert_args {
	struct session session;
	struct output_file output;
	struct ksym_export job;
	const char *ctf_path;
	struct ksym_ctf_opts ctf;
};

#define ARGS struct convert_args

static const struct option_spec convert_options[] = {
	OPT_STRING(0, "to-json", ARGS, output.path, "FILE",
		   "the file to write; - is standard output; with -f, it may exist"),
	OPT_STRING(0, "to-ctf", ARGS, ctf_path, "DIR",
		   "the directory of the trace to write; with -f, it may hold an earlier one"),
	OPT_FLAG(0, "all", ARGS, ctf.all, "in CTF, add the records of tasks and maps"),
	OPT_FLAG(0, "tod", ARGS, ctf.time_of_day,
		 "in CTF, give the time of day; needs 'record -k'"),
	OPT_FILTER(ARGS, job.filter.filter),
	OPT_SESSION(ARGS, session),
	OPT_END,
};

static const struct command convert_command = {
	.name = "data convert",
	.summary = "write a recording as JSON or CTF, in perf's schema",
	.usage = "--to-json FILE [FLAGS]\n--to-ctf DIR [FLAGS]",
	.description =
		"Writes the recording's header and samples as one JSON document, for programs that\n"
		"read the output of perf data convert. 'ksym export --format json' says more of each\n"
		"sample, and can be read line by line.\n"
		"\n"
		"--to-ctf writes the Common Trace Format, which babeltrace2 and Trace Compass read.\n"
		"\n"
		"    ksym data convert --to-json perf.json\n"
		"    ksym data convert --to-ctf trace --all",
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

static struct ksym_error *convert_to_ctf(struct convert_args *args)
{
	struct session *session = &args->session;

	session->shows_no_names = session->symbols.offline = true;
	KSYM_TRY(session_open(session));
	if (args->ctf.time_of_day && !ksym_perf_has_feature(ksym_replay_header(session->replay),
							    KSYM_PERF_FEATURE_CLOCK_DATA))
		return ksym_error_new("%s does not tell the time of day; record with -k monotonic",
				      session->input);
	args->ctf.filter = args->job.filter.filter;
	args->ctf.progress = progress_show;
	return ctf_directory_write(args->ctf_path, session->symbols.symbol_opts.force,
				   session->replay, &args->ctf);
}

static struct ksym_error *check_flags(const struct convert_args *args)
{
	if (!args->output.path == !args->ctf_path)
		return ksym_error_new("give either --to-json or --to-ctf");
	if (!args->ctf_path && (args->ctf.all || args->ctf.time_of_day))
		return ksym_error_new("--all and --tod need --to-ctf");
	return ksym_filter_check(&args->job.filter.filter);
}

static int run_convert(struct words *words)
{
	struct convert_args args = { .job.filter = SELECTION_INIT };
	struct ksym_error *err;

	command_parse_flags(&convert_command, &args, words);
	err = check_flags(&args);
	if (err)
		exit(fail_usage(&convert_command, err));
	if (args.ctf_path)
		return session_finish(&args.session, convert_to_ctf(&args));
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
	.usage = "convert {--to-json FILE | --to-ctf DIR} [FLAGS]",
	.description =
		"Converts a recording to perf's JSON or to CTF. 'ksym export' writes other formats.",
	.options = (const struct option_spec[]){ OPT_END },
	.stop_at_operand = true,
	.subcommands = (const struct command *const[]){ &convert_command, NULL },
	.run = run,
};
