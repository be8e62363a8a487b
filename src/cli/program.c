// SPDX-License-Identifier: MIT
#include "cli/program.h"

#include "cli/features.h"
#include "cli/terminal.h"
#include "find/debuginfod.h"

/* The release of perf whose flags and output scripts may expect. */
#define PERF_VERSION "6.1"

struct program_args {
	unsigned int version;
	bool no_pager;
	const char *buildid_dir;
};

#define ARGS struct program_args

static const struct option_spec program_options[] = {
	OPT_COUNT('v', "version", ARGS, version, "print the version and the features built in"),
	OPT_FLAG(0, "no-pager", ARGS, no_pager, "never start a pager"),
	OPT_STRING(0, "buildid-dir", ARGS, buildid_dir, "DIR",
		   "the build-id cache (default: ~/.debug)"),
	OPT_REFUSED('p', "paginate", "a pager starts by itself on a terminal"),
	OPT_REFUSED(0, "debug", "give -v to the command"),
	OPT_REFUSED(0, "debugfs-dir", NULL),
	OPT_REFUSED(0, "exec-path", NULL),
	OPT_REFUSED(0, "html-path", NULL),
	OPT_END,
};

const struct command whole_program = {
	.name = "",
	.summary = "a profiler that gives every kernel address its right name",
	.usage = "[FLAGS] COMMAND [ARGS]",
	.description =
		"A profiler that gives every kernel address its right name, or the reason why there\n"
		"is none. It reads and writes perf.data, and takes perf's flags. Called through a link\n"
		"named perf, it serves scripts that expect perf.\n"
		"\n"
		"    ksym record -a -g -- sleep 10\n"
		"    ksym report\n"
		"    ksym help report",
	.options = program_options,
	.subcommands = all_commands,
};

/* Scripts take the third word of the first line for perf's version. */
static void print_version(const char *called_as)
{
	if (ksym_streq(ksym_basename(called_as), "perf"))
		puts("perf version " PERF_VERSION " (ksym " KSYM_VERSION ")");
	else
		puts("ksym version " KSYM_VERSION);

	printf("features: dwarf demangle gzip xz zstd tracepoints tui debuginfod%s\n",
	       ksym_debuginfod_is_installed() ? "" : " (libdebuginfod is not installed)");
}

static int run_version(const char *called_as, const struct words *words)
{
	bool lists_options = words->count == 2 && ksym_streq(words->at[1], "--build-options");

	if (words->count > 1 && !lists_options) {
		say("version: the only flag is --build-options");
		return STATUS_USAGE;
	}
	print_version(called_as);
	if (lists_options)
		features_print_all();
	return STATUS_OK;
}

static bool is_perf_command(const char *name)
{
	static const char *const names[] = { "bench",  "config", "daemon",   "ftrace",
					     "iostat", "test",	 "timechart" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (ksym_streq(names[i], name))
			return true;
	}
	return false;
}

static int refuse_command(const char *name)
{
	if (is_perf_command(name))
		say("ksym does not support perf's '%s' command; use perf itself for that", name);
	else
		say("'%s' is not a ksym command; see 'ksym --help'", name);
	return STATUS_OUTPUT;
}

/* `words` name a command, and perhaps a subcommand. */
static int print_help(const struct words *words)
{
	const struct command *command = &whole_program, *sub;

	for (int i = 0;
	     i < words->count && (sub = command_find(command->subcommands, words->at[i])); i++)
		command = sub;
	if (words->count && command == &whole_program)
		return refuse_command(words->at[0]);

	command_print_help(command, stdout);
	return STATUS_OK;
}

static void print_long_name(void *unused KSYM_UNUSED, const struct option_spec *spec)
{
	if (spec->name)
		printf("--%s ", spec->name);
}

/* perf's shell completion asks for `[COMMAND...] --list-cmds` and `[COMMAND...] --list-opts`. */
static bool list_for_completion(const struct words *words)
{
	const struct command *command = &whole_program;
	int last = words->count - 1;

	for (int i = 0; command && i < last; i++)
		command = command_find(command->subcommands, words->at[i]);
	if (!command || last < 0)
		return false;
	if (ksym_streq(words->at[last], "--list-opts")) {
		if (command->options)
			options_each_shown(command->options, print_long_name, NULL);
	} else if (ksym_streq(words->at[last], "--list-cmds")) {
		for (const struct command *const *sub = command->subcommands; sub && *sub; sub++)
			printf("%s ", command_last_word(*sub));
	} else {
		return false;
	}
	putchar('\n');
	return true;
}

int program_run(const char *called_as, struct words *words)
{
	static const struct parse_rules rules = { program_options, .stop_at_operand = true };
	struct program_args args = { 0 };
	const struct command *command;
	struct words rest;
	bool help;

	if (list_for_completion(words))
		return STATUS_OK;
	if (fail(options_parse(&rules, &args, words, &help)))
		return STATUS_USAGE;
	if (words->count && ksym_streq(words->at[0], "version"))
		return run_version(called_as, words);
	if (args.version) {
		print_version(called_as);
		return STATUS_OK;
	}
	if (help)
		return print_help(words);
	if (!words->count) {
		command_print_help(&whole_program, stderr);
		return STATUS_OUTPUT;
	}

	rest = (struct words){ words->at + 1, words->count - 1 };
	if (ksym_streq(words->at[0], "help"))
		return print_help(&rest);
	command = command_find(whole_program.subcommands, words->at[0]);
	if (!command)
		return refuse_command(words->at[0]);

	if (args.no_pager)
		pager_disable();
	if (args.buildid_dir)
		setenv("PERF_BUILDID_DIR", args.buildid_dir, 1);
	return command->run(&rest);
}
