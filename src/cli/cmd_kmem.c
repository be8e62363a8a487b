// SPDX-License-Identifier: MIT
#include "analysis/hints.h"
#include "cli/analysis_record.h"
#include "cli/browse.h"
#include "cli/terminal.h"
#include "output/kmem.h"
#include "output/table_text.h"
#include "space/reason.h"

struct kmem_args {
	struct ksym_kmem kmem;
	struct session session;
	struct ksym_filter filter;
	struct ksym_table_style style;
	struct ksym_annotate_opts annotate;
	struct ksym_kmem_table_options *last; /* the table that was named last, or NULL */
	bool raw_addresses, stdio;
};

extern const struct command cmd_kmem;

static struct ksym_error *parse_caller(void *target, const char *value KSYM_UNUSED, bool negated)
{
	struct kmem_args *args = target;

	args->kmem.options.tables[KSYM_KMEM_BY_CALLER].wanted = !negated;
	args->last = negated ? NULL : &args->kmem.options.tables[KSYM_KMEM_BY_CALLER];
	return NULL;
}

static struct ksym_error *parse_alloc(void *target, const char *value KSYM_UNUSED, bool negated)
{
	struct kmem_args *args = target;

	args->kmem.options.tables[KSYM_KMEM_BY_ADDRESS].wanted = !negated;
	args->last = negated ? NULL : &args->kmem.options.tables[KSYM_KMEM_BY_ADDRESS];
	return NULL;
}

static struct ksym_error *parse_sort(void *target, const char *value, bool negated KSYM_UNUSED)
{
	struct kmem_args *args = target;

	for (size_t i = 0; i < KSYM_KMEM_TABLES; i++)
		(args->last ?: &args->kmem.options.tables[i])->order = value;
	return ksym_kmem_check_keys(value, (const bool[]){ true, true });
}

static struct ksym_error *parse_lines(void *target, const char *value, bool negated)
{
	struct kmem_args *args = target;
	uint64_t rows = SIZE_MAX;

	if (!negated)
		KSYM_TRY(parse_number(value, SIZE_MAX, &rows));
	for (size_t i = 0; i < KSYM_KMEM_TABLES; i++)
		(args->last ?: &args->kmem.options.tables[i])->max_rows = rows;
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
	OPT_GROUP(struct analysis_record_args, record, record_options, NULL),
	OPT_END,
};

#define ARGS struct kmem_args

/* A call on `kmem`, the first member, gets all the arguments. */
static const struct option_spec kmem_options[] = {
	OPT_GROUP(ARGS, kmem.options.allocators, allocator_options, NULL),
	OPT_CALL(0, "caller", ARGS, kmem, NULL, parse_caller, "show a row for each call site"),
	OPT_CALL(0, "alloc", ARGS, kmem, NULL, parse_alloc, "show a row for each address or page"),
	OPT_CALL(
		's', "sort", ARGS, kmem, "KEYS", parse_sort,
		"sort the table named last by bytes, hit, callsite, first, last; for slab also ptr, "
		"frag, pingpong; for page also page, order, migtype, gfp"),
	OPT_CALL('l', "line", ARGS, kmem, "N", parse_lines, "show N rows of the table named last"),
	OPT_FLAG(0, "live", ARGS, kmem.options.live,
		 "keep in the tables only what was not freed again"),
	OPT_FLAG(0, "raw-ip", ARGS, raw_addresses, "show call sites as addresses"),
	OPT_FLAG(0, "stdio", ARGS, stdio, "print text (the default)"),
	OPT_FLAG(0, "json", ARGS, style.json, "print each row as a line of JSON"),
	OPT_FLAG(0, "tui", ARGS, kmem.options.browsable, "open the tables in the browser"),
	OPT_BROWSER(ARGS, annotate),
	OPT_FILTER(ARGS, filter),
	OPT_SESSION(ARGS, session),
	OPT_END,
};

static struct ksym_error *print_text(const struct kmem_args *args)
{
	struct ksym_unnamed_sites unnamed[KSYM_KMEM_ALLOCATORS] = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	for (size_t i = 0; i < KSYM_KMEM_ALLOCATORS; i++)
		KSYM_TRY(ksym_kmem_write(&args->kmem, i, args->raw_addresses, &unnamed[i], &text));
	KSYM_TRY(stdout_drain(&text));

