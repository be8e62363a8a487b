// SPDX-License-Identifier: MIT
#include "analysis/hints.h"
#include "cli/session.h"
#include "cli/terminal.h"
#include "output/kmem.h"
#include "space/reason.h"

struct kmem_args {
	struct session session;
	struct ksym_kmem_options options;
	struct ksym_kmem_layout layout;
	const char *keys[KSYM_KMEM_VIEWS];
	enum ksym_kmem_view last_view; /* KSYM_KMEM_VIEWS before --caller and --alloc */
};

extern const struct command cmd_kmem, cmd_record;

static struct ksym_error *choose_view(struct kmem_args *args, enum ksym_kmem_view view,
				      bool negated)
{
	args->options.views[view] = !negated;
	args->last_view = negated ? KSYM_KMEM_VIEWS : view;
	return NULL;
}

static struct ksym_error *parse_caller(void *args, const char *value KSYM_UNUSED, bool negated)
{
	return choose_view(args, KSYM_KMEM_BY_CALLER, negated);
}

static struct ksym_error *parse_alloc(void *args, const char *value KSYM_UNUSED, bool negated)
{
	return choose_view(args, KSYM_KMEM_BY_ADDRESS, negated);
}

static bool is_current(const struct kmem_args *args, enum ksym_kmem_view view)
{
	return args->last_view == view || args->last_view == KSYM_KMEM_VIEWS;
}

static struct ksym_error *parse_sort(void *target, const char *value, bool negated KSYM_UNUSED)
{
	struct kmem_args *args = target;

	for (size_t view = 0; view < KSYM_KMEM_VIEWS; view++) {
		if (is_current(args, view))
			args->keys[view] = value;
	}
	return ksym_kmem_check_keys(value, (const bool[]){ true, true });
}

static struct ksym_error *parse_lines(void *target, const char *value, bool negated)
{
	struct kmem_args *args = target;
	uint64_t rows = SIZE_MAX;

	if (!negated)
		KSYM_TRY(parse_number(value, SIZE_MAX, &rows));
	for (size_t view = 0; view < KSYM_KMEM_VIEWS; view++) {
		if (is_current(args, view))
			args->layout.most_rows[view] = rows;
	}
	return NULL;
}

#define ARGS struct kmem_args

static const struct option_spec allocator_options[] = {
	OPT_FLAG(0, "slab", ARGS, options.allocators[KSYM_KMEM_SLAB],
		 "the slab allocator: kmalloc() and the caches"),
	OPT_FLAG(0, "page", ARGS, options.allocators[KSYM_KMEM_PAGE], "the page allocator"),
	OPT_END,
};

/* The calls at the offset of `session`, the first field, get all the arguments. */
static const struct option_spec kmem_options[] = {
	OPT_GROUP(ARGS, session, allocator_options, NULL),
	OPT_CALL(0, "caller", ARGS, session, NULL, parse_caller, "show a row for each call site"),
	OPT_CALL(0, "alloc", ARGS, session, NULL, parse_alloc,
		 "show a row for each address or page"),
	OPT_CALL(
		's', "sort", ARGS, session, "KEYS", parse_sort,
		"sort the table named last by bytes, hit, callsite; for slab also ptr, frag, pingpong; for page also page, order, migtype, gfp"),
	OPT_CALL('l', "line", ARGS, session, "N", parse_lines,
		 "show N rows of the table named last"),
	OPT_FLAG(0, "live", ARGS, options.live, "keep in the tables only what was not freed again"),
	OPT_FLAG(0, "raw-ip", ARGS, layout.raw_addresses, "show call sites as addresses"),
	OPT_STRING(0, "time", ARGS, options.time, "RANGES",
		   "START,STOP in seconds, either optional; or 10%/2 for the second tenth"),
	OPT_SESSION(ARGS, session),
	OPT_END,
};

/* The summary of a session counts samples, and their own addresses are not what is shown here. */
static void mention_unnamed_sites(const struct kmem_args *args, const struct ksym_kmem_stats *stats)
{
	enum ksym_kmem_view view = args->options.views[KSYM_KMEM_BY_CALLER] ? KSYM_KMEM_BY_CALLER
									    : KSYM_KMEM_BY_ADDRESS;
	size_t shown = KSYM_MIN(stats->tables[view].rows.len, args->layout.most_rows[view]),
	       unnamed = 0;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf hint = { 0 };
	struct ksym_miss_stat first = { 0 };

	for (size_t i = 0; i < shown; i++) {
		const struct ksym_frame *site = stats->tables[view].rows.at[i]->key.site;

		if (site && !site->name && !unnamed++)
			first = (struct ksym_miss_stat){ site->location.image, site->mode,
							 site->answer.reason,
							 .trust = site->answer.trust };
	}
	if (!unnamed || args->layout.raw_addresses || args->session.symbols.quiet)
		return;
	ksym_hint_put(&hint, &args->session.symbols.symbol_opts, args->session.replay, &first);
	pager_stop();
	say("%zu of %zu call sites have no name: %s; %s", unnamed, shown,
	    ksym_reason_text(first.reason), ksym_buf_string(&hint));
}

static struct ksym_error *sort_tables(const struct kmem_args *args, struct ksym_kmem *kmem)
{
	const bool recorded[] = { kmem->stats[KSYM_KMEM_SLAB].is_recorded,
				  kmem->stats[KSYM_KMEM_PAGE].is_recorded };

