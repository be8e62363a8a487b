// SPDX-License-Identifier: MIT
#include "cli/command.h"
#include "cli/terminal.h"

#define COMMAND(name) extern const struct command cmd_##name;
#include "commands.inc"
#undef COMMAND

const struct command *const all_commands[] = {
#define COMMAND(name) &cmd_##name,
#include "commands.inc"
#undef COMMAND
	NULL,
};

struct main_args {
	bool version, no_pager;
	const char *buildid_dir;
};

#define ARGS struct main_args

static const struct option_spec main_options[] = {
	OPT_FLAG('v', "version", ARGS, version, "print the version"),
	OPT_FLAG(0, "no-pager", ARGS, no_pager, "never start a pager"),
	OPT_STRING(0, "buildid-dir", ARGS, buildid_dir, "DIR",
		   "the build-id cache (default: ~/.debug)"),
	OPT_END,
};

static void print_overview(FILE *out)
{
	fputs("usage: ksym [FLAGS] COMMAND [ARGS]\n\n"
	      "A profiler that gives every kernel address its right name, or the reason why there\n"
	      "is none. It reads and writes perf.data, and takes perf's flags.\n\nCommands:\n",
	      out);
	for (const struct command *const *command = all_commands; *command; command++)
		fprintf(out, "  %-15s %s\n", (*command)->name, (*command)->summary);
	fputs("\nFlags:\n", out);
	options_print_help(main_options, out);
	fputs("\nSee 'ksym COMMAND --help' for each command.\n", out);
}

static const struct command *find_command(const char *name)
{
	for (const struct command *const *command = all_commands; *command; command++) {
		if (ksym_streq((*command)->name, name))
			return *command;
	}
	say("'%s' is not a ksym command; see 'ksym --help'", name);
	return NULL;
}

static int run(struct words *words)
{
	static const struct parse_rules rules = { main_options, .stop_at_operand = true };
	const struct command *command;
	struct main_args args = { 0 };
	bool help;

	if (fail(options_parse(&rules, &args, words, &help)))
		return STATUS_USAGE;
	if (args.version || (words->count && ksym_streq(words->at[0], "version"))) {
		puts("ksym version " KSYM_VERSION);
		return STATUS_OK;
	}
	if (words->count && ksym_streq(words->at[0], "help")) {
		*words = (struct words){ words->at + 1, words->count - 1 };
		help = true;
	}
	if (!words->count) {
		print_overview(help ? stdout : stderr);
		return help ? STATUS_OK : STATUS_OUTPUT;
	}
	command = find_command(words->at[0]);
	if (!command)
		return STATUS_OUTPUT;
	if (help) {
		command_print_help(command, stdout);
		return STATUS_OK;
	}
	if (args.no_pager)
		pager_disable();
	if (args.buildid_dir)
		setenv("PERF_BUILDID_DIR", args.buildid_dir, 1);
	return command->run(&(struct words){ words->at + 1, words->count - 1 });
}

int main(int argc, char **argv)
{
	int status = argc ? run(&(struct words){ argv + 1, argc - 1 }) : STATUS_USAGE;

	if (!stdout_failed() && fail(stdout_flush()))
		status = STATUS_OUTPUT;
	pager_stop();
	return status;
}
