// SPDX-License-Identifier: MIT
/* `ksym flamegraph`: draws a recording, or the difference of two. */
#include "cli/comparison.h"
#include "cli/export_args.h"
#include "cli/off_cpu_args.h"
#include "cli/output_file.h"
#include "output/flame/flame.h"
#include "perfdata/off_cpu.h"
#include "table/diff.h"
#include "table/renames.h"

struct flame_args {
	struct session flags; /* never opened */
	struct output_file output;
	struct ksym_export_filter selection;
	const char *format, *title;
	bool inverted;
	struct ksym_off_cpu_opts off_cpu;

	struct session sessions[2]; /* the subject is the last */
	size_t count;
};

#define ARGS struct flame_args

static const struct option_spec options[] = {
	OPT_STRING('o', "output", ARGS, output.path, "FILE",
		   "the file to write; - is standard output (default: flamegraph.html or .svg)"),
	OPT_STRING(0, "format", ARGS, format, "html|svg",
		   "an HTML page, or an SVG picture (default: by the file's name, else html)"),
	OPT_STRING(0, "title", ARGS, title, "TEXT", "the heading (default: the recording's name)"),
	OPT_FLAG(0, "inverted", ARGS, inverted,
		 "start from the sampled functions, and hang their callers below them"),
	OPT_OFF_CPU(ARGS, off_cpu),
	OPT_SELECTION(ARGS, selection),
	OPT_STRING('k', NULL, ARGS, flags.symbols.symbol_opts.vmlinux, "FILE",
		   "the same as --vmlinux"),
	OPT_SESSION(ARGS, flags),
	OPT_END,
};

extern const struct command cmd_flamegraph;

static bool wants_svg(const struct flame_args *args)
{
	return args->format ? ksym_streq(args->format, "svg")
			    : args->output.path && ksym_ends_with(args->output.path, ".svg");
}

static struct ksym_error *parse(struct flame_args *args, struct words *words)
{
	for (command_parse(&cmd_flamegraph, args, words); words->count;
	     command_parse(&cmd_flamegraph, args, words)) {
		if (args->count == ARRAY_SIZE(args->sessions))
			return ksym_error_new("'%s': at most two recordings", words->at[0]);
		args->sessions[args->count++] =
			(struct session){ words->at[0], args->flags.symbols };
		*words = (struct words){ words->at + 1, words->count - 1 };
	}
	if (args->count && args->flags.input)
		return ksym_error_new("name recordings either with -i or without it");
	if (!args->count)
		args->sessions[args->count++] = args->flags;

	if (args->format && !wants_svg(args) && !ksym_streq(args->format, "html"))
		return ksym_error_new("--format: '%s' is neither html nor svg", args->format);
	if (!args->output.path)
		args->output.path = wants_svg(args) ? "flamegraph.svg" : "flamegraph.html";
	KSYM_TRY(ksym_filter_check(&args->selection.filter));
	return comparison_share_flags(
		&args->flags.symbols,
		(struct session *[]){ &args->sessions[0], &args->sessions[1] }, args->count);
}

static struct session *subject_of(struct flame_args *args)
{
	return &args->sessions[args->count - 1];
}

static const char *name_of(const struct session *session)
{
	return ksym_basename(ksym_replay_path(session->replay));
}

static void describe(struct flame_args *args, struct ksym_buf *out)
{
	const struct ksym_perf_header *header = ksym_replay_header(subject_of(args)->replay);

	if (args->count > 1)
		ksym_buf_printf(out, "compared with %s", name_of(&args->sessions[0]));
	if (header->release)
		ksym_buf_printf(out, "%sLinux %s", out->len ? " · " : "", header->release);
	if (header->last_sample_time > header->first_sample_time && !args->selection.filter.time)
		ksym_buf_printf(out, "%s%.1f s", out->len ? " · " : "",
				(double)(header->last_sample_time - header->first_sample_time) /
					(double)KSYM_NSEC_PER_SEC);
	ksym_flame_put_filter(out, &args->selection);
}

static void warn_of_missing_events(struct flame_args *args, const struct ksym_folded_stacks *fold,
				   const struct ksym_profile *subject)
{
	struct ksym_log *log = subject_of(args)->symbols.symbol_opts.log;

	for (uint32_t event = 0; event < subject->totals.len; event++) {
		const struct ksym_fold_event *own = &fold->events.at[event];

		if (!subject->totals.at[event].samples)
			continue;
		if (!own->totals[KSYM_FOLD_SUBJECT].samples)
			ksym_warn(log, "'%s' is not compared: %s has no samples of it", own->name,
				  args->sessions[0].input);
		else if (wants_svg(args) && event != fold->stacks.at[0]->event)
			ksym_warn(log, "'%s' is not drawn: an SVG shows one event; see --event",
				  own->name);
	}
}

