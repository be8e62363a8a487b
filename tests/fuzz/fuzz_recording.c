// SPDX-License-Identifier: MIT
/* A perf.data of any form, through the commands that read one. */
#include "cli/command.h"
#include "fuzz/harness.h"
#include "output/export/ctf.h"

enum {
	PIPE_HEADER_SIZE = 16,
	MOST_WORDS = 32,
};

static const char *const command_lines[] = {
	"script --header --show-mmap-events --show-task-events --show-switch-events --show-lost-events -F+misc,+dsoff",
	"script -D",
	"report -T",
	"script -I --deltatime --show-cgroup-events -F+brstacksym",
	"report --stdio -b --sort +addr_from,srcline_to,mispredict,branch_type",
	"report --stdio --branch-history",
	"report --stdio --sort cgroup",
	"report --stdio",
	"report --stdio --group --no-children -g folded --sort pid,cpu,time,srcline,trace",
	"explain",
	"kmem --caller --alloc stat",
	"kmem --live --stack stat",
	"kmem flamegraph -o -",
	"report --stdio --mem-mode --sort +variable,type,dcacheline,weight",
	"lock contention -v",
	"lock report -c",
	"lock contention -t --json",
	"sched latency",
	"sched timehist -SwnV --state --show-prio",
	"sched map",
	"kwork report -S",
	"kwork top",
	"report --mmaps",
	"report --stdio --total-cycles",
	"script -F +iregs,+uregs",
	"inject -B --aslr -o /dev/null",
	"c2c report --show-all",
	"export --format pprof -o -",
	"export --format firefox -o -",
	"flamegraph -o -",
	"report --stdio --off-cpu --sort +state,waker_symbol",
	"export --format json --wall-clock -o -",
	"inject -s -o /dev/null",
	"trace -S --errno-summary",
	"trace --json",
	"kvm stat report --functions",
	"kvm stat report --event mmio",
};

static int run(const char *command_line, const char *path, const char *symfs)
{
	KSYM_AUTO(ksym_freep) char *text = strdup(command_line);
	char *const common[] = { "-i", (char *)path, "--symfs", (char *)symfs, "--jobs=1" };
	char *words[MOST_WORDS] = { 0 }, *rest = text;
	int count = 1;

	require(text);
	words[0] = strsep(&rest, " ");
	while (rest)
		words[count++] = strsep(&rest, " ");
	for (size_t i = 0; i < ARRAY_SIZE(common); i++)
		words[count++] = common[i];
	return command_find(all_commands, words[0])->run(&(struct words){ words + 1, count - 1 });
}

static struct ksym_error *discard(void *context KSYM_UNUSED, const char *name KSYM_UNUSED,
				  const struct ksym_buf *bytes KSYM_UNUSED)
{
	return NULL;
}

/* Not through the command, which writes a directory. */
static struct ksym_error *convert_to_ctf(const char *path, struct ksym_symbol_opts *symbol_opts)
{
	KSYM_AUTO(ksym_replay_freep) struct ksym_replay *replay = NULL;
	struct ksym_perf_reader *reader;

	KSYM_TRY(ksym_perf_reader_open(path, true, symbol_opts->log, &reader));
	KSYM_TRY(ksym_replay_new(reader, symbol_opts, 1, &replay));
	return ksym_export_ctf(replay, &(struct ksym_ctf_opts){ .all = true, .append = discard });
}

static bool is_for_a_pipe(struct ksym_bytes input)
{
	return input.size >= PIPE_HEADER_SIZE &&
	       (input.data[8] == PIPE_HEADER_SIZE || input.data[15] == PIPE_HEADER_SIZE);
}

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts)
{
	const char *path = as_file(input);

	if (is_for_a_pipe(input)) {
		run(command_lines[0], as_pipe(input), symbol_opts->symfs);
		run("report --stdio", as_pipe(input), symbol_opts->symfs);
	}
	/* What the first command refuses, the others do too. */
	if (run(command_lines[0], path, symbol_opts->symfs) != STATUS_OK)
		return;
	for (size_t i = 1; i < ARRAY_SIZE(command_lines); i++)
		run(command_lines[i], path, symbol_opts->symfs);
	ksym_error_free(convert_to_ctf(path, symbol_opts));
}
