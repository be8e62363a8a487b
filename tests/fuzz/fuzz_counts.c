// SPDX-License-Identifier: MIT
/* A recording of `stat record`, through the commands that read one. */
#include "cli/command.h"
#include "fuzz/harness.h"

static int run(const char *command, const char *first, const char *second, const char *path)
{
	const char *words[] = { first, second, "-i", path, NULL };

	return command_find(all_commands, command)->run(&(struct words){ (char **)words, 4 });
}

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts KSYM_UNUSED)
{
	static const char *const flags[] = { "-j",	   "-Ax,",	   "--per-core",
					     "--per-node", "--per-thread", "--metric-only" };
	const char *path = as_file(input);

	if (run("stat", "report", "--no-big-num", path) != STATUS_OK)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		run("stat", "report", flags[i], path);
	run("script", "--header", "--jobs=1", path);
}
