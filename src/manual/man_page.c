// SPDX-License-Identifier: MIT
/* Writes a command's manual page in roff. */
#include "manual/manual.h"

#define EXAMPLE_INDENT "    "

static const char program_sections[] =
	".SH ENVIRONMENT\n"
	".TP\n.B DEBUGINFOD_URLS\nSymbol servers to ask. Without it, ksym touches no network.\n"
	".TP\n.B PERF_BUILDID_DIR\nThe build\\-id cache, by default ~/.debug.\n"
	".TP\n.BR PERF_PAGER \", \" PAGER\nThe pager for a terminal.\n"
	".TP\n.B NO_COLOR\nTurns colour off.\n"
	".SH EXIT STATUS\n"
	".TP\n.B 0\nThere is a usable result, perhaps with warnings.\n"
	".TP\n.B 1\nThe command is unknown, or the output could not be written.\n"
	".TP\n.B 129\nA flag, field, key or event is wrong.\n"
	".TP\n.B 255\nThe input is bad, or there is no usable result.\n"
	".PP\nA command that runs a workload exits with the workload's status.\n";

/* Escapes what roff would interpret, or turn into characters that a shell does not take. */
static void put_roff_span(struct ksym_buf *out, const char *text, size_t len)
{
	static const char *const escapes[] = {
		['\\'] = "\\e",	 ['-'] = "\\-",	  ['\''] = "\\(aq", ['`'] = "\\(ga",
		['"'] = "\\(dq", ['^'] = "\\(ha", ['~'] = "\\(ti",
	};

	if (len && *text == '.')
		ksym_buf_puts(out, "\\&");
	for (size_t i = 0; i < len; i++) {
		unsigned char c = (unsigned char)text[i];

		if (c < ARRAY_SIZE(escapes) && escapes[c])
			ksym_buf_puts(out, escapes[c]);
		else
			ksym_buf_putc(out, text[i]);
	}
}

static void put_roff(struct ksym_buf *out, const char *text)
{
	put_roff_span(out, text, strlen(text));
}

static void put_name(struct ksym_buf *out, const struct command *command, char joint)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf name = { 0 };

	put_full_name(&name, command, joint);
	put_roff(out, ksym_buf_string(&name));
}

/* Returns the line's length, and moves `text` to the next line or to NULL. */
static size_t take_line(const char **text)
{
	size_t len = strcspn(*text, "\n");

	*text = (*text)[len] ? *text + len + 1 : NULL;
	return len;
}

static void put_synopsis(struct ksym_buf *out, const struct command *command)
{
	ksym_buf_puts(out, ".SH SYNOPSIS\n");
	for (const char *rest = command->usage, *form; (form = rest);) {
		ksym_buf_puts(out, "\\fB");
		put_name(out, command, ' ');
		ksym_buf_puts(out, "\\fR ");
		put_roff_span(out, form, take_line(&rest));
		ksym_buf_puts(out, rest ? "\n.br\n" : "\n");
	}
}

static void put_description(struct ksym_buf *out, const char *text)
{
	bool in_example = false;

	ksym_buf_puts(out, ".SH DESCRIPTION\n");
	for (const char *line; (line = text);) {
		size_t len = take_line(&text),
		       indent = KSYM_MIN(strspn(line, " "), strlen(EXAMPLE_INDENT));

		if ((indent > 0) != in_example)
			ksym_buf_puts(out, indent ? ".RS 4\n.EX\n" : ".EE\n.RE\n");
		in_example = indent;

		put_roff_span(out, line + indent, len - indent);
		ksym_buf_puts(out, len ? "\n" : ".PP\n");
	}
	if (in_example)
		ksym_buf_puts(out, ".EE\n.RE\n");
}

static void put_option(void *context, const struct option_spec *spec)
{
	struct ksym_buf *out = context;

	if (spec->kind == OPTION_GROUP) {
		ksym_buf_puts(out, ".SS ");
	} else {
		ksym_buf_puts(out, ".TP\n");
		if (spec->letter)
			ksym_buf_printf(out, "\\fB\\-%c\\fR%s", spec->letter,
					spec->name ? ", " : "");
		if (spec->name) {
			ksym_buf_puts(out, "\\fB\\-\\-");
			put_roff(out, spec->name);
			ksym_buf_puts(out, "\\fR");
		}
		if (spec->value_name) {
			ksym_buf_puts(out, option_value_is_optional(spec) ? "[=\\fI" : " \\fI");
			put_roff(out, spec->value_name);
			ksym_buf_puts(out, option_value_is_optional(spec) ? "\\fR]" : "\\fR");
		}
		ksym_buf_putc(out, '\n');
	}
	put_roff(out, spec->help);
	ksym_buf_putc(out, '\n');
}

static void put_subcommands(struct ksym_buf *out, const struct command *const *subcommands)
{
	ksym_buf_puts(out, ".SH COMMANDS\n");
	for (; *subcommands; subcommands++) {
		ksym_buf_puts(out, ".TP\n.BR ");
		put_name(out, *subcommands, '-');
		ksym_buf_puts(out, " (1)\n");
		put_roff(out, (*subcommands)->summary);
		ksym_buf_putc(out, '\n');
	}
}

void put_man_page(struct ksym_buf *out, const struct command *command)
{
	/* No date, so that builds are reproducible. */
	ksym_buf_puts(out, ".TH ");
	put_name(out, command, '-');
	ksym_buf_puts(out,
		      " 1 \"\" \"ksym " KSYM_VERSION "\" \"ksym manual\"\n.nh\n.ad l\n.SH NAME\n");
	put_name(out, command, '-');
	ksym_buf_puts(out, " \\- ");
	put_roff(out, command->summary);
	ksym_buf_putc(out, '\n');

	put_synopsis(out, command);
	put_description(out, command->description);
	if (command->subcommands)
		put_subcommands(out, command->subcommands);
	ksym_buf_puts(out, ".SH OPTIONS\n");
	options_each_shown(command->options, put_option, out);

	if (command == &whole_program)
		ksym_buf_puts(out, program_sections);
	else
		ksym_buf_puts(out, ".SH SEE ALSO\n.BR ksym (1)\n");
}
