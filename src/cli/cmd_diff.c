// SPDX-License-Identifier: MIT
/* `ksym diff`: compares recordings, function by function. */
#include "cli/comparison.h"
#include "cli/off_cpu_args.h"
#include "cli/table_args.h"
#include "cli/terminal.h"
#include "output/diff_text.h"
#include "perfdata/off_cpu.h"
#include "replay/labels.h"
#include "table/renames.h"
#include "table/wait_keys.h"

struct recording {
	struct session session;
	struct ksym_profile *profile;
	char *time;
};

struct diff_args {
	struct symbol_args symbols;
	struct ksym_filter filter;
	struct table_args table;
	struct ksym_diff_opts opts;
	struct ksym_diff_style style;
	struct ksym_renames renames;
	struct ksym_off_cpu_opts off_cpu;

	struct recording *recordings;
	size_t count;
	bool has_default_baseline, no_noise;
	struct ksym_error *usage_error; /* one that shows only once a recording is open */
};

static struct ksym_error *set_method(void *target, const char *value, bool negated KSYM_UNUSED)
{
	static const char *const names[] = { "delta-abs", "delta", "ratio" };
	struct ksym_diff_opts *opts = target;
	KSYM_AUTO(ksym_freep) char *weights = NULL;
	char *second;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		opts->method = (enum ksym_diff_method)i;
		if (ksym_streq(value, names[i]))
			return NULL;
	}
	if (!ksym_starts_with(value, "wdiff:") || !strchr(value, ','))
		return ksym_error_new("'%s' is not delta, delta-abs, ratio or wdiff:W1,W2", value);

	opts->method = KSYM_DIFF_WEIGHTED;
	KSYM_TRY_ALLOC(weights = strdup(value + strlen("wdiff:")));
	second = strchr(weights, ',');
	*second++ = '\0';
	KSYM_TRY(parse_number(weights, UINT32_MAX, &opts->baseline_weight));
	return parse_number(second, UINT32_MAX, &opts->weight);
}

#define ARGS struct diff_args

static const struct option_spec sample_options[] = {
	OPT_STRING('d', "dsos", ARGS, filter.dsos, "LIST", "samples in these objects"),
	OPT_STRING('C', "comms", ARGS, filter.comms, "LIST", "threads with these names"),
	OPT_STRING('S', "symbols", ARGS, filter.symbols, "LIST", "samples in these functions"),
	OPT_STRING(0, "cpu", ARGS, filter.cpus, "LIST", "these CPUs"),
	OPT_STRING(0, "pid", ARGS, filter.pids, "LIST", "these processes"),
	OPT_STRING(0, "tid", ARGS, filter.tids, "LIST", "these threads"),
	OPT_STRING(0, "time", ARGS, filter.time, "RANGES",
		   "as for report; a colon separates the ranges of one recording from the next's"),
	OPT_FLAG(0, "no-host", ARGS, filter.no_host, "leave out the host's samples"),
	OPT_FLAG(0, "no-guest", ARGS, filter.no_guest, "leave out guests' samples"),
	OPT_END,
};