	/* The session's summary would count the tracepoints' addresses, not the call sites. */
	for (size_t i = 0; i < KSYM_KMEM_ALLOCATORS; i++) {
		const struct ksym_frame *site = unnamed[i].first;

		if (!site || args->raw_addresses || args->session.symbols.quiet)
			continue;
		text.len = 0;
		ksym_hint_put(&text, &args->session.symbols.symbol_opts, args->session.replay,
			      &(struct ksym_miss_stat){ site->location.image, site->mode,
							site->answer.reason,
							.trust = site->answer.trust });
		pager_stop();
		say("%zu of %zu call sites have no name: %s; %s", unnamed[i].count, unnamed[i].of,
		    ksym_reason_text(site->answer.reason), ksym_buf_string(&text));
	}
	return NULL;
}

static struct ksym_error *show_statistics(struct kmem_args *args)
{
	const struct ksym_profile_opts opts = { .filter = args->filter, .progress = progress_show };
	struct ksym_kmem *kmem = &args->kmem;

	KSYM_TRY(session_open(&args->session));
	KSYM_TRY(ksym_kmem_collect(kmem, args->session.replay, opts));
	if (kmem->options.browsable)
		return browse_profile((struct ksym_browser_opts){ .tables = kmem->tables,
								  .style = &args->style,
								  .annotate = args->annotate },
				      &args->session, kmem->profile);
	progress_clear();
	pager_start();
	if (!args->style.json)
		return print_text(args);
	return ksym_tables_print(kmem->profile, &kmem->tables, NULL, &args->style,
				 &(struct ksym_text_sink){ stdout_write });
}

static struct ksym_error *check_flags(struct kmem_args *args)
{
	struct ksym_kmem_options *options = &args->kmem.options;
	bool wants_text = args->stdio || args->raw_addresses || args->style.json;

	if ((args->style.json || options->browsable) &&
	    !options->tables[KSYM_KMEM_BY_ADDRESS].wanted)
		options->tables[KSYM_KMEM_BY_CALLER].wanted = true;
	args->style.colour = stdout_wants_colour();
	if (options->browsable)
		KSYM_TRY(browse_choose(wants_text, &options->browsable));
	return ksym_filter_check(&args->filter);
}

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

static int run_stat(struct words *words)
{
	struct kmem_args args = {
		.kmem.options.tables = { { .max_rows = SIZE_MAX }, { .max_rows = SIZE_MAX } },
		.session.shows_no_names = true,
	};
	struct ksym_error *err;

	command_parse_flags(&stat_command, &args, words);
	err = check_flags(&args);
	if (err)
		exit(fail_usage(&stat_command, err));
	err = show_statistics(&args);
	ksym_kmem_free(&args.kmem);
	return session_finish(&args.session, err);
}

/* The subcommand parses the flags on both sides of its name. */
static int run_kmem(struct words *words)
{
	KSYM_AUTO(ksym_freep) char **copy = calloc((size_t)words->count + 1, sizeof(*copy));
	struct words rest = { copy, words->count };
	char **name;

	if (!copy)
		return fail(ksym_error_nomem());
	memcpy(copy, words->at, words->count * sizeof(*copy));
	command_parse(&cmd_kmem, &(struct kmem_args){ 0 }, &rest);
	if (!rest.count)
		return fail_usage(&cmd_kmem, ksym_error_new("'record' or 'stat' is missing"));

	name = &words->at[words->count-- - rest.count];
	memmove(name, name + 1, rest.count * sizeof(*name));
	if (ksym_streq(copy[0], "stat"))
		return run_stat(words);
	if (strlen(copy[0]) >= strlen("rec") && ksym_starts_with("record", copy[0]))
		return analysis_record(&record_command, &ksym_kmem_analysis, words);
	return fail_usage(&cmd_kmem,
			  ksym_error_new("'%s' is neither 'record' nor 'stat'", copy[0]));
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
