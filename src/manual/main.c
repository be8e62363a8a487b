// SPDX-License-Identifier: MIT
/* usage: ksym-manual DIRECTORY. It writes man1/ksym*.1, ksym.bash and _ksym there. */
#include "base/outfile.h"
#include "manual/manual.h"

void put_full_name(struct ksym_buf *out, const struct command *command, char joint)
{
	ksym_buf_puts(out, "ksym");
	if (*command->name)
		ksym_buf_putc(out, joint);
	for (const char *at = command->name; *at; at++)
		ksym_buf_putc(out, (char)(*at == ' ' ? joint : *at));
}

/* Empties `text`. */
static struct ksym_error *save(const char *path, struct ksym_buf *text)
{
	KSYM_AUTO(ksym_outfile_discard) struct ksym_outfile file = { 0 };

	KSYM_TRY(ksym_outfile_open(&file, path, 0644));
	KSYM_TRY(ksym_outfile_drain(&file, text));
	return ksym_outfile_commit(&file);
}

static struct ksym_error *save_pages(const struct command *command)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf path = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	ksym_buf_puts(&path, "man1/");
	put_full_name(&path, command, '-');
	ksym_buf_puts(&path, ".1");
	put_man_page(&text, command);
	KSYM_TRY(save(ksym_buf_string(&path), &text));

	for (const struct command *const *sub = command->subcommands; sub && *sub; sub++)
		KSYM_TRY(save_pages(*sub));
	return NULL;
}

static struct ksym_error *save_all(const char *directory)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	if (chdir(directory) || (mkdir("man1", 0755) && errno != EEXIST))
		return ksym_error_os(errno, "%s", directory);
	KSYM_TRY(save_pages(&whole_program));

	put_zsh_completion(&text);
	KSYM_TRY(save("_ksym", &text));
	put_bash_completion(&text);
	return save("ksym.bash", &text);
}

int main(int argc, char **argv)
{
	return fail(argc == 2 ? save_all(argv[1]) : ksym_error_new("usage: ksym-manual DIRECTORY"));
}