static const struct option_spec options[] = {
	OPT_CALL('c', "compute", ARGS, opts, "METHOD", set_method,
		 "delta-abs (default) or delta of the shares, ratio of the periods, or wdiff:W1,W2 "
		 "for period * W2 - baseline's period * W1"),
	OPT_UINT('o', "order", ARGS, opts.order, "N",
		 "order the rows by recording N's change; 0: by the baseline (default: 1)"),
	OPT_FLAG('b', "baseline-only", ARGS, opts.baseline_only,
		 "leave out rows that the baseline lacks"),
	OPT_STRING('s', "sort", ARGS, table.view.flags.sort, "KEYS",
		   "what pairs rows, as for report (default: dso,symbol)"),
	OPT_FLAG('p', "period", ARGS, style.periods, "add the periods"),
	OPT_FLAG('F', "formula", ARGS, style.formula, "add how each change was computed"),
	OPT_FLAG(0, "no-noise", ARGS, no_noise,
		 "do not mark the changes that are within sampling noise"),
	OPT_STRING('t', "field-separator", ARGS, table.style.separator, "TEXT",
		   "put this between cells"),
	OPT_CALL(0, "percentage", ARGS, table, "relative|absolute", table_args_set_percentage,
		 "whether shares are of the filtered samples or of all (default: absolute)"),
	OPT_FLAG('f', "force", ARGS, symbols.symbol_opts.force,
		 "read recordings that belong to another user"),
	OPT_COUNT('v', "verbose", ARGS, symbols.verbose, "say which files are used"),
	OPT_FLAG('q', "quiet", ARGS, symbols.quiet, "print no titles and no warnings"),
	OPT_ANY(OPTION_GROUP, 0, NULL, 0, NULL, "Which samples", .group = sample_options),
	OPT_OFF_CPU(ARGS, off_cpu),
	OPT_SYMBOLS(ARGS, symbols),
	OPT_REFUSED('m', "modules", "modules are always named"),
	OPT_REFUSED('D', "dump-raw-trace", "use 'ksym report -D'"),
	OPT_REFUSED(0, "stream", NULL),
	OPT_REFUSED(0, "cycles-hist", NULL),
	OPT_END,
};

extern const struct command cmd_diff;

static struct ksym_error *share_symbol_flags(struct diff_args *args)
{
	KSYM_AUTO(ksym_freep) struct session **sessions = calloc(args->count, sizeof(sessions[0]));

	KSYM_TRY_ALLOC(sessions);
	for (size_t i = 0; i < args->count; i++)
		sessions[i] = &args->recordings[i].session;
	return comparison_share_flags(&args->symbols, sessions, args->count);
}

static void add_recording(struct diff_args *args, const char *path)
{
	args->recordings[args->count++].session = (struct session){ path, args->symbols };
}

static struct ksym_error *split_times(struct diff_args *args)
{
	const char *rest = args->filter.time;
	bool one_for_each = rest && strchr(rest, ':');

	for (size_t i = 0; rest && i < args->count; i++) {
		size_t len = strcspn(rest, ":");

		KSYM_TRY_ALLOC(!len || (args->recordings[i].time = strndup(rest, len)));
		if (one_for_each)
			rest = rest[len] ? rest + len + 1 : NULL;
	}
	return one_for_each && rest
		       ? ksym_error_new("--time has more parts than there are recordings")
		       : NULL;
}

static struct ksym_error *parse(struct diff_args *args, struct words *words)
{
	args->recordings = calloc((size_t)words->count + 2, sizeof(*args->recordings));
	KSYM_TRY_ALLOC(args->recordings);
	for (command_parse(&cmd_diff, args, words); words->count;
	     command_parse(&cmd_diff, args, words)) {
		add_recording(args, words->at[0]);
		*words = (struct words){ words->at + 1, words->count - 1 };
	}

	if (!args->count)
		add_recording(args, "perf.data");
	if (args->count == 1) {
		args->recordings[args->count++] = args->recordings[0];
		args->recordings[0].session.input = "perf.data.old";
		args->has_default_baseline = true;
	}
	if (args->opts.order >= args->count)
		return ksym_error_new("--order %u: there are only recordings 0 to %zu",
				      args->opts.order, args->count - 1);
	KSYM_TRY(split_times(args));
	for (size_t i = 0; i < args->count; i++) {
		args->filter.time = args->recordings[i].time;
		KSYM_TRY(ksym_filter_check(&args->filter));
	}
	return share_symbol_flags(args);
}

static struct ksym_error *read_recording(struct diff_args *args, struct recording *recording)
{
	struct ksym_profile_opts opts = { .filter = args->filter };
	const struct ksym_view *view = &args->table.view;