static void warn_of_baseline_events(struct flame_args *args, const struct ksym_folded_stacks *fold,
				    const struct ksym_profile *profile,
				    const struct ksym_profile *baseline)
{
	const struct session *subject = subject_of(args);
	const struct ksym_perf_header *header = ksym_replay_header(baseline->replay);

	for (uint32_t index = 0; index < baseline->totals.len; index++) {
		const struct ksym_perf_event *event = header->events.at[index];
		bool is_compared = false;

		ksym_vec_for_each(own, &fold->events)
			is_compared |= own->totals[KSYM_FOLD_BASELINE].samples &&
				       ksym_fold_pair_event(profile, own->event, baseline) == event;
		if (baseline->totals.at[index].samples && !is_compared)
			ksym_warn(subject->symbols.symbol_opts.log,
				  "'%s' is not compared: %s has no samples of it", event->name,
				  subject->input);
	}
}

/* Warns in the subtitle too, for those who are sent the graph. */
static struct ksym_error *check_overlap(struct flame_args *args,
					const struct ksym_folded_stacks *fold,
					struct ksym_buf *subtitle)
{
	double shares[KSYM_FOLD_SIDES];

	KSYM_TRY(ksym_fold_overlap(fold, KSYM_PAIR_LEAVES, shares));
	comparison_check_overlap(&args->sessions[0], shares[KSYM_FOLD_BASELINE], subject_of(args),
				 shares[KSYM_FOLD_SUBJECT]);
	if (comparison_pairs_little(shares[KSYM_FOLD_BASELINE], shares[KSYM_FOLD_SUBJECT])) {
		ksym_buf_puts(subtitle, " · few functions and threads pair");
		return NULL;
	}

	KSYM_TRY(ksym_fold_overlap(fold, KSYM_PAIR_ROOTS, shares));
	if (comparison_pairs_little(shares[KSYM_FOLD_BASELINE], shares[KSYM_FOLD_SUBJECT])) {
		ksym_warn(
			subject_of(args)->symbols.symbol_opts.log,
			"few stacks start in the same function as those of %s; record both with the same --call-graph, or compare their leaves with --inverted",
			args->sessions[0].input);
		ksym_buf_puts(subtitle, " · few stacks start in the same function");
	}
	return NULL;
}

static void warn_of_missing_stacks(struct session *session)
{
	ksym_vec_for_each(event, &ksym_replay_header(session->replay)->events) {
		if (ksym_event_has_chains(*event))
			return;
	}
	ksym_warn(session->symbols.symbol_opts.log,
		  "%s has no stacks, so no callers are drawn; record with -g",
		  ksym_replay_path(session->replay));
}

/* Whether --event selects just some of the replicas of a hybrid CPU's event. */
static bool names_core_pmu(const struct flame_args *args, const struct session *session)
{
	const struct ksym_perf_header *header = ksym_replay_header(session->replay);

	ksym_vec_for_each(event, &header->events) {
		struct ksym_perf_plain_name room;

		if (args->selection.event &&
		    ksym_starts_with((*event)->name, args->selection.event) &&
		    ksym_perf_plain_name(*event, &room) != (*event)->name)
			return true;
	}
	return false;
}

static struct ksym_error *collect(struct flame_args *args, struct session *session,
				  struct ksym_sample_log *logs, struct ksym_profile **out)
{
	struct ksym_export_filter selection = args->selection;
	/* Processes are told apart only where one can be chosen. Two recordings share no pids. */
	bool by_pid = args->count == 1 && !wants_svg(args);

	/* The baseline may call the same event by another name, but not the same PMU. */
	if (session != subject_of(args) && !names_core_pmu(args, session))
		selection.event = NULL;
	selection.merges_unmapped = true;
	selection.logs = logs;
	KSYM_TRY(ksym_export_filter_collect(&selection, session->replay,
					    KSYM_BY_COMM | (by_pid ? KSYM_BY_PID : 0), out));
	if (!(*out)->stacks.len)
		return ksym_error_new("%s has no samples to draw",
				      ksym_replay_path(session->replay));
	warn_of_missing_stacks(session);
	return NULL;
}

