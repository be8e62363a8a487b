// SPDX-License-Identifier: MIT
/* `ksym kmem`: records and sums up the kernel's memory allocations. */
#include "cli/analysis_command.h"
#include "output/flame/flame.h"
#include "output/kmem.h"

struct kmem_args {
	struct analysis_args common;
	struct ksym_kmem kmem;
	int last; /* the kind of table that was named last; -1: none */

	/* Of `kmem flamegraph`. */
	const char *format, *title;
	bool inverted;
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

static struct ksym_error *parse_stack(void *args, const char *value KSYM_UNUSED, bool negated)
{
	return name_table(args, KSYM_KMEM_BY_STACK, negated);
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
	OPT_ANY(OPTION_FLAG, 0, "vmalloc", KSYM_KMEM_VMALLOC, NULL,
		"vmalloc(), and what kvmalloc() passes on to it"),
	OPT_END,
};

static const struct option_spec kmem_record_options[] = {
	OPT_GROUP(struct analysis_record_args, event_sets, allocator_options, NULL),
	OPT_FLAG(
		0, "no-probes", struct analysis_record_args, no_probes,
		"add no kprobes for what has no tracepoint: kfree_rcu(), bulk frees, and vmalloc() before Linux 6.2"),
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
	OPT_CALL(0, "stack", ARGS, common, NULL, parse_stack,
		 "show a row for each call chain in the kernel"),
	OPT_UINT(0, "max-stack", ARGS, kmem.max_stack, "N", "use N frames of each call chain"),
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

static const struct option_spec flame_options[] = {
	OPT_GROUP(ARGS, kmem.allocators, allocator_options, NULL),
	OPT_STRING('o', "output", ARGS, common.output.path, "FILE",
		   "the file to write; - is standard output (default: flamegraph.html or .svg)"),
	OPT_STRING(0, "format", ARGS, format, "html|svg",
		   "an HTML page, or an SVG picture (default: by the file's name, else html)"),
	OPT_STRING(0, "title", ARGS, title, "TEXT", "the heading (default: the recording's name)"),
	OPT_FLAG(0, "inverted", ARGS, inverted,
		 "start from the call sites, and hang their callers below them"),
	OPT_FLAG(0, "live", ARGS, kmem.live,
		 "draw what was not freed again (the default); --no-live draws all allocations"),
	OPT_UINT(0, "max-stack", ARGS, kmem.max_stack, "N", "use N frames of each call chain"),
	OPT_FILTER(ARGS, common.filter),
	OPT_SESSION(ARGS, common.session),
	OPT_END,
};

static const struct command flame_command = {
	.name = "kmem flamegraph",
	.summary = "draw the memory that was not freed again, by stack",
	.usage = "[--slab] [--vmalloc] [--page] [-o FILE] [FLAGS]",
	.description =
		"Draws a flame graph in which a frame is as wide as the bytes that were allocated under it\n"
		"and not freed again. Slab and vmalloc memory share a graph; pages have their own. Objects\n"
		"whose free may be missing from the recording stand under [may be free].\n"
		"\n"
		"    ksym kmem flamegraph -o leaks.svg",
	.options = flame_options,
};

static const struct command stat_command = {
	.name = "kmem stat",
	.summary = "show who allocated how much",
	.usage = "[--slab|--page|--vmalloc] [--caller] [--alloc] [--stack] [FLAGS]",
	.description =
		"Sums up the allocations in a recording of 'ksym kmem record' or 'perf kmem record'. Without\n"
		"an allocator's flag it covers each one that was recorded. Call sites are named from the\n"
		"kernel that was recorded. -s and -l apply to the table named before them, or else to all.\n"
		"The filters choose allocations; -d and -S do so by the call site.\n"
		"\n"
		"    ksym kmem stat --caller -s bytes -l 20\n"
		"    ksym kmem stat --live --stack",
	.options = kmem_options,
};

static const struct command record_command = {
	.name = "kmem record",
	.summary = "record the allocators' tracepoints",
	.usage = "[--slab] [--page] [--vmalloc] [RECORD FLAGS] [COMMAND...]",
	.description =
		"Runs 'ksym record' on the whole system with the events of the allocators that are named, or\n"
		"else of slab and vmalloc. Allocations get call chains, unless '--call-graph no' is given.\n"
		"It takes the flags of 'ksym record'.\n"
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
	    !run->requests[KSYM_KMEM_BY_ADDRESS].wanted &&
	    !run->requests[KSYM_KMEM_BY_STACK].wanted)
		name_table(args, KSYM_KMEM_BY_CALLER, false);
	status = analysis_report(&stat_command, &args->common, ksym_kmem_write);
	ksym_kmem_free(&args->kmem);
	return status;
}

static struct ksym_error *append(void *out, const char *text, size_t size)
{
	ksym_buf_put(out, text, size);
	return NULL;
}

static bool wants_svg(const struct kmem_args *args)
{
	const char *path = args->common.output.path;

	return args->format ? ksym_streq(args->format, "svg")
			    : path && ksym_ends_with(path, ".svg");
}

static void name_graphs(const struct ksym_kmem *kmem, struct ksym_folded_stacks *fold)
{
	static const char *const names[][2] = {
		[KSYM_KMEM_SLAB] = { "slab allocations", "live slab memory" },
		[KSYM_KMEM_PAGE] = { "page allocations", "live pages" },
		[KSYM_KMEM_VMALLOC] = { "vmalloc allocations", "live vmalloc memory" },
		{ "slab and vmalloc allocations", "live slab and vmalloc memory" },
	};

	for (size_t i = 0; i < KSYM_KMEM_ALLOCATORS; i++) {
		bool is_shared = i == KSYM_KMEM_SLAB && kmem->stats[KSYM_KMEM_VMALLOC].event;

		if (kmem->stats[i].event)
			fold->events.at[kmem->stats[i].event->index].name =
				names[is_shared ? KSYM_KMEM_ALLOCATORS : i][kmem->live];
	}
}

static struct ksym_error *draw(const struct ksym_analysis_run *run, bool raw_addresses KSYM_UNUSED,
			       struct ksym_buf *out)
{
	const struct kmem_args *args = container_of(run->state, struct kmem_args, kmem);
	const struct ksym_export_filter selection = { args->common.filter,
						      .max_depth = KSYM_WHOLE_CHAIN };
	KSYM_AUTO(ksym_fold_free) struct ksym_folded_stacks fold = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf subtitle = { 0 };
	const struct ksym_text_sink sink = { append, out };
	const char *path = ksym_replay_path(run->replay);
	struct ksym_flame flame = { &fold,
				    &(struct ksym_activity){ 0 },
				    args->title ?: ksym_basename(path),
				    .inverted = args->inverted,
				    .in_bytes = true,
				    .filtered = ksym_flame_is_filtered(&selection.filter) };

