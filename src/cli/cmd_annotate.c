// SPDX-License-Identifier: MIT
/* `ksym annotate`: a function's instructions, with their samples and source lines. */
#include "cli/browse.h"
#include "cli/terminal.h"
#include "output/annotation.h"

struct annotate_args {
	struct session session;
	struct ksym_filter filter;
	struct ksym_annotate_opts opts;
	struct ksym_annotation_style style;
	const char *symbol;
	double percent_limit;
	bool stdio, modules, show_samples, show_period, skip_missing;
};

static struct ksym_error *set_percent_type(void *target, const char *value, bool negated)
{
	static const char *const types[] = { "local-period", "local-hits", "global-period",
					     "global-hits" };
	struct ksym_annotation_style *style = target;

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (negated || ksym_streq(value, types[i])) {
			style->by_samples = i & 1;
			style->of_event = i & 2;
			return NULL;
		}
	}
	return ksym_error_new("'%s' is none of local-period, local-hits, global-period and "
			      "global-hits",
			      value);
}

#define ARGS struct annotate_args

static const struct option_spec options[] = {
	OPT_STRING('s', "symbol", ARGS, symbol, "NAME", "the function to annotate"),
	OPT_FLAG(0, "stdio", ARGS, stdio, "print addresses and every share (the default)"),
	OPT_FLAG(0, "stdio2", ARGS, style.compact, "print offsets and arrows for jumps instead"),
	OPT_FLAG('l', "print-line", ARGS, style.summary, "start with the hottest source lines"),
	OPT_FLAG('P', "full-paths", ARGS, style.full_paths, "do not shorten the names of files"),
	OPT_FLAG('n', "show-nr-samples", ARGS, show_samples, "show numbers of samples"),
	OPT_FLAG(0, "show-total-period", ARGS, show_period, "show sums of periods"),
	OPT_CALL(0, "percent-type", ARGS, style, "TYPE", set_percent_type,
		 "local-period (the default), local-hits, global-period or global-hits"),
	OPT_DOUBLE(0, "percent-limit", ARGS, percent_limit, "PERCENT",
		   "leave out functions with less than this share of their event"),
	OPT_FLAG(0, "no-source", ARGS, opts.no_source, "print no source lines"),
	OPT_FLAG(0, "asm-raw", ARGS, style.raw_bytes, "show each instruction's bytes"),
	OPT_GROUP(ARGS, opts, objdump_options, NULL),
	OPT_FLAG(0, "skip-missing", ARGS, skip_missing,
		 "do not warn of functions whose code is missing"),
	OPT_STRING('k', NULL, ARGS, session.symbols.symbol_opts.vmlinux, "FILE",
		   "the same as --vmlinux"),
	OPT_FLAG('m', "modules", ARGS, modules, "read modules too, as is always done",
		 .flags = OPTION_HIDDEN),
	OPT_REFUSED(0, "tui", "use the browser of ksym report"),
	OPT_REFUSED(0, "gtk", NULL),
	OPT_REFUSED(0, "group", "each event is annotated by itself"),
	OPT_REFUSED(0, "prefix", "use --prefix-map OLD=NEW"),
	OPT_REFUSED(0, "prefix-strip", "use --prefix-map OLD=NEW"),
	OPT_REFUSED(0, "ignore-vmlinux", NULL),
	OPT_REFUSED(0, "itrace", NULL),
	OPT_REFUSED(0, "data-type", NULL),
	OPT_REFUSED('D', "dump-raw-trace", NULL),
	OPT_SESSION(ARGS, session),
	OPT_FILTER(ARGS, filter),
	OPT_END,
};

struct outcome {
	size_t printed;
	struct ksym_error *first_failure;
};

static void free_outcome(struct outcome *outcome)
{
	ksym_error_free(outcome->first_failure);
}

/* If a function's code is missing, the other functions are still printed. */
static struct ksym_error *print_function(struct annotate_args *args,
					 const struct ksym_profile *profile,
					 struct ksym_annotator *annotator,
					 const struct ksym_hot_function *function,
					 struct outcome *outcome)
{
	KSYM_AUTO(ksym_annotation_free) struct ksym_annotation annotation = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	err = ksym_annotate(annotator, function, &annotation);
	if (!err) {
		ksym_annotation_count(&annotation, profile, &(struct ksym_zoom){ 0 });
		if (outcome->printed++)
			ksym_buf_putc(&text, '\n');
		KSYM_TRY(ksym_annotation_write(profile, &annotation, &args->style, &text));
		return stdout_write(NULL, text.data, text.len);
	}
	if (ksym_error_code(err) == ENOMEM)
		return KSYM_TAKE(err);

