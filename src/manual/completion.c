// SPDX-License-Identifier: MIT
/*
 * Writes the completion scripts for bash and zsh.
 *
 * Both scripts walk the words so far, to learn which command is being completed. A table for each
 * command gives its subcommands, its flags, and which of those take a value.
 */
#include "manual/manual.h"

enum value_kind {
	NO_VALUE, /* or an optional one */
	FILE_VALUE,
	DIR_VALUE,
	OTHER_VALUE,
};

static enum value_kind value_kind(const struct option_spec *spec)
{
	if (!spec->value_name || option_value_is_optional(spec))
		return NO_VALUE;
	if (strstr(spec->value_name, "FILE") || strstr(spec->value_name, "PATH"))
		return FILE_VALUE;
	return ksym_streq(spec->value_name, "DIR") ? DIR_VALUE : OTHER_VALUE;
}

struct flag_list {
	struct ksym_buf *out;
	enum value_kind kind;
};

static void put_flag_words(void *context, const struct option_spec *spec)
{
	const struct flag_list *list = context;

	if (spec->kind == OPTION_GROUP || value_kind(spec) != list->kind)
		return;
	if (spec->letter)
		ksym_buf_printf(list->out, " -%c", spec->letter);
	if (spec->name)
		ksym_buf_printf(list->out, " --%s", spec->name);
}

/* One "WORD:TEXT" for zsh's _describe, in single quotes. */
static void put_described(struct ksym_buf *out, const char *dashes, const char *word,
			  const char *text)
{
	ksym_buf_printf(out, "\t\t\t'%s%s:", dashes, word);
	for (; *text; text++) {
		if (*text == '\'')
			ksym_buf_puts(out, "'\\''");
		else
			ksym_buf_putc(out, *text);
	}
	ksym_buf_puts(out, "'\n");
}

static void put_described_flag(void *context, const struct option_spec *spec)
{
	if (spec->letter)
		put_described(context, "-", (char[]){ spec->letter, '\0' }, spec->help);
	if (spec->name)
		put_described(context, "--", spec->name, spec->help);
}

static void put_descriptions(struct ksym_buf *out, const struct command *command)
{
	ksym_buf_puts(out, "\t\tdescribed_flags=(\n");
	options_each_shown(command->options, put_described_flag, out);
	put_described(out, "--", "help", "show the help");

	ksym_buf_puts(out, "\t\t)\n\t\tdescribed_commands=(\n");
	for (const struct command *const *sub = command->subcommands; sub && *sub; sub++)
		put_described(out, "", command_last_word(*sub), (*sub)->summary);
	ksym_buf_puts(out, "\t\t)\n");
}

static void put_cases(struct ksym_buf *out, const struct command *command, bool described)
{
	static const char *const variables[] = {
		[NO_VALUE] = "switches",
		[FILE_VALUE] = "file_flags",
		[DIR_VALUE] = "directory_flags",
		[OTHER_VALUE] = "value_flags",
	};
	const struct command *const *sub;

	ksym_buf_puts(out, "\t'");
	put_full_name(out, command, ' ');
	ksym_buf_puts(out, "')\n\t\tsubcommands='");
	for (sub = command->subcommands; sub && *sub; sub++)
		ksym_buf_printf(out, " %s", command_last_word(*sub));
	ksym_buf_puts(out, " '\n");

	for (enum value_kind kind = NO_VALUE; kind <= OTHER_VALUE; kind++) {
		ksym_buf_printf(out, "\t\t%s='", variables[kind]);
		options_each_shown(command->options, put_flag_words,
				   &(struct flag_list){ out, kind });
		ksym_buf_puts(out, " '\n");
	}
	if (described)
		put_descriptions(out, command);
	ksym_buf_puts(out, "\t\t;;\n");

	for (sub = command->subcommands; sub && *sub; sub++)
		put_cases(out, *sub, described);
}

