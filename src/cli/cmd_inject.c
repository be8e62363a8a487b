// SPDX-License-Identifier: MIT
/* `ksym inject`: copies a recording, and adds build ids, symbols or JIT code. */
#include "cli/output_file.h"
#include "cli/terminal.h"
#include "inject/inject.h"

struct inject_args {
	struct session session;
	struct output_file output;
	struct ksym_inject_options inject;
};

static struct ksym_error *set_map_ids(void *target, const char *value KSYM_UNUSED, bool negated)
{
	struct ksym_inject_options *inject = target;

	inject->map_build_ids = inject->build_ids = !negated;
	return NULL;
}

static struct ksym_error *set_all_map_ids(void *target, const char *value, bool negated)
{
	((struct ksym_inject_options *)target)->all_build_ids = !negated;
	return set_map_ids(target, value, negated);
}

#define ARGS struct inject_args

static const struct option_spec options[] = {
	OPT_STRING('o', "output", ARGS, output.path, "FILE",
		   "the copy; - is standard output, in the pipe format (default: -)"),
	OPT_FLAG('b', "build-ids", ARGS, inject.build_ids,
		 "add the build ids of the code that has samples"),
	OPT_FLAG(0, "buildid-all", ARGS, inject.all_build_ids,
		 "add the build ids of all code that was mapped"),
	OPT_CALL('B', "mmap2-buildids", ARGS, inject, NULL, set_map_ids,
		 "as -b, and put the ids of programs into the records of their maps"),
	OPT_CALL(0, "mmap2-buildid-all", ARGS, inject, NULL, set_all_map_ids,
		 "the same for all programs that were mapped"),
	OPT_FLAG(0, "convert-callchain", ARGS, inject.convert_callchains,
		 "replace the stack copies of '--call-graph dwarf' by their call chains"),
	OPT_FLAG(0, "aslr", ARGS, inject.aslr,
		 "move all code and data to made-up addresses, and leave out registers"),
	OPT_UNWIND_STYLE(ARGS, session),
	OPT_FLAG(0, "snapshot", ARGS, inject.snapshot,
		 "add the symbols of the kernel, of guests and of the sampled programs"),
	OPT_FLAG('j', "jit", ARGS, inject.jit, "merge the jitdump files that the processes wrote"),
	OPT_FLAG('s', "sched-stat", ARGS, inject.sched_stat,
		 "weigh each sched_switch by the delay in the sched_stat events after it"),
	OPT_STRING('k', NULL, ARGS, session.symbols.symbol_opts.vmlinux, "FILE",
		   "the same as --vmlinux"),
	OPT_SESSION(ARGS, session),
	OPT_REFUSED(0, "itrace", NULL),
	OPT_REFUSED(0, "strip", NULL),
	OPT_REFUSED(0, "known-build-ids", NULL),
	OPT_REFUSED(0, "guest-data", NULL),
	OPT_REFUSED(0, "ignore-vmlinux", NULL),
	OPT_REFUSED(0, "vm-time-correlation", NULL),
	OPT_END,
};

extern const struct command cmd_inject;

/* As with perf, "inject <FILE" reads that file. */
static bool stdin_is_file(void)
{
	struct stat info;

	return fstat(STDIN_FILENO, &info) == 0 && S_ISREG(info.st_mode) && info.st_size;
}

static bool is_out_of_space(const struct ksym_outfile *file, const struct ksym_error *err)
{
	int code = ksym_error_code(err);

	return (code == ENOSPC || code == EDQUOT || code == EFBIG) &&
	       strstr(ksym_error_message(err), file->path);
}

static struct ksym_error *inject(struct inject_args *args)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;
	struct ksym_error *err;

	KSYM_TRY(session_open_reader(&args->session, &reader));
	KSYM_TRY(output_check_distinct(&args->output, &args->session));
	KSYM_TRY(output_open(&args->output, OUTPUT_WITH_ADDRESSES));
	ksym_restrict_mode(args->output.file.fd, OUTPUT_WITH_ADDRESSES);

	args->inject.symbol_opts = &args->session.symbols.symbol_opts;
	args->inject.jobs = args->session.symbols.jobs;
	args->inject.progress = progress_show;
	err = ksym_inject(KSYM_TAKE(reader), &args->inject, &args->output.file);
	args->output.failed = err && is_out_of_space(&args->output.file, err);
	return err;
}

static int run(struct words *words)
{
	struct inject_args args = { .session.rereads = true, .output.path = "-" };

	command_parse_flags(&cmd_inject, &args, words);
	if (args.inject.aslr && (args.inject.snapshot || args.inject.jit))
		return fail_usage(&cmd_inject,
				  ksym_error_new("--aslr cannot go with --snapshot or --jit"));
	if (args.inject.sched_stat && (args.inject.aslr || args.inject.convert_callchains))
		return fail_usage(
			&cmd_inject,
			ksym_error_new("-s cannot go with --aslr or --convert-callchain"));
	if (args.inject.jit && args.inject.convert_callchains)
		return fail_usage(&cmd_inject,
				  ksym_error_new("run --jit first, and then --convert-callchain"));
	if (!args.session.input && stdin_is_file())
		args.session.input = "-";
	if (ksym_path_descriptor(args.output.path) == STDOUT_FILENO && isatty(STDOUT_FILENO))
		return fail_usage(
			&cmd_inject,
			ksym_error_new("standard output is a terminal; name a file with -o"));
	return output_finish(&args.output, &args.session, inject(&args));
}

const struct command cmd_inject = {
	.name = "inject",
	.summary = "copy a recording, adding build ids, symbols or JIT code",
	.usage = "[FLAGS]",
	.description =
		"Copies a recording, from and to a file or a pipe, with every record and header\n"
		"section, known or not. The copy appears whole or not at all, and never replaces\n"
		"its input.\n"
		"\n"
		"--snapshot lets a recording of perf's be read anywhere with no flags. Its symbols\n"
		"come from the running kernel or from the given files, once they pass the identity\n"
		"checks; symbols that could not be verified stay marked as such.\n"
		"\n"
		"--jit names generated code, in ksym and in perf. Record with -k mono for it.\n"
		"\n"
		"    ksym inject --snapshot -i perf.data -o shared.data\n"
		"    perf record -o - make | ksym inject -b -o perf.data\n"
		"    ksym record -k mono node --perf-prof app.js; ksym inject --jit -o jit.data",
	.options = options,
	.run = run,
};