	for (size_t view = 0; view < KSYM_KMEM_VIEWS; view++) {
		KSYM_TRY(ksym_kmem_check_keys(args->keys[view], recorded));
		for (size_t allocator = 0; allocator < KSYM_KMEM_ALLOCATORS; allocator++)
			ksym_kmem_sort(&kmem->stats[allocator].tables[view], allocator,
				       args->keys[view]);
	}
	return NULL;
}

static struct ksym_error *print_statistics(struct kmem_args *args)
{
	KSYM_AUTO(ksym_kmem_free) struct ksym_kmem kmem = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	KSYM_TRY(session_open(&args->session));
	KSYM_TRY(ksym_kmem_collect(args->session.replay, &args->options, &kmem));
	KSYM_TRY(sort_tables(args, &kmem));
	KSYM_TRY(ksym_kmem_write(&kmem, &args->options, &args->layout, &text));

	progress_clear();
	pager_start();
	KSYM_TRY(stdout_drain(&text));
	for (size_t allocator = 0; allocator < KSYM_KMEM_ALLOCATORS; allocator++)
		mention_unnamed_sites(args, &kmem.stats[allocator]);
	return NULL;
}

static const struct command stat_command = {
	.name = "kmem stat",
	.summary = "show who allocated how much",
	.usage = "[--slab|--page] [--caller] [--alloc] [FLAGS]",
	.description =
		"Sums up the allocations in a recording of 'ksym kmem record' or 'perf kmem record'. Without\n"
		"--slab or --page it covers each allocator that was recorded. Call sites are named from the\n"
		"kernel that was recorded. -s and -l apply to the table named before them, or else to both.\n"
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
	.options = allocator_options,
	.stop_at_operand = true,
};

static int run_stat(struct kmem_args *args, struct words *words)
{
	struct ksym_error *err;

	command_parse_flags(&stat_command, args, words);
	err = ksym_filter_check(&(struct ksym_filter){ .time = args->options.time });
	if (err)
		exit(fail_usage(&stat_command, err));
	return session_finish(&args->session, print_statistics(args));
}

static bool is_allocator_flag(const char *word)
{
	return ksym_streq(word, "--slab") || ksym_streq(word, "--page");
}

/* `before` are the flags ahead of "record". Those that are not the allocators' go to record too. */
static int run_record(struct kmem_args *args, const struct words *before, struct words *after)
{
	/* The patterns also match the _node events that kernels had before 6.1. */
	static const char slab_events[] =
		"-ekmem:kmalloc*,kmem:kmem_cache_alloc*,kmem:kfree,kmem:kmem_cache_free";
	static const char page_events[] = "-ekmem:mm_page_alloc,kmem:mm_page_free";
	KSYM_AUTO(ksym_freep)
	const char **line = calloc((size_t)before->count + after->count + 8, sizeof(*line));
	const bool *allocators = args->options.allocators;
	int count = 0, own = 0;

	if (!line)
		return fail(ksym_error_nomem());
	while (own < after->count &&
	       (is_allocator_flag(after->at[own]) || ksym_streq(after->at[own], "--help") ||
		ksym_streq(after->at[own], "-h")))
		own++;
	memcpy(line, after->at, own * sizeof(*line));
	command_parse(&record_command, args, &(struct words){ (char **)line, own });

	line[count++] = "-aRc1";
	if (allocators[KSYM_KMEM_SLAB] || !allocators[KSYM_KMEM_PAGE])
		line[count++] = slab_events;
	if (allocators[KSYM_KMEM_PAGE]) {
		line[count++] = page_events;
		line[count++] = "-g";
	}
	for (int i = 0; i < before->count; i++) {
		if (!is_allocator_flag(before->at[i]))
			line[count++] = before->at[i];
	}
	for (int i = own; i < after->count; i++)
		line[count++] = after->at[i];
	line[count] = NULL;
	return cmd_record.run(&(struct words){ (char **)line, count });
}

static int run_kmem(struct words *words)
{
	struct kmem_args args = { .session.shows_no_names = true,
				  .options.progress = progress_show,
				  .layout.most_rows = { SIZE_MAX, SIZE_MAX },
				  .last_view = KSYM_KMEM_VIEWS };
	KSYM_AUTO(ksym_freep) char **typed = calloc((size_t)words->count + 1, sizeof(*typed));
	struct words before = { typed, words->count }, after;
	const char *action;

	if (!typed)
		return fail(ksym_error_nomem());
	memcpy(typed, words->at, words->count * sizeof(*typed));
	command_parse(&cmd_kmem, &args, words);
	if (!words->count)
		exit(fail_usage(&cmd_kmem, ksym_error_new("'record' or 'stat' is missing")));

	action = words->at[0];
	before.count -= words->count;
	after = (struct words){ words->at + 1, words->count - 1 };
	if (ksym_streq(action, "stat"))
		return run_stat(&args, &after);
	if (strlen(action) >= strlen("rec") && ksym_starts_with("record", action))
		return run_record(&args, &before, &after);
	exit(fail_usage(&cmd_kmem, ksym_error_new("'%s' is neither 'record' nor 'stat'", action)));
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
