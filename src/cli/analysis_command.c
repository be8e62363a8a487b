// SPDX-License-Identifier: MIT
#include "cli/analysis_command.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "analysis/hints.h"
#include "cli/terminal.h"
#include "output/table_text.h"
#include "space/reason.h"

/* Parsing overwrites the words, so a trial parse needs a copy. */
static char **copy_words(const struct words *words)
{
	char **copy = calloc((size_t)words->count + 1, sizeof(*copy));

	if (!copy)
		exit(fail(ksym_error_nomem()));
	return memcpy(copy, words->at, words->count * sizeof(*copy));
}

const char *take_subcommand(const struct command *command, void *scratch, struct words *words)
{
	KSYM_AUTO(ksym_freep) char **copy = copy_words(words);
	struct words rest = { copy, words->count };
	char **name;

	command_parse(command, scratch, &rest);
	if (!rest.count)
		return NULL;
	name = &words->at[words->count-- - rest.count];
	memmove(name, name + 1, rest.count * sizeof(*name));
	return copy[0];
}

struct choice {
	const struct option_spec *flags;
	unsigned int sets; /* a bit for each */
};

static struct ksym_error *note_set(void *context, const struct option_spec *spec,
				   const char *value KSYM_UNUSED, bool negated)
{
	struct choice *choice = context;

	for (unsigned int i = 0; choice->flags[i].kind; i++) {
		if (spec == &choice->flags[i])
			choice->sets = (choice->sets & ~(1U << i)) | (unsigned int)!negated << i;
	}
	return NULL;
}

/* Bits for the event sets. */
struct chosen_sets {
	unsigned int named, wanted; /* by a flag; that, or by default */
	unsigned int missing;	    /* the kernel lacks their tracepoints */
};

static void drop_needless_chains(const struct ksym_event_set *set, struct ksym_events *events)
{
	for (size_t i = events->last_parsed; set->without_chains && i < events->list.len; i++) {
		if (fnmatch(set->without_chains, events->list.at[i].name, 0) == 0)
			events->list.at[i].terms.call_graph.mode = KSYM_CALL_GRAPH_NONE;
	}
}

static struct ksym_error *add_set(const struct ksym_analysis *analysis, unsigned int index,
				  struct record_args *args, struct chosen_sets *sets)
{
	const struct ksym_event_set *set = &analysis->event_sets[index];
	struct ksym_error *err = ksym_events_parse(&args->events, set->events);

	sets->wanted |= 1U << index;
	if (!err)
		drop_needless_chains(set, &args->events);
	if (!err || !set->probes_replace_events)
		return err;
	sets->missing |= 1U << index;
	ksym_error_free(err);
	return NULL;
}

/* The events come before the other flags are parsed, since --filter and -G apply to them. */
static struct ksym_error *add_events(const struct command *command,
				     const struct ksym_analysis *analysis,
				     const struct words *words, struct record_args *args,
				     struct chosen_sets *sets)
{
	const struct parse_rules rules = { command->options, true, note_set, command->name };
	KSYM_AUTO(ksym_freep) char **copy = copy_words(words);
	struct choice choice = { command->options[0].group };
	struct ksym_sampling *sampling = &args->recorder.sampling;
	bool help;

	KSYM_TRY(options_parse(&rules, &choice, &(struct words){ copy, words->count }, &help));

	args->recorder.target.all_cpus = !analysis->follows_workload;
	args->events.starts_in_reverse = analysis->starts_in_reverse;
	sampling->raw = true;
	sampling->period = 1;
	sets->named = choice.sets;
	for (unsigned int i = 0; !help && i < KSYM_MAX_EVENT_SETS; i++) {
		if (!((choice.sets ?: 1) & 1U << i))
			continue;
		KSYM_TRY(add_set(analysis, i, args, sets));
		if (analysis->event_sets[i].needs_chains)
			sampling->call_graph.mode = KSYM_CALL_GRAPH_FP;
	}
	return NULL;
}

/* A probe that another recording still uses stays, and that recording removes it. */
static void remove_probes(struct record_args *record)
{
	struct analysis_record_args *args =
		container_of(record, struct analysis_record_args, record);

	ksym_vec_for_each(probe, &args->probes.list)
		ksym_error_free(ksym_probe_events_remove(record->events.tracefs.text, probe));
	ksym_probe_definitions_free(&args->probes);
}