static struct ksym_error *draw(struct flame_args *args)
{
	KSYM_AUTO(ksym_profile_freep) struct ksym_profile *subject = NULL;
	KSYM_AUTO(ksym_profile_freep) struct ksym_profile *baseline = NULL;
	KSYM_AUTO(ksym_fold_free) struct ksym_folded_stacks fold = { 0 };
	KSYM_AUTO(ksym_renames_free) struct ksym_renames renames = { 0 };
	KSYM_AUTO(ksym_activity_free) struct ksym_activity activity = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf subtitle = { 0 };
	const struct ksym_text_sink sink = { output_write, &args->output };
	struct ksym_flame flame = { &fold, &activity, .inverted = args->inverted };

	args->off_cpu.by_state = true;
	args->off_cpu.prefers_wall_clock = !args->selection.event;
	for (size_t i = 0; i < args->count; i++) {
		KSYM_TRY(session_open_weighed(&args->sessions[i], args->off_cpu));
		KSYM_TRY(output_check_distinct(&args->output, &args->sessions[i]));
	}
	KSYM_TRY(output_open(&args->output, OUTPUT_PUBLIC));

	if (args->count > 1)
		KSYM_TRY(collect(args, &args->sessions[0], NULL, &baseline));
	if (!wants_svg(args))
		KSYM_TRY(ksym_activity_init(&activity, ksym_replay_jobs(subject_of(args)->replay)));
	KSYM_TRY(collect(args, subject_of(args), activity.logs, &subject));
	fold.keeps_origins = activity.logs;
	fold.functions.inlines = args->selection.inlines;
	if (baseline) {
		KSYM_TRY(ksym_renames_find(&renames, (struct ksym_profile *[]){ baseline, subject },
					   2));
		fold.functions.renames = &renames;
	}
	KSYM_TRY(ksym_fold_make(&fold, &args->selection, subject, baseline));
	if (!fold.stacks.len)
		return ksym_error_new("the recordings have no sampled event in common");
	warn_of_missing_events(args, &fold, subject);
	if (baseline && !args->selection.event)
		warn_of_baseline_events(args, &fold, subject, baseline);
	KSYM_TRY(ksym_activity_count(&activity, &fold));

	describe(args, &subtitle);
	if (baseline)
		KSYM_TRY(check_overlap(args, &fold, &subtitle));
	flame.title = args->title ? args->title : name_of(subject_of(args));
	flame.subtitle = ksym_buf_string(&subtitle);
	KSYM_TRY_ALLOC(!subtitle.failed);
	flame.filtered = ksym_flame_is_filtered(&args->selection.filter);
	return wants_svg(args) ? ksym_flame_write_svg(&flame, &sink)
			       : ksym_flame_write_page(&flame, &sink);
}

static int finish(struct flame_args *args, struct ksym_error *err)
{
	int status;

	if (args->count > 1) {
		args->sessions[0].names_itself = args->sessions[1].names_itself = true;
		args->sessions[0].shows_no_names = err;
		session_finish(&args->sessions[0], NULL);
	}
	status = output_finish(&args->output, subject_of(args), err);
	if (status == STATUS_OK && !args->flags.symbols.quiet &&
	    !ksym_streq(args->output.path, "-"))
		say("wrote %s", args->output.path);
	return status;
}

static int run(struct words *words)
{
	struct flame_args args = { .selection = SELECTION_INIT };
	int status = fail_usage(&cmd_flamegraph, parse(&args, words));

	if (status == STATUS_OK)
		status = finish(&args, draw(&args));
	symbol_args_free(&args.flags.symbols);
	return status;
}

const struct command cmd_flamegraph = {
	.name = "flamegraph",
	.summary = "draw a recording, or the difference of two, as a flame graph",
	.usage = "[FLAGS] [[BASELINE] FILE]",
	.description =
		"Writes one HTML file that works offline, with zoom, search, a choice of event,\n"
		"process and time range, a table of functions, and their callers and callees. Its URL\n"
		"holds the view. An SVG has zoom and search only. A frame is as wide as its share of\n"
		"the samples' periods. Its colour tells user, kernel, module, BPF and guest code\n"
		"apart. Record with -g to get stacks.\n"
		"\n"
		"With two recordings, the colour shows how each share has changed since the first.\n"
		"Symbol flags between the files serve the file after them; otherwise they serve both.\n"
		"\n"
		"    ksym record -g -- make && ksym flamegraph\n"
		"    ksym flamegraph before.data after.data -o change.svg",
	.options = options,
	.stop_at_operand = true,
	.run = run,
};
