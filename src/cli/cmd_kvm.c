// SPDX-License-Identifier: MIT
/* `ksym kvm` only rewrites its arguments for another command, which handles guests itself. */
#include "base/arena.h"
#include "cli/analysis_command.h"
#include "cli/kvm_stat.h"
#include "cli/symbol_args.h"

struct kvm_args {
	bool host, guest;
	const char *file;
	struct symbol_args symbols; /* never set: these flags are passed on */

	KSYM_VEC(char *) passed;
	struct ksym_arena arena;
};

static const struct subcommand {
	const char *name;
	const char *file_flag; /* or NULL */
	bool picks_machines;   /* it takes --no-host and --no-guest */
} subcommands[] = {
	{ "record", "-o", true }, { "report", "-i", true }, { "buildid-list", "-i", false },
	{ "top", NULL, true },	  { "diff", NULL, true },
};

/* The samples of `stat` are the host's tracepoints, though they are about guests. */
static const struct subcommand stat_subcommands[] = { { "record", "-o" }, { "report", "-i" } };

#define ARGS struct kvm_args

static const struct option_spec machine_options[] = {
	OPT_FLAG(0, "host", ARGS, host, "include the host"),
	OPT_FLAG(0, "guest", ARGS, guest, "include the guests (default); or --no-guest"),
	OPT_END,
};

static const struct option_spec options[] = {
	OPT_ANY(OPTION_GROUP, 0, NULL, 0, NULL, NULL, .group = machine_options),
	OPT_STRING('i', "input", ARGS, file, "FILE",
		   "the recording (default: perf.data.guest; with --host, perf.data.kvm; with "
		   "--host --no-guest, perf.data.host)"),
	OPT_STRING('o', "output", ARGS, file, "FILE", "the same, for record"),
	OPT_COUNT('v', "verbose", ARGS, symbols.verbose, "say which symbol files are used"),
	OPT_SYMBOLS(ARGS, symbols),
	OPT_REFUSED(0, "guest-code", NULL),
	OPT_END,
};

extern const struct command cmd_kvm;

static struct ksym_error *pass(struct kvm_args *args, const char *word)
{
	KSYM_TRY_ALLOC(word && ksym_vec_push(&args->passed, (char *)word));
	return NULL;
}

static const char *spell(struct ksym_arena *arena, const struct option_spec *spec,
			 const char *value, bool negated)
{
	if (!spec->name)
		return ksym_arena_printf(arena, "-%c%s%s", spec->letter, value ? "=" : "",
					 value ? value : "");
	if (negated && ksym_starts_with(spec->name, "no-"))
		return ksym_arena_printf(arena, "--%s", spec->name + strlen("no-"));
	return ksym_arena_printf(arena, "--%s%s%s%s", negated ? "no-" : "", spec->name,
				 value ? "=" : "", value ? value : "");
}

static struct ksym_error *take_or_pass(void *context, const struct option_spec *spec,
				       const char *value, bool negated)
{
	struct kvm_args *args = context;

	if (spec == &machine_options[0])
		args->host = !negated;
	else if (spec == &machine_options[1])
		args->guest = !negated;
	else if (spec == &options[1] || spec == &options[2])
		args->file = value;
	else
		return pass(args, spell(&args->arena, spec, value, negated));
	return NULL;
}

/* Takes "stat" off the words. */
static struct ksym_error *find_stat_subcommand(struct words *words, const struct subcommand **sub,
					       const struct command **command)
{
	*words = (struct words){ words->at + 1, words->count - 1 };
	for (size_t i = 0; words->count && i < ARRAY_SIZE(stat_subcommands); i++) {
		*sub = &stat_subcommands[i];
		*command = command_find(kvm_stat_command.subcommands, (*sub)->name);
		if (is_subcommand(words->at[0], (*sub)->name))
			return NULL;
	}
	return ksym_error_new("'stat' takes 'record' or 'report'%s",
			      words->count && ksym_streq(words->at[0], "live")
				      ? "; ksym does not support perf's 'kvm stat live'"
				      : "");
}

static struct ksym_error *find_subcommand(struct words *words, const struct subcommand **sub,
					  const struct command **command)
{
	if (!words->count)
		return ksym_error_new("a subcommand is missing");
	if (is_subcommand(words->at[0], "stat"))
		return find_stat_subcommand(words, sub, command);
	for (*sub = subcommands; *sub < subcommands + ARRAY_SIZE(subcommands); ++*sub) {
		*command = command_find(all_commands, (*sub)->name);
		if (*command && is_subcommand(words->at[0], (*sub)->name))
			return NULL;
	}
	return ksym_error_new("'%s' is not a subcommand of kvm", words->at[0]);
}