	opts.filter.time = recording->time;
	ksym_wait_keys_set_opts(&view->flags, &args->off_cpu);
	KSYM_TRY(session_open_weighed(&recording->session, args->off_cpu));
	if (ksym_replay_off_cpu_event(recording->session.replay))
		args->table.view.own_columns = ksym_wait_columns;
	args->usage_error = table_args_prepare(&args->table, recording->session.replay, &opts);
	if (!args->usage_error && (!view->keys.len || view->keys.len != view->columns.len))
		args->usage_error = ksym_error_new("--sort takes keys here, such as dso,symbol");
	if (args->usage_error)
		return NULL;

	opts.details |= KSYM_BY_COMM; /* to find the main program */
	KSYM_TRY(ksym_profile_collect(recording->session.replay, &opts, &recording->profile));
	if (!recording->profile->stacks.len)
		return ksym_error_new("%s has no samples to compare", recording->session.input);
	return NULL;
}

/* Gives functions and objects the names that pair them across the recordings. */
static struct ksym_error *pair_names(struct diff_args *args)
{
	KSYM_AUTO(ksym_freep)
	struct ksym_profile **profiles = calloc(args->count, sizeof(profiles[0]));
	KSYM_AUTO(ksym_freep)
	struct ksym_replay **replays = calloc(args->count, sizeof(replays[0]));

	KSYM_TRY_ALLOC(profiles && replays);
	for (size_t side = 0; side < args->count; side++) {
		profiles[side] = args->recordings[side].profile;
		replays[side] = profiles[side]->replay;
	}
	KSYM_TRY(ksym_replay_label_frames(replays, args->count));
	args->table.view.renames = &args->renames;
	return ksym_renames_find(&args->renames, profiles, args->count);
}

static const struct ksym_perf_header *header_of(const struct diff_args *args, size_t side)
{
	return ksym_replay_header(args->recordings[side].session.replay);
}

static void say_unpaired(const struct diff_args *args, const struct ksym_perf_event *event,
			 size_t side)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf names = { 0 };

	ksym_vec_for_each(other, &header_of(args, side)->events)
		ksym_buf_printf(&names, "%s'%s'", names.len ? ", " : "", (*other)->name);
	if (!args->symbols.quiet)
		say("'%s' is not compared: %s has only %s", event->name,
		    args->recordings[side].session.input, ksym_buf_string(&names));
}

/* Fills `tables`, or leaves the last NULL if a recording lacks the event. */
static struct ksym_error *make_tables(struct diff_args *args, const struct ksym_perf_event *event,
				      struct ksym_rows **tables)
{
	for (size_t side = 0; side < args->count; side++) {
		const struct ksym_perf_event *own =
			side ? ksym_diff_pair_event(header_of(args, 0), event,
						    header_of(args, side))
			     : event;

		if (!own) {
			say_unpaired(args, event, side);
			return NULL;
		}
		KSYM_TRY(ksym_rows_new(args->recordings[side].profile, &args->table.view,
				       (struct ksym_event_range){ own->index, 1 }, NULL,
				       &tables[side]));
	}
	return NULL;
}

static struct ksym_error *print_tables(struct diff_args *args, struct ksym_rows *const *tables,
				       size_t *printed)
{
	KSYM_AUTO(ksym_diff_free) struct ksym_diff diff = { args->opts, tables, args->count };

	KSYM_TRY(ksym_diff_pair_rows(&diff));
	if (!diff.rows.len)
		return NULL;
	for (size_t side = 1; !*printed && side < args->count; side++) {
		double of_baseline, of_side;

		ksym_diff_overlap(&diff, side, &of_baseline, &of_side);
		comparison_check_overlap(&args->recordings[0].session, of_baseline,
					 &args->recordings[side].session, of_side);
	}
	if ((*printed)++)
		KSYM_TRY(stdout_write(NULL, "\n", 1));
	return ksym_diff_print(&diff, &args->style, &(struct ksym_text_sink){ stdout_write });
}

