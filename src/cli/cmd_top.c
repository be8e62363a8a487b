// SPDX-License-Identifier: MIT
/* `ksym top`: a live profile. */
#include "base/parallel.h"
#include "cli/record_args.h"
#include "cli/recorder_thread.h"
#include "cli/top/loop.h"

#define SHORTEST_DELAY 0.1
#define LONGEST_DELAY 86400.0

enum {
	/* Samples come in small batches, which are seldom worth a second thread. */
	CPUS_PER_JOB = 16
};

struct top_args {
	struct record_args record;
	struct top_loop_args loop;
	bool stdio;

	struct ksym_error *usage_error; /* one that shows only once the events are open */
};

#define ARGS struct top_args
#define SYMBOLS(field) loop.session.symbols.field
#define FILTER(field) loop.counting.filter.field

static const struct option_spec options[] = {
	OPT_FLAG(0, "stdio", ARGS, stdio, "print a table at each update, even on a terminal"),
	OPT_FLAG(0, "tui", ARGS, loop.tui, "use the whole screen (default, on a terminal)"),
	OPT_DOUBLE('d', "delay", ARGS, loop.delay, "SECONDS", "between updates (default: 2)"),
	OPT_UINT('E', "entries", ARGS, loop.entries, "N",
		 "show this many rows (default: all; as text, a screenful or 20)"),
	OPT_FLAG('z', "zero", ARGS, loop.live.zeroing,
		 "show only the samples since the last update; else older ones decay"),
	OPT_FLAG('K', "hide_kernel_symbols", ARGS, loop.live.hide_kernel,
		 "leave out samples of kernel code"),
	OPT_FLAG('U', "hide_user_symbols", ARGS, loop.live.hide_user,
		 "leave out samples of user code"),
	OPT_STRING(0, "comms", ARGS, FILTER(comms), "LIST", "only threads with these names"),
	OPT_STRING(0, "dsos", ARGS, FILTER(dsos), "LIST", "only samples in these objects"),
	OPT_STRING(0, "symbols", ARGS, FILTER(symbols), "LIST", "only samples in these functions"),
	OPT_STRING(0, "fields", ARGS, loop.table.view.flags.fields, "FIELDS",
		   "the columns, as for report -F"),
	OPT_STRING('k', NULL, ARGS, SYMBOLS(symbol_opts.vmlinux), "FILE", "the same as --vmlinux"),
	OPT_FLAG(0, "force", ARGS, SYMBOLS(symbol_opts.force),
		 "read JIT maps that belong to another user"),
	OPT_FLAG(0, "no-bpf-event", ARGS, record.recorder.no_bpf, "do not follow BPF programs"),
	OPT_FLAG(0, "all-cgroups", ARGS, record.recorder.sampling.cgroups,
		 "note each sample's cgroup, for --sort cgroup"),
	OPT_COUNT('v', "verbose", ARGS, SYMBOLS(verbose), "say which symbol files are used"),
	OPT_FLAG('q', "quiet", ARGS, SYMBOLS(quiet), "print no warnings"),
	OPT_GROUP(ARGS, record, sampling_options, "Sampling"),
	OPT_TABLE(ARGS, loop.table),
	OPT_BROWSER(ARGS, loop.annotate),
	OPT_SYMBOLS(ARGS, loop.session.symbols),
	OPT_REFUSED('f', "count-filter", "try --percent-limit"),
	OPT_REFUSED('D', "dump-symtab", NULL),
	OPT_REFUSED('b', "branch-any", NULL),
	OPT_REFUSED('j', "branch-filter", NULL),
	OPT_REFUSED(0, "asm-raw", "try 'ksym annotate'"),
	OPT_REFUSED(0, "demangle-kernel", NULL),
	OPT_REFUSED(0, "ignore-vmlinux", NULL),
	OPT_REFUSED(0, "namespaces", NULL),
	OPT_REFUSED(0, "num-thread-synthesize", NULL),
	OPT_REFUSED(0, "overwrite", NULL),
	OPT_REFUSED(0, "prefix", "use --prefix-map OLD=NEW"),
	OPT_REFUSED(0, "prefix-strip", "use --prefix-map OLD=NEW"),
	OPT_REFUSED(0, "proc-map-timeout", "it always reads all of a process's maps"),
	OPT_REFUSED(0, "raw-trace", NULL),
	OPT_REFUSED(0, "show-on-off-events", NULL),
	OPT_REFUSED(0, "stitch-lbr", NULL),
	OPT_REFUSED(0, "switch-on", NULL),
	OPT_REFUSED(0, "switch-off", NULL),
	OPT_REFUSED(0, "sym-annotate", "press a on the function's row"),
	OPT_END,
};

