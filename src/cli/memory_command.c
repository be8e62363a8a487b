// SPDX-License-Identifier: MIT
#include "cli/memory_command.h"

#include "cli/analysis_command.h"

struct ksym_error *parse_memory_ops(void *target, const char *value, bool negated KSYM_UNUSED)
{
	static const struct {
		const char *name;
		uint8_t ops;
	} known[] = {
		{ "load", PERF_MEM_OP_LOAD },
		{ "store", PERF_MEM_OP_STORE },
		{ "ldlat-loads", PERF_MEM_OP_LOAD },
		{ "ldlat-stores", PERF_MEM_OP_STORE },
		{ "mem-ldst", PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE },
	};

	for (const char *word = value;; word++) {
		size_t len = strcspn(word, ","), i = 0;

		while (i < ARRAY_SIZE(known) &&
		       (strlen(known[i].name) != len || strncmp(known[i].name, word, len) != 0))
			i++;
		if (i == ARRAY_SIZE(known))
			return ksym_error_new(
				"'%.*s' is not load, store, ldlat-loads, ldlat-stores "
				"or mem-ldst",
				(int)len, word);
		*(uint8_t *)target |= known[i].ops;
		word += len;
		if (!*word)
			return NULL;
	}
}

int memory_record(const struct command *command, struct words *words)
{
	struct memory_record_args args = { 0 };
	struct ksym_sampling *sampling = &args.record.recorder.sampling;
	struct command recorder = *command;
	struct ksym_memory_events wanted;
	int status;

	record_args_init(&args.record);
	sampling->cpu = true;
	command_parse(command, &args, words);
	/* As in perf, flags after "--" are those of `record`, where -p and -t name tasks. */
	recorder.options = record_options;
	if (words->count && words->at[0][0] == '-')
		command_parse(&recorder, &args.record, words);

	wanted = (struct ksym_memory_events){ .loads = args.ops != PERF_MEM_OP_STORE,
					      .stores = args.ops != PERF_MEM_OP_LOAD,
					      .one_level =
						      sampling->all_kernel || sampling->all_user,
					      .latency = args.latency };
	status = fail(ksym_events_add_memory(&args.record.events, &wanted));
	if (!status)
		return record_run(command, &args.record, words);
	record_args_free(&args.record);
	return status;
}

int memory_dispatch(const struct command *command, void *scratch, struct words *words)
{
	const char *name = take_subcommand(command, scratch, words);

	if (!name)
		return fail_usage(command, ksym_error_new("'record' or 'report' is missing"));
	for (const struct command *const *sub = command->subcommands; *sub; sub++) {
		if (strlen(name) >= strlen("rec") &&
		    ksym_starts_with(command_last_word(*sub), name))
			return (*sub)->run(words);
	}
	return fail_usage(command, ksym_error_new("'%s' is neither 'record' nor 'report'", name));
}
