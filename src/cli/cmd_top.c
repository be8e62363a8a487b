// SPDX-License-Identifier: MIT
#include "base/parallel.h"
#include "cli/record_args.h"
#include "cli/top/loop.h"
#include "cli/top/recorder_thread.h"

#define SHORTEST_DELAY 0.1
#define LONGEST_DELAY 86400.0

enum {
	/* Samples come in small batches, which are seldom worth a second thread. */
	CPUS_PER_JOB = 16
};

struct top_args {
	struct record_args record;
	struct watch_args watch;
	bool stdio;

	struct ksym_error *usage_error; /* of the user's, found only once the events were open */
};

#define ARGS struct top_args
#define SYMBOLS(field) watch.session.symbols.field
#define FILTER(field) watch.counting.filter.field

static const struct option_spec options[] = {
	OPT_FLAG(0, "stdio", ARGS, stdio, "print a table at each update, even on a terminal"),
	OPT_FLAG(0, "tui", ARGS, watch.tui, "use the whole screen (default, on a terminal)"),
	OPT_DOUBLE('d', "delay", ARGS, watch.delay, "SECONDS", "between updates (default: 2)"),
	OPT_UINT('E', "entries", ARGS, watch.entries, "N",
		 "show this many rows (default: all; as text, a screenful or 20)"),
	OPT_FLAG('z', "zero", ARGS, watch.live.zeroing,
		 "show only the samples since the last update; else older ones fade"),
	OPT_FLAG('K', "hide_kernel_symbols", ARGS, watch.live.hide_kernel,
		 "leave out samples of kernel code"),
	OPT_FLAG('U', "hide_user_symbols", ARGS, watch.live.hide_user,
		 "leave out samples of user code"),
	OPT_STRING(0, "comms", ARGS, FILTER(comms), "LIST", "only threads with these names"),
	OPT_STRING(0, "dsos", ARGS, FILTER(dsos), "LIST", "only samples in these objects"),
	OPT_STRING(0, "symbols", ARGS, FILTER(symbols), "LIST", "only samples in these functions"),
	OPT_STRING(0, "fields", ARGS, watch.table.fields.fields, "FIELDS",
		   "the columns, as for report -F"),
	OPT_STRING('k', NULL, ARGS, SYMBOLS(symbol_opts.vmlinux), "FILE", "the same as --vmlinux"),
	OPT_FLAG(0, "force", ARGS, SYMBOLS(symbol_opts.force),
		 "read JIT maps that belong to another user"),
	OPT_FLAG(0, "no-bpf-event", ARGS, record.recorder.no_bpf, "do not follow BPF programs"),
	OPT_COUNT('v', "verbose", ARGS, SYMBOLS(verbose), "say which symbol files are used"),
	OPT_FLAG('q', "quiet", ARGS, SYMBOLS(quiet), "print no warnings"),
	OPT_GROUP(ARGS, record, sampling_options, "Sampling"),
	OPT_TABLE(ARGS, watch.table),
	OPT_BROWSER(ARGS, watch.annotate),
	OPT_SYMBOLS(ARGS, watch.session.symbols),
	OPT_REFUSED('f', "count-filter", "try --percent-limit"),
	OPT_REFUSED('D', "dump-symtab", NULL),
	OPT_REFUSED('b', "branch-any", NULL),
	OPT_REFUSED('j', "branch-filter", NULL),
	OPT_REFUSED(0, "all-cgroups", NULL),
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

static struct ksym_error *watch_feed(struct top_args *args, struct recorder_thread *recorder_thread)
{
	KSYM_AUTO(ksym_labeler_freep) struct ksym_labeler *labeler = NULL;
	struct watch_args *watch = &args->watch;
	struct symbol_args *symbols = &watch->session.symbols;
	struct ksym_perf_reader *reader = NULL;

	KSYM_TRY(recorder_thread_start(recorder_thread, &args->record.recorder, &reader));
	KSYM_TRY(ksym_replay_new(reader, &symbols->symbol_opts, symbols->jobs,
				 &watch->session.replay));
	args->usage_error =
		table_args_settle(&watch->table, watch->session.replay, &labeler, &watch->counting);
	if (args->usage_error)
		return NULL;
	symbol_args_show_log(symbols);
	return watch_run(watch, recorder_thread->input);
}

static struct ksym_error *top(struct top_args *args)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
	struct recorder_thread recorder_thread = RECORDER_THREAD_INIT;

	KSYM_TRY(symbol_args_prepare(&args->watch.session.symbols));
	err = watch_feed(args, &recorder_thread);
	KSYM_TRY(recorder_thread_stop(&recorder_thread));
	return KSYM_TAKE(err);
}

static struct ksym_error *settle_flags(struct top_args *args)
{
	struct watch_args *watch = &args->watch;
	struct symbol_args *symbols = &watch->session.symbols;

	if (!(watch->delay >= SHORTEST_DELAY && watch->delay <= LONGEST_DELAY))
		return ksym_error_new("-d takes from %g to %g seconds", SHORTEST_DELAY,
				      LONGEST_DELAY);
	if (!symbols->jobs)
		symbols->jobs = 1 + ksym_default_jobs() / CPUS_PER_JOB;
	args->record.recorder.symbol_opts = &symbols->symbol_opts;
	args->record.symbols.quiet = symbols->quiet;
	watch->counting.filter.no_host = args->record.recorder.sampling.no_host;
	watch->table.fields.default_sort = "dso,symbol";

	KSYM_TRY(record_args_check(&args->record));
	KSYM_TRY(ksym_filter_check(&watch->counting.filter));
	return browse_choose(&watch->table, args->stdio, &watch->tui);
}

static int run(struct words *words)
{
	struct top_args args = { .watch = { .table = TABLE_ARGS_INIT, .delay = 2 } };
	int status;

	record_args_init(&args.record);
	command_parse_flags(&cmd_top, &args, words);
	args.usage_error = settle_flags(&args);
	status = session_finish(&args.watch.session, args.usage_error ? NULL : top(&args));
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