/* A kernel may lack kprobes or the function. The probe may also exist already. */
static struct ksym_error *add_probe(struct analysis_record_args *args,
				    const struct ksym_event_set *set,
				    const struct ksym_analysis_probe *probe)
{
	struct ksym_probe_definition definition = { KSYM_ANALYSIS_PROBE_GROUP, probe->event,
						    probe->function, probe->arguments,
						    .on_return = probe->on_return };
	KSYM_AUTO(ksym_freep) char *name = ksym_format("%s:%s", definition.group, probe->event);
	KSYM_AUTO(ksym_error_freep) struct ksym_error *refusal = NULL, *absence = NULL;
	struct ksym_events *events = &args->record.events;

	KSYM_TRY_ALLOC(name && ksym_vec_push(&args->probes.list, definition));
	refusal = ksym_probe_events_add(events->tracefs.text,
					&(struct ksym_probe_definitions){ { &definition, 1 } });
	absence = ksym_events_parse(events, name);
	if (absence && args->record.symbols.verbose)
		say("%s() is not recorded: %s", probe->function,
		    ksym_error_message(refusal ?: absence));
	if (!absence)
		drop_needless_chains(set, events);
	return NULL;
}

static struct ksym_error *add_probes(struct analysis_record_args *args,
				     const struct ksym_event_set *set, bool is_needed)
{
	const struct ksym_analysis_probe *probe = set->probes;
	size_t before = args->record.events.list.len;

	if (args->record.dry_run)
		return NULL;
	for (; !args->no_probes && probe && probe->event; probe++)
		KSYM_TRY(add_probe(args, set, probe));
	if (is_needed && args->record.events.list.len == before)
		return ksym_error_new("%s cannot be opened, and no kprobes can replace them",
				      set->events);
	return NULL;
}

/*
 * A task's or a cgroup's own tracepoints fire when it leaves a CPU, but not when it is woken or
 * comes back. Those of some CPUs miss the wake-ups and switches on the others.
 */
static void follow_switches(struct record_args *args)
{
	__auto_type target = &args->recorder.target;

	if (target->all_cpus && !target->pids && !target->tids && !target->user && !target->cpus &&
	    !args->cgroups)
		return;
	target->all_cpus = false;
	args->recorder.sampling.switch_events = true;
	ksym_vec_for_each(event, &args->events.list) {
		event->is_cpu_wide |=
			ksym_streq(event->name, "sched:sched_waking") ||
			(target->cpus && ksym_streq(event->name, "sched:sched_wakeup_new"));
		if (event->is_cpu_wide && args->cgroups)
			event->cgroup = "";
	}
}

int analysis_record(const struct command *command, const struct ksym_analysis *analysis,
		    struct words *words)
{
	struct analysis_record_args args = { 0 };
	struct chosen_sets sets = { 0 };
	struct ksym_error *err;

	record_args_init(&args.record);
	err = add_events(command, analysis, words, &args.record, &sets);
	if (err)
		exit(fail_usage(command, err));
	command_parse(command, &args, words);

	if (analysis->needs_switches)
		follow_switches(&args.record);
	if (analysis->pairs_by_thread && args.record.recorder.target.cpus)
		args.record.recorder.sampling.switch_events = true;
	args.record.on_close = remove_probes;
	for (unsigned int i = 0; !err && i < KSYM_MAX_EVENT_SETS; i++) {
		const struct ksym_event_set *set = &analysis->event_sets[i];

		if (set->is_default && !sets.named)
			err = add_set(analysis, i, &args.record, &sets);
		if (!err && (set->probes_replace_events ? sets.missing : sets.wanted) & 1U << i)
			err = add_probes(&args, set, sets.missing & sets.named & 1U << i);
	}
	if (err) {
		remove_probes(&args.record);
		exit(fail(err));
	}
	return record_run(command, &args.record, words);
}

#define ARGS struct analysis_args

const struct option_spec analysis_options[] = {
	OPT_FLAG(0, "stdio", ARGS, stdio, "print text (the default)"),
	OPT_FLAG(0, "raw-ip", ARGS, raw_addresses, "in text, show call sites as addresses"),
	OPT_FLAG(0, "json", ARGS, style.json, "print each row as a line of JSON"),
	OPT_FLAG(0, "tui", ARGS, run.browsable, "open the tables in the browser"),
	OPT_BROWSER(ARGS, annotate),
	OPT_FILTER(ARGS, filter),
	OPT_SESSION(ARGS, session),
	OPT_END,
};

