// SPDX-License-Identifier: MIT
#include "cli/command.h"

#include <unistd.h>

#include "base/escape.h"
#include "cli/perf_flags.h"
#include "cli/terminal.h"

void say(const char *format, ...)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf shown = { 0 };
	char *rest, *line;
	va_list args;

	va_start(args, format);
	ksym_buf_vprintf(&text, format, args);
	va_end(args);

	/* Later lines are indented, so a name with a line break cannot pose as a message. */
	ksym_buf_string(&text);
	rest = text.failed ? NULL : text.data;
	while ((line = strsep(&rest, "\n"))) {
		ksym_buf_puts(&shown, line == text.data ? "ksym: " : "  ");
		ksym_buf_put_printable(&shown, line);
		ksym_buf_putc(&shown, '\n');
	}
	progress_clear();
	fputs(text.failed || shown.failed ? "ksym: out of memory\n" : ksym_buf_string(&shown),
	      stderr);
}

int fail(struct ksym_error *err)
{
	if (!err)
		return STATUS_OK;
	pager_stop();
	say("%s", ksym_error_message(err));
	ksym_error_free(err);
	return stdout_failed() ? STATUS_OUTPUT : STATUS_FAILED;
}

int fail_usage(const struct command *command, struct ksym_error *err)
{
	if (!err)
		return STATUS_OK;
	say("%s\nsee 'ksym %s --help'", ksym_error_message(err), command->name);
	ksym_error_free(err);
	return STATUS_USAGE;
}

void command_print_help(const struct command *command, FILE *out)
{
	const char *form = command->usage;

	for (const char *lead = "usage:"; form; lead = "      ") {
		int len = (int)strcspn(form, "\n");

		fprintf(out, "%s ksym %s%s%.*s\n", lead, command->name, *command->name ? " " : "",
			len, form);
		form = form[len] ? form + len + 1 : NULL;
	}
	fprintf(out, "\n%s\n", command->description);
	if (command->subcommands) {
		fputs("\nCommands:\n", out);
		for (const struct command *const *sub = command->subcommands; *sub; sub++)
			fprintf(out, "  %-20s %s\n", (*sub)->name, (*sub)->summary);
	}
	fputs("\nFlags:\n", out);
	options_print_help(command->options, out);
}

const struct command *command_find(const struct command *const *commands, const char *word)
{
	for (; commands && *commands; commands++) {
		if (ksym_streq(command_last_word(*commands), word))
			return *commands;
	}
	return NULL;
}

static void find_input_flag(void *found, const struct option_spec *spec)
{
	*(bool *)found |= spec->name && ksym_streq(spec->name, "input");
}

/* Catches a recording given without -i, which would be taken for a symbol's name. */
static bool is_stray_recording(const struct command *command, const char *word)
{
	bool has_input_flag = false;

	options_each_shown(command->options, find_input_flag, &has_input_flag);
	return has_input_flag && !command->stop_at_operand && strstr(word, ".data") &&
	       access(word, F_OK) == 0;
}

void command_parse(const struct command *command, void *args, struct words *words)
{
	struct parse_rules rules = { command->options, command->stop_at_operand,
				     .command = command->name };
	bool help;
	struct ksym_error *err = options_parse(&rules, args, words, &help);

	if (!err && !help && words->count && is_stray_recording(command, words->at[0]))
		err = ksym_error_new("to read the recording %s, put -i before it", words->at[0]);
	if (err)
		exit(fail_usage(command, err));
	if (help) {
		command_print_help(command, stdout);
		exit(fail(stdout_flush()));
	}
}

void command_parse_flags(const struct command *command, void *args, struct words *words)
{
	command_parse(command, args, words);
	if (words->count)
		exit(fail_usage(command, perf_refuse_subcommand(command->name, words->at[0])
						 ?: ksym_error_new("unexpected argument '%s'",
								   words->at[0])));
}