/* _ksym_walk takes the words before the cursor. It sets `pending` if a flag awaits its value. */
static void put_shared_functions(struct ksym_buf *out, bool described)
{
	ksym_buf_puts(out, "_ksym_table() {\n\tcase $1 in\n");
	put_cases(out, &whole_program, described);
	ksym_buf_puts(
		out,
		"\tesac\n"
		"}\n\n"
		"_ksym_walk() {\n"
		"\tlocal name=ksym word\n"
		"\t_ksym_table \"$name\"\n"
		"\tfor word; do\n"
		"\t\tif [[ -n $pending ]]; then\n"
		"\t\t\t[[ $word == '=' ]] || pending=\n"
		"\t\telif [[ $file_flags$directory_flags$value_flags == *\" $word \"* ]]; then\n"
		"\t\t\tpending=$word\n"
		"\t\telif [[ $word == -- ]]; then\n"
		"\t\t\tworkload=yes\n"
		"\t\t\treturn\n"
		"\t\telif [[ $subcommands == *\" $word \"* ]]; then\n"
		"\t\t\tname+=\" $word\"\n"
		"\t\t\t_ksym_table \"$name\"\n"
		"\t\tfi\n"
		"\tdone\n"
		"}\n\n");
}

#define LOCALS \
	"\tlocal subcommands switches file_flags directory_flags value_flags pending='' workload=''\n"

void put_bash_completion(struct ksym_buf *out)
{
	ksym_buf_puts(out, "# bash completion for ksym, generated from its tables of flags.\n\n");
	put_shared_functions(out, false);
	ksym_buf_puts(
		out,
		"_ksym() {\n" LOCALS "\tlocal current=${COMP_WORDS[COMP_CWORD]#=} choices=(-f)\n"
		"\t_ksym_walk \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"\n"
		"\tif [[ -n $workload ]]; then\n"
		"\t\t[[ ${COMP_WORDS[COMP_CWORD-1]} != -- ]] || choices=(-c)\n"
		"\telif [[ -n $pending ]]; then\n"
		"\t\t[[ $directory_flags != *\" $pending \"* ]] || choices=(-d)\n"
		"\t\t[[ $value_flags != *\" $pending \"* ]] || choices=(-W '')\n"
		"\telif [[ $current == -* ]]; then\n"
		"\t\tchoices=(-W \"$switches$file_flags$directory_flags$value_flags--help\")\n"
		"\telif [[ $subcommands != ' ' ]]; then\n"
		"\t\tchoices=(-W \"$subcommands\")\n"
		"\tfi\n"
		"\t[[ ${choices[0]} == -W ]] || compopt -o filenames 2>/dev/null\n"
		"\tmapfile -t COMPREPLY < <(compgen \"${choices[@]}\" -- \"$current\")\n"
		"}\n\n"
		"complete -F _ksym ksym\n");
}

void put_zsh_completion(struct ksym_buf *out)
{
	ksym_buf_puts(out, "#compdef ksym\n"
			   "# zsh completion for ksym, generated from its tables of flags.\n\n");
	put_shared_functions(out, true);
	ksym_buf_puts(out,
		      "_ksym() {\n" LOCALS "\tlocal -a described_flags described_commands\n"
		      "\t_ksym_walk \"${(@)words[2,CURRENT-1]}\"\n"
		      "\tif [[ -z $workload && $PREFIX == --*=* ]]; then\n"
		      "\t\tpending=${PREFIX%%=*}\n"
		      "\t\tcompset -P 1 '*='\n"
		      "\tfi\n"
		      "\tif [[ -n $workload ]]; then\n"
		      "\t\tcompset -N --\n"
		      "\t\t_normal\n"
		      "\telif [[ -n $pending && $directory_flags == *\" $pending \"* ]]; then\n"
		      "\t\t_files -/\n"
		      "\telif [[ -n $pending && $file_flags != *\" $pending \"* ]]; then\n"
		      "\t\t_message \"a value for $pending\"\n"
		      "\telif [[ -z $pending && $PREFIX == -* ]]; then\n"
		      "\t\t_describe flag described_flags\n"
		      "\telif [[ -z $pending && $subcommands != ' ' ]]; then\n"
		      "\t\t_describe command described_commands\n"
		      "\telse\n"
		      "\t\t_files\n"
		      "\tfi\n"
		      "}\n\n"
		      "_ksym \"$@\"\n");
}