	if (!run->profile->stacks.len)
		return ksym_error_new("%s has no %sallocations to draw", path,
				      args->kmem.live ? "live " : "");
	KSYM_TRY(ksym_fold_make(&fold, &selection, run->profile, NULL));
	name_graphs(&args->kmem, &fold);
	ksym_flame_put_filter(&subtitle, &selection);
	flame.subtitle = ksym_buf_string(&subtitle);
	KSYM_TRY_ALLOC(!subtitle.failed);
	if (!wants_svg(args))
		return ksym_flame_write_page(&flame, &sink);
	if (fold.stacks.at[0]->event != (*ksym_vec_last(&fold.stacks))->event)
		ksym_warn(
			args->common.session.symbols.symbol_opts.log,
			"an SVG has one graph, so only that of %s is drawn; see --slab and --page",
			fold.events.at[fold.stacks.at[0]->event].name);
	return ksym_flame_write_svg(&flame, &sink);
}

static int run_flamegraph(struct kmem_args *args, struct words *words)
{
	struct analysis_args *common = &args->common;
	int status;

	common->run.state = &args->kmem;
	common->run.keeps_chains = args->kmem.for_flame_graph = args->kmem.live = true;
	command_parse_flags(&flame_command, args, words);
	if (args->format && !wants_svg(args) && !ksym_streq(args->format, "html"))
		return fail_usage(
			&flame_command,
			ksym_error_new("--format: '%s' is neither html nor svg", args->format));
	if (!common->output.path)
		common->output.path = wants_svg(args) ? "flamegraph.svg" : "flamegraph.html";
	common->run.details = KSYM_BY_COMM;
	name_table(args, KSYM_KMEM_BY_CALLER, false);
	status = analysis_report(&flame_command, common, draw);
	if (status == STATUS_OK && !common->session.symbols.quiet &&
	    !ksym_streq(common->output.path, "-"))
		say("wrote %s", common->output.path);
	ksym_kmem_free(&args->kmem);
	return status;
}

static int run_kmem(struct words *words)
{
	struct kmem_args args = { .common.run.analysis = &ksym_kmem_analysis, .last = -1 },
			 scratch = args;
	const char *name = take_subcommand(&cmd_kmem, &scratch, words);

	if (!name)
		return fail_usage(&cmd_kmem,
				  ksym_error_new("'record', 'stat' or 'flamegraph' is missing"));
	if (ksym_streq(name, "stat"))
		return run_stat(&args, words);
	if (is_subcommand(name, "flamegraph"))
		return run_flamegraph(&args, words);
	if (is_subcommand(name, "record"))
		return analysis_record(&record_command, &ksym_kmem_analysis, words);
	return fail_usage(
		&cmd_kmem,
		ksym_error_new("'%s' is none of 'record', 'stat' and 'flamegraph'", name));
}

const struct command cmd_kmem = {
	.name = "kmem",
	.summary = "record and sum up the kernel's memory allocations",
	.usage = "[--slab] [--page] [--vmalloc] record [RECORD FLAGS] [COMMAND...]\n"
		 "[FLAGS] stat [FLAGS]\n"
		 "flamegraph [FLAGS]",
	.description =
		"Shows which code takes memory from the kernel's slab, page and vmalloc allocators, how much is\n"
		"wasted, and what is never given back. The flags of stat may stand on either side of it.\n"
		"\n"
		"    ksym kmem record sleep 5\n"
		"    ksym kmem stat --caller",
	.options = kmem_options,
	.stop_at_operand = true,
	.subcommands = (const struct command *const[]){ &record_command, &stat_command,
							&flame_command, NULL },
	.run = run_kmem,
};