/* Leaves the subcommand's operands in `words`. */
static struct ksym_error *parse_after(struct kvm_args *args, const struct command *command,
				      struct words *words, bool *help)
{
	const struct option_spec both[] = {
		OPT_ANY(OPTION_GROUP, 0, NULL, 0, NULL, NULL, .group = machine_options),
		OPT_ANY(OPTION_GROUP, 0, NULL, 0, NULL, NULL, .group = command->options),
		OPT_END,
	};
	const struct parse_rules rules = { both, command->stop_at_operand, take_or_pass,
					   command->name };

	*words = (struct words){ words->at + 1, words->count - 1 };
	return options_parse(&rules, args, words, help);
}

static struct ksym_error *pass_defaults(struct kvm_args *args, const struct subcommand *sub,
					const char *file)
{
	if (!args->host && !args->guest)
		return ksym_error_new("--no-guest leaves nothing without --host");
	if (sub->picks_machines)
		KSYM_TRY(pass(args, !args->host	  ? "--no-host"
				    : args->guest ? "--guest"
						  : "--no-guest"));
	if (sub == &stat_subcommands[0])
		KSYM_TRY(pass(args, "--guest"));
	if (!sub->file_flag)
		return NULL;
	KSYM_TRY(pass(args, sub->file_flag));
	return pass(args, file);
}

/* Turns the flags in `args->passed` into the subcommand's whole line. */
static struct ksym_error *compose(struct kvm_args *args, const struct subcommand *sub,
				  const struct words *operands)
{
	const char *usual = !args->host	  ? "perf.data.guest"
			    : args->guest ? "perf.data.kvm"
					  : "perf.data.host";
	const char *file = args->file ? args->file : usual;
	bool compares_old = ksym_streq(sub->name, "diff") && !operands->count;
	KSYM_AUTO(ksym_vec_free) __typeof__(args->passed) flags = args->passed;

	if (args->file && !sub->file_flag && !compares_old)
		return ksym_error_new("-i and -o have no meaning here");
	memset(&args->passed, 0, sizeof(args->passed));
	KSYM_TRY(pass_defaults(args, sub, file));
	ksym_vec_for_each(flag, &flags)
		KSYM_TRY(pass(args, *flag));

	KSYM_TRY(pass(args, "--"));
	if (compares_old) {
		KSYM_TRY(pass(args, ksym_arena_printf(&args->arena, "%s.old", file)));
		KSYM_TRY(pass(args, file));
	}
	for (int i = 0; i < operands->count; i++)
		KSYM_TRY(pass(args, operands->at[i]));
	KSYM_TRY_ALLOC(ksym_vec_push(&args->passed, NULL));
	return NULL;
}

/* Sets `*command` to the one to run, or with `*help`, to the one to describe. */
static struct ksym_error *parse(struct kvm_args *args, struct words *words,
				const struct command **command, bool *help)
{
	static const struct parse_rules rules = { options, true, take_or_pass, "kvm" };
	const struct subcommand *sub;

	KSYM_TRY(options_parse(&rules, args, words, help));
	if (*help)
		return NULL;
	if (words->count == 2 && ksym_streq(words->at[0], "stat") &&
	    (ksym_streq(words->at[1], "--help") || ksym_streq(words->at[1], "-h"))) {
		*command = &kvm_stat_command;
		*help = true;
		return NULL;
	}
	KSYM_TRY(find_subcommand(words, &sub, command));
	KSYM_TRY(parse_after(args, *command, words, help));
	return *help ? NULL : compose(args, sub, words);
}

static int run(struct words *words)
{
	const struct command *command = &cmd_kvm;
	struct kvm_args args = { .guest = true };
	bool help = false;
	int status = fail_usage(&cmd_kvm, parse(&args, words, &command, &help));

	if (status == STATUS_OK && help)
		command_print_help(command, stdout);
	else if (status == STATUS_OK)
		status = command->run(&(struct words){ args.passed.at, (int)args.passed.len - 1 });

	ksym_vec_free(&args.passed);
	ksym_arena_free(&args.arena);
	return status;
}

const struct command cmd_kvm = {
	.name = "kvm",
	.summary = "profile KVM guests from their host",
	.usage = "[FLAGS] record|report|top|diff|buildid-list [ARGS]\n"
		 "[FLAGS] stat record|report [ARGS]",
	.description =
		"Runs the command of that name on guests' samples, or with --host on the host's too.\n"
		"The flags below may come before or after it, and its own flags after it.\n"
		"\n"
		"Each guest is named from its own kernel, never from the host's or another guest's.\n"
		"Its files may be given when recording, which puts its symbols into the recording, or\n"
		"only when reporting. Without files, diff compares the recording with its .old copy.\n"
		"\n"
		"    ksym kvm --guestmount /mnt/guests record -a sleep 10\n"
		"    ksym kvm report --stdio\n"
		"    ksym kvm --host --guestkallsyms kallsyms.txt report -i perf.data",
	.options = options,
	.stop_at_operand = true,
	.subcommands = (const struct command *const[]){ &kvm_stat_command, NULL },
	.run = run,
};
