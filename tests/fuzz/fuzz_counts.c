// SPDX-License-Identifier: MIT
/* A recording of `stat record` or `sched stats record`, or the text of /proc/schedstat. */
#include "cli/command.h"
#include "fuzz/harness.h"
#include "stat/schedstat.h"

static int run(const char *command, const char *first, const char *second, const char *path)
{
	const char *words[] = { first, second, "-i", path, NULL };

	return command_find(all_commands, command)->run(&(struct words){ (char **)words, 4 });
}

static void parse_schedstat(struct ksym_bytes input)
{
	KSYM_AUTO(ksym_freep)
	char *text = input.size ? strndup((const char *)input.data, input.size) : NULL;
	struct ksym_schedstat stats = { 0 };

	if (text)
		ksym_error_free(ksym_schedstat_parse(&stats, text));
	ksym_schedstat_free(&stats);
}

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts KSYM_UNUSED)
{
	static const char *const flags[] = { "-j",	   "-Ax,",	   "--per-core",
					     "--per-node", "--per-thread", "--metric-only" };
	const char *path = as_file(input);

	parse_schedstat(input);
	run("sched", "stats", "report", path);
	if (run("stat", "report", "--no-big-num", path) != STATUS_OK)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		run("stat", "report", flags[i], path);
	run("script", "--header", "--jobs=1", path);
}
