// SPDX-License-Identifier: MIT
/* `ksym kmem`: records and sums up the kernel's memory allocations. */
#include "cli/analysis_command.h"
#include "output/kmem.h"

struct kmem_args {
	struct analysis_args common;
	struct ksym_kmem kmem;
	int last; /* the kind of table that was named last; -1: none */
};

extern const struct command cmd_kmem;

/* Each allocator's table of the kind that was named last, or else all its tables. */
#define for_each_named_table(table, args)                                     \
	for (struct ksym_table_request *table =                               \
		     (args)->common.run.requests + KSYM_MAX((args)->last, 0); \
	     table < (args)->common.run.requests + KSYM_MAX_ANALYSIS_TABLES;  \
	     table += (args)->last < 0 ? 1 : KSYM_KMEM_TABLE_KINDS)

static struct ksym_error *name_table(struct kmem_args *args, int kind, bool negated)
{
	args->last = kind;
	for_each_named_table(table, args)
		table->wanted = !negated;
	args->last = negated ? -1 : kind;
	return NULL;
}

static struct ksym_error *parse_caller(void *args, const char *value KSYM_UNUSED, bool negated)
{
	return name_table(args, KSYM_KMEM_BY_CALLER, negated);
}

static struct ksym_error *parse_alloc(void *args, const char *value KSYM_UNUSED, bool negated)
{
	return name_table(args, KSYM_KMEM_BY_ADDRESS, negated);
}

static struct ksym_error *parse_sort(void *args, const char *value, bool negated KSYM_UNUSED)
{
	for_each_named_table(table, (struct kmem_args *)args)
		table->order = value;
	return ksym_analysis_check_order(&((struct kmem_args *)args)->common.run, value);
}

static struct ksym_error *parse_lines(void *args, const char *value, bool negated)
{
	uint64_t rows = SIZE_MAX;

	if (!negated)
		KSYM_TRY(parse_number(value, SIZE_MAX, &rows));
	for_each_named_table(table, (struct kmem_args *)args)
		table->max_rows = rows;
	return NULL;
}

/* For an array of bool, by allocator. */
static const struct option_spec allocator_options[] = {
	OPT_ANY(OPTION_FLAG, 0, "slab", KSYM_KMEM_SLAB, NULL,
		"the slab allocator: kmalloc() and the caches"),
	OPT_ANY(OPTION_FLAG, 0, "page", KSYM_KMEM_PAGE, NULL, "the page allocator"),
	OPT_END,
};

static const struct option_spec kmem_record_options[] = {
	OPT_GROUP(struct analysis_record_args, event_sets, allocator_options, NULL),
	OPT_FLAG(0, "no-probes", struct analysis_record_args, no_probes,
		 "add no kprobes for kfree_rcu() and bulk frees, which have no tracepoint"),
	OPT_GROUP(struct analysis_record_args, record, record_options, NULL),
	OPT_END,
};

#define ARGS struct kmem_args

/* A call on `common`, the first member, gets all the arguments. */
static const struct option_spec kmem_options[] = {
	OPT_GROUP(ARGS, kmem.allocators, allocator_options, NULL),
	OPT_CALL(0, "caller", ARGS, common, NULL, parse_caller, "show a row for each call site"),
	OPT_CALL(0, "alloc", ARGS, common, NULL, parse_alloc,
		 "show a row for each address or page"),
	OPT_CALL(
		's', "sort", ARGS, common, "KEYS", parse_sort,
		"sort the table named last by bytes, hit, callsite, first, last; for slab also ptr, "
		"frag, pingpong, requested, mean_bytes; for page also page, order, migtype, gfp"),
	OPT_CALL('l', "line", ARGS, common, "N", parse_lines,
		 "show N rows of the table named last"),
	OPT_FLAG(0, "live", ARGS, kmem.live, "keep in the tables only what was not freed again"),
	OPT_GROUP(ARGS, common, analysis_options, NULL),
	OPT_END,
};

static const struct command stat_command = {
	.name = "kmem stat",
	.summary = "show who allocated how much",
	.usage = "[--slab|--page] [--caller] [--alloc] [FLAGS]",
	.description =
		"Sums up the allocations in a recording of 'ksym kmem record' or 'perf kmem record'. Without\n"
		"--slab or --page it covers each allocator that was recorded. Call sites are named from the\n"
		"kernel that was recorded. -s and -l apply to the table named before them, or else to both.\n"
		"The filters choose allocations; -d and -S do so by the call site.\n"
		"\n"
		"    ksym kmem stat --caller -s bytes -l 20",
	.options = kmem_options,
};

static const struct command record_command = {
	.name = "kmem record",
	.summary = "record the allocators' tracepoints",
	.usage = "[--slab] [--page] [RECORD FLAGS] [COMMAND...]",
	.description =
		"Runs 'ksym record' on the whole system with the events of the slab allocator, or with --page\n"
		"those of the page allocator and their call chains. It takes the flags of 'ksym record'.\n"
		"\n"
		"    ksym kmem record --page -o pages.data sleep 5",
	.options = kmem_record_options,
	.stop_at_operand = true,
};

static int run_stat(struct kmem_args *args, struct words *words)
{
	struct ksym_analysis_run *run = &args->common.run;
	int status;

	run->state = &args->kmem;
	for_each_named_table(table, args)
		table->max_rows = SIZE_MAX;
	command_parse_flags(&stat_command, args, words);
	/* Text has the totals, but JSON and the browser have only tables. */
	if ((args->common.style.json || run->browsable) &&
	    !run->requests[KSYM_KMEM_BY_ADDRESS].wanted)
		name_table(args, KSYM_KMEM_BY_CALLER, false);
	status = analysis_report(&stat_command, &args->common, ksym_kmem_write);
	ksym_kmem_free(&args->kmem);
	return status;
}

static int run_kmem(struct words *words)
{
	struct kmem_args args = { .common.run.analysis = &ksym_kmem_analysis, .last = -1 },
			 scratch = args;
	const char *name = take_subcommand(&cmd_kmem, &scratch, words);

	if (!name)
		return fail_usage(&cmd_kmem, ksym_error_new("'record' or 'stat' is missing"));
	if (ksym_streq(name, "stat"))
		return run_stat(&args, words);
	if (is_subcommand(name, "record"))
		return analysis_record(&record_command, &ksym_kmem_analysis, words);
	return fail_usage(&cmd_kmem, ksym_error_new("'%s' is neither 'record' nor 'stat'", name));
}

const struct command cmd_kmem = {
	.name = "kmem",
	.summary = "record and sum up the kernel's memory allocations",
	.usage = "[--slab] [--page] record [RECORD FLAGS] [COMMAND...]\n"
		 "[FLAGS] stat [FLAGS]",
	.description =
		"Shows which code takes memory from the kernel's slab and page allocators, how much of it is\n"
		"wasted, and what is never given back. The flags of stat may stand on either side of it.\n"
		"\n"
		"    ksym kmem record sleep 5\n"
		"    ksym kmem stat --caller",
	.options = kmem_options,
	.stop_at_operand = true,
	.subcommands = (const struct command *const[]){ &record_command, &stat_command, NULL },
	.run = run_kmem,
};