/* The session's summary would count the tracepoints' addresses, not the rows' call sites. */
static struct ksym_error *say_unnamed_sites(const struct analysis_args *args)
{
	const struct ksym_profile *profile = args->run.profile;
	KSYM_AUTO(ksym_freep) bool *seen = calloc(profile->frame_count + 1, sizeof(*seen));
	KSYM_AUTO(ksym_buf_free) struct ksym_buf hint = { 0 };
	const struct ksym_frame *site = NULL;
	size_t count = 0, unnamed = 0;

	KSYM_TRY_ALLOC(seen);
	ksym_vec_for_each(stack, &profile->stacks) {
		const struct ksym_frame *leaf = (*stack)->leaf;

		if (!leaf->address) /* the analysis found no call site */
			continue;
		count += !seen[leaf->id];
		unnamed += !seen[leaf->id] && !leaf->name;
		seen[leaf->id] = true;
		if (!leaf->name && (!site || leaf->address < site->address))
			site = leaf;
	}
	if (!site)
		return NULL;
	ksym_hint_put(&hint, &args->session.symbols.symbol_opts, profile->replay,
		      &(struct ksym_miss_stat){ site->location.image, site->mode,
						site->answer.reason, .trust = site->answer.trust });
	pager_stop();
	say("%zu of %zu %s have no name: %s; %s", unnamed, count, args->sites ?: "call sites",
	    ksym_reason_text(site->answer.reason), ksym_buf_string(&hint));
	return NULL;
}

static struct ksym_error *show(struct analysis_args *args, analysis_text_fn *put_text)
{
	const struct ksym_profile_opts opts = { .filter = args->filter,
						.progress = args->run.emit ? NULL : progress_show };
	const struct ksym_text_sink sink = { args->output.path ? output_write : stdout_write,
					     &args->output };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	struct ksym_analysis_run *run = &args->run;

	if (!args->session.replay)
		KSYM_TRY(session_open(&args->session));
	if (args->output.path) {
		KSYM_TRY(output_check_distinct(&args->output, &args->session));
		KSYM_TRY(output_open(&args->output, OUTPUT_WITH_ADDRESSES));
	}
	if (run->emit)
		pager_start();
	KSYM_TRY(ksym_analysis_collect(run, args->session.replay, opts));
	progress_clear();
	if (run->browsable) {
		struct ksym_browser_opts browser = { .tables = run->tables,
						     .style = &args->style,
						     .annotate = args->annotate };

		KSYM_TRY(browse_profile(browser, &args->session, run->profile));
	} else {
		if (!run->emit && !args->output.path)
			pager_start();
		KSYM_TRY(args->style.json ? ksym_tables_print(run->profile, &run->tables, NULL,
							      &args->style, &sink)
					  : put_text(run, args->raw_addresses, &text));
		KSYM_TRY(ksym_text_flush(&sink, &text));
	}
	if (!run->any_wanted && !args->session.symbols.quiet) {
		pager_stop();
		say("%s has nothing to count, or the filters leave it all out",
		    ksym_replay_path(run->replay));
	}
	if (run->unpaired && !args->session.symbols.quiet) {
		static const char *const waits[] = { "wait is left out", "waits are left out" };
		const char *const *words =
			run->analysis->unpaired[0] ? run->analysis->unpaired : waits;

		pager_stop();
		say("%s: %" PRIu64
		    " %s, as the start or the end was lost or lies outside the recording",
		    ksym_replay_path(run->replay), run->unpaired, words[run->unpaired != 1]);
	}
	ksym_vec_for_each(table, &run->tables) {
		if (ksym_view_has_flag(table->view, KSYM_COLUMN_BY_ADDRESS) &&
		    !args->raw_addresses && !args->session.symbols.quiet)
			return say_unnamed_sites(args);
	}
	return NULL;
}

int analysis_report(const struct command *command, struct analysis_args *args,
		    analysis_text_fn *put_text)
{
	bool wants_text =
		args->stdio || args->raw_addresses || args->style.json || args->output.path;
	struct ksym_error *err = ksym_filter_check(&args->filter);

	if (!err && args->run.browsable)
		err = browse_choose(wants_text, &args->run.browsable);
	if (err)
		exit(fail_usage(command, err));
	args->style.colour = !args->output.path && stdout_wants_colour();
	args->session.shows_no_names = true;
	err = show(args, put_text);
	ksym_analysis_run_free(&args->run);
	return args->output.path ? output_finish(&args->output, &args->session, err)
				 : session_finish(&args->session, err);
}