static struct ksym_error *compare_event(struct diff_args *args, const struct ksym_perf_event *event,
					size_t *printed)
{
	KSYM_AUTO(ksym_freep) struct ksym_rows **tables = calloc(args->count, sizeof(tables[0]));
	struct ksym_error *err;

	KSYM_TRY_ALLOC(tables);
	/* Every wait is recorded, so its time has no sampling noise. */
	args->style.no_noise = args->no_noise || ksym_event_times_waits(event);
	err = make_tables(args, event, tables);
	if (!err && tables[args->count - 1])
		err = print_tables(args, tables, printed);
	for (size_t side = 0; side < args->count; side++)
		ksym_rows_free(tables[side]);
	return err;
}

static struct ksym_error *compare(struct diff_args *args)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf unused = { 0 };
	size_t printed = 0;

	if (args->has_default_baseline && access(args->recordings[0].session.input, F_OK))
		return ksym_error_new("%s: %s; record a second time, or name two recordings",
				      args->recordings[0].session.input, strerror(errno));
	args->table.style.quiet = args->symbols.quiet;
	/* An empty --fields leaves out the overhead columns, so that only the keys remain. */
	args->table.view.flags.fields = "";
	if (!args->table.view.flags.sort)
		args->table.view.flags.sort = "+";
	for (size_t side = 0; side < args->count; side++) {
		KSYM_TRY(read_recording(args, &args->recordings[side]));
		if (args->usage_error)
			return NULL;
	}
	KSYM_TRY(pair_names(args));

	ksym_table_style_hide_filtered(&args->table.style, &args->table.view, &args->filter,
				       &unused);
	args->style.table = args->table.style;
	args->style.list_files = args->symbols.verbose;
	pager_start();
	ksym_vec_for_each(event, &header_of(args, 0)->events) {
		if (!ksym_perf_event_is_dummy(*event) &&
		    ksym_replay_shows_event(args->recordings[0].session.replay, *event))
			KSYM_TRY(compare_event(args, *event, &printed));
	}
	return printed ? NULL : ksym_error_new("the recordings have no sampled event in common");
}

static int finish(struct diff_args *args, struct ksym_error *err)
{
	bool failed = err || args->usage_error;
	int status = STATUS_OK;

	for (struct recording *each = args->recordings; each < args->recordings + args->count;
	     each++) {
		ksym_profile_free(each->profile);
		each->session.shows_no_names = failed;
		each->session.names_itself = true;
		status = session_finish(&each->session, NULL) ?: status;
	}
	return fail_usage(&cmd_diff, args->usage_error) ?: fail(err) ?: status;
}

static int run(struct words *words)
{
	struct diff_args args = { .table = TABLE_ARGS_INIT, .opts.order = 1 };
	int status;

	args.table.view.flags.default_sort = "dso,symbol";
	args.table.children = CHOICE_NO;
	args.table.view.graph.style = KSYM_GRAPH_NONE;
	args.table.view.by_name = true;
	status = fail_usage(&cmd_diff, parse(&args, words));
	if (status == STATUS_OK)
		status = finish(&args, compare(&args));

	for (size_t i = 0; i < args.count; i++)
		free(args.recordings[i].time);
	free(args.recordings);
	ksym_renames_free(&args.renames);
	symbol_args_free(&args.symbols);
	return status;
}

const struct command cmd_diff = {
	.name = "diff",
	.summary = "compare recordings, function by function",
	.usage = "[FLAGS] [[BASELINE] FILE...]",
	.description =
		"Compares each recording with the first: without names, perf.data with\n"
		"perf.data.old. Rows pair by name, and each recording is named from its own kernel,\n"
		"so two boots or two builds compare function by function. Samples without a name\n"
		"make one row for each object. cpu-clock pairs with task-clock.\n"
		"\n"
		"A ~ marks a difference that chance alone would give more than once in 100 times.\n"
		"\n"
		"Symbol flags between the files apply to the files after them; otherwise to all.\n"
		"\n"
		"    ksym diff before.data after.data\n"
		"    ksym diff -c ratio --kallsyms old.txt old.data --kallsyms new.txt new.data",
	.options = options,
	.stop_at_operand = true,
	.run = run,
};
