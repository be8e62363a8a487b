// SPDX-License-Identifier: MIT
#include "cli/analysis_record.h"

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

/* The events come before the other flags are parsed, since --filter and -G apply to them. */
static struct ksym_error *add_events(const struct command *command,
				     const struct ksym_analysis *analysis,
				     const struct words *words, struct record_args *args)
{
	const struct parse_rules rules = { command->options, true, note_set };
	KSYM_AUTO(ksym_freep) char **copy = calloc((size_t)words->count + 1, sizeof(*copy));
	struct choice choice = { command->options[0].group };
	struct ksym_sampling *sampling = &args->recorder.sampling;
	bool help;

	KSYM_TRY_ALLOC(copy);
	memcpy(copy, words->at, words->count * sizeof(*copy));
	KSYM_TRY(options_parse(&rules, &choice, &(struct words){ copy, words->count }, &help));

	args->recorder.target.all_cpus = sampling->raw = true;
	sampling->period = 1;
	for (unsigned int i = 0; !help && analysis->event_sets[i].list; i++) {
		if (!((choice.sets ?: 1) & 1U << i))
			continue;
		KSYM_TRY(ksym_events_parse(&args->events, analysis->event_sets[i].list));
		if (analysis->event_sets[i].needs_chains)
			sampling->call_graph.mode = KSYM_CALL_GRAPH_FP;
	}
	return NULL;
}

int analysis_record(const struct command *command, const struct ksym_analysis *analysis,
		    struct words *words)
{
	struct analysis_record_args args = { 0 };
	struct ksym_error *err;

	record_args_init(&args.record);
	err = add_events(command, analysis, words, &args.record);
	if (err)
		exit(fail_usage(command, err));
	command_parse(command, &args, words);
	return record_run(command, &args.record, words);
}