	err = ksym_error_wrap(err, "cannot annotate %s",
			      args->symbol ? function->name : function->start.image->dso);
	if (!outcome->first_failure)
		outcome->first_failure = KSYM_TAKE(err);
	else if (!args->skip_missing &&
		 !ksym_streq(ksym_error_message(err), ksym_error_message(outcome->first_failure)))
		ksym_warn(&args->session.symbols.log, "%s", ksym_error_message(err));
	return NULL;
}

static struct ksym_error *annotate(struct annotate_args *args)
{
	struct ksym_profile_opts opts = { .filter = args->filter, .progress = progress_show };
	KSYM_AUTO(ksym_profile_freep) struct ksym_profile *profile = NULL;
	KSYM_AUTO(ksym_vec_free) struct ksym_hot_functions functions = { 0 };
	KSYM_AUTO(ksym_annotator_freep) struct ksym_annotator *annotator = NULL;
	KSYM_AUTO(free_outcome) struct outcome outcome = { 0 };
	const char *path;

	KSYM_TRY(session_open(&args->session));
	KSYM_TRY(ksym_profile_collect(args->session.replay, &opts, &profile));
	progress_clear();
	KSYM_TRY(ksym_hot_functions_collect(profile, &functions));
	KSYM_TRY(ksym_annotator_new(args->session.replay, &args->opts, &annotator));

	args->style.colour = stdout_wants_colour();
	pager_start();
	ksym_vec_for_each(function, &functions) {
		double total = (double)profile->totals.at[function->event].period;
		bool wanted = 100.0 * (double)function->period >= args->percent_limit * total;

		if (wanted && args->symbol)
			KSYM_TRY(ksym_hot_function_is(function, args->symbol, &wanted));
		if (wanted)
			KSYM_TRY(print_function(args, profile, annotator, function, &outcome));
	}

	if (outcome.first_failure && !outcome.printed)
		return KSYM_TAKE(outcome.first_failure);
	if (outcome.first_failure && !args->skip_missing)
		ksym_warn(&args->session.symbols.log, "%s",
			  ksym_error_message(outcome.first_failure));
	if (outcome.printed)
		return NULL;
	path = ksym_replay_path(args->session.replay);
	return ksym_error_new("%s: no samples in %s%s", path,
			      args->symbol ? args->symbol : "any named function",
			      args->percent_limit > 0 ? " reach --percent-limit" : "");
}

extern const struct command cmd_annotate;

static int run(struct words *words)
{
	struct annotate_args args = { 0 };

	command_parse(&cmd_annotate, &args, words);
	if (words->count > !args.symbol)
		return fail_usage(&cmd_annotate, ksym_error_new("name one function at most"));
	if (args.show_samples && args.show_period)
		return fail_usage(&cmd_annotate,
				  ksym_error_new("-n and --show-total-period exclude each other"));
	if (words->count)
		args.symbol = words->at[0];

	if (args.show_samples || args.show_period)
		args.style.weight = args.show_samples ? KSYM_SHOW_SAMPLES : KSYM_SHOW_PERIOD;
	args.style.source = !args.opts.no_source;
	args.style.mangled = args.session.symbols.no_demangle;
	args.opts.no_lines = args.opts.no_source && !args.style.summary;
	return session_finish(&args.session, annotate(&args));
}

const struct command cmd_annotate = {
	.name = "annotate",
	.summary = "show a function's instructions with their samples and source lines",
	.usage = "[FLAGS] [FUNCTION]",
	.description =
		"Disassembles a function, and shows each instruction's share of its samples, with\n"
		"source lines between them and the targets of calls and jumps named. Without a name\n"
		"it shows every function that has samples, the hottest first.\n"
		"\n"
		"Kernel code comes from vmlinux or the module's file, else from the recording's\n"
		"kcore, else from /proc/kcore if the recorded boot is still running. It runs\n"
		"objdump, or the cross objdump of the recording's architecture.\n"
		"\n"
		"    ksym annotate -k vmlinux --source ~/linux vfs_read\n"
		"    ksym annotate --module-path . -l -d '[mydriver]'",
	.options = options,
	.run = run,
};
