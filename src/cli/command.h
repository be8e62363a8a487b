/* SPDX-License-Identifier: MIT */
/* What every command shares: its description, its exit status and its messages. */
#ifndef KSYM_CLI_COMMAND_H
#define KSYM_CLI_COMMAND_H

#include "cli/options.h"

/* As perf has them. */
enum exit_status {
	STATUS_OK = 0,
	STATUS_OUTPUT = 1,   /* the output could not be written; also an unknown command */
	STATUS_USAGE = 129,  /* a bad flag, field, key or event */
	STATUS_FAILED = 255, /* bad input, or no usable result */
};

/* Each file cli/cmd_NAME.c defines `const struct command cmd_NAME`; the build lists them. */
struct command {
	const char *name;
	const char *summary; /* one line, in lower case */
	const char *usage;   /* what follows "ksym NAME"; several forms on several lines */
	/* Paragraphs for --help and the manual; indented lines are examples. */
	const char *description;
	const struct option_spec *options;
	bool stop_at_operand;
	/* Ends with NULL. Their names are like "kvm top". */
	const struct command *const *subcommands;
	/* `words` are those after the command's name. Returns the exit status. */
	int (*run)(struct words *words);
};

/* All commands in the order of their names, and a NULL. */
extern const struct command *const all_commands[];

/* "top" for "kvm top". */
static inline const char *command_last_word(const struct command *command)
{
	const char *blank = strrchr(command->name, ' ');

	return blank ? blank + 1 : command->name;
}

/* Finds a command by its last word, or gives NULL. `commands` is NULL or ends with NULL. */
const struct command *command_find(const struct command *const *commands, const char *word);

/* Parses the flags into `args`. Exits after --help, and after a usage error. */
void command_parse(const struct command *command, void *args, struct words *words);
/* The same, for a command that takes no operands. */
void command_parse_flags(const struct command *command, void *args, struct words *words);
void command_print_help(const struct command *command, FILE *out);

/* Prints "ksym: " and a line on standard error, with control characters escaped. */
void say(const char *format, ...) KSYM_PRINTF(1, 2);

/* Each reports and frees the error, and returns the exit status; for NULL, that is STATUS_OK. */
int fail(struct ksym_error *err);
int fail_usage(const struct command *command, struct ksym_error *err);

#endif