extern const struct command cmd_top;

static struct ksym_error *record_and_show(struct top_args *args,
					  struct recorder_thread *recorder_thread)
{
	struct top_loop_args *loop = &args->loop;
	struct symbol_args *symbols = &loop->session.symbols;
	struct ksym_perf_reader *reader = NULL;

	KSYM_TRY(recorder_thread_prepare(recorder_thread, &args->record.recorder));
	KSYM_TRY(recorder_thread_start(recorder_thread, "top", symbols->symbol_opts.log, &reader));
	KSYM_TRY(ksym_replay_new(reader, &symbols->symbol_opts, symbols->jobs,
				 &loop->session.replay));
	args->usage_error = table_args_prepare(&loop->table, loop->session.replay, &loop->counting);
	if (args->usage_error)
		return NULL;
	symbol_args_show_log(symbols);
	return top_loop_run(loop, recorder_thread->input);
}

static struct ksym_error *top(struct top_args *args)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
	struct recorder_thread recorder_thread = { .input = -1, .output = -1 };

	KSYM_TRY(symbol_args_prepare(&args->loop.session.symbols));
	err = record_and_show(args, &recorder_thread);
	KSYM_TRY(recorder_thread_stop(&recorder_thread));
	return KSYM_TAKE(err);
}

static struct ksym_error *check_flags(struct top_args *args)
{
	struct top_loop_args *loop = &args->loop;
	struct symbol_args *symbols = &loop->session.symbols;

	if (!(loop->delay >= SHORTEST_DELAY && loop->delay <= LONGEST_DELAY))
		return ksym_error_new("-d takes from %g to %g seconds", SHORTEST_DELAY,
				      LONGEST_DELAY);
	if (!symbols->jobs)
		symbols->jobs = 1 + ksym_default_jobs() / CPUS_PER_JOB;
	args->record.recorder.symbol_opts = &symbols->symbol_opts;
	args->record.symbols.quiet = symbols->quiet;
	loop->counting.filter.no_host = args->record.recorder.sampling.no_host;
	loop->table.view.flags.default_sort = "dso,symbol";

	KSYM_TRY(record_args_check(&args->record));
	KSYM_TRY(ksym_filter_check(&loop->counting.filter));
	return browse_choose(args->stdio, &loop->tui);
}

static int run(struct words *words)
{
	struct top_args args = { .loop = { .table = TABLE_ARGS_INIT, .delay = 2 } };
	int status;

	record_args_init(&args.record);
	command_parse_flags(&cmd_top, &args, words);
	args.usage_error = check_flags(&args);
	status = session_finish(&args.loop.session, args.usage_error ? NULL : top(&args));
	record_args_free(&args.record);
	return fail_usage(&cmd_top, args.usage_error) ?: status;
}

const struct command cmd_top = {
	.name = "top",
	.summary = "watch where the time goes, live",
	.usage = "[FLAGS]",
	.description =
		"Samples the whole machine, or some of its processes, and shows the hottest functions\n"
		"by object and symbol. Each update keeps seven eighths of the older samples. It follows\n"
		"modules and BPF programs as they come and go, and writes no file.\n"
		"\n"
		"On a terminal it uses the browser of ksym report, where ? lists the keys. A status\n"
		"line counts the samples that were lost, and those without a name, with the reason.\n"
		"As text, it runs until it is interrupted or the watched processes end.\n"
		"\n"
		"    ksym top -g\n"
		"    ksym top -p 1234 --sort symbol -d 1\n"
		"    ksym top --stdio -z -E 10 -U",
	.options = options,
	.run = run,
};
