// SPDX-License-Identifier: MIT
/* `ksym mem`: records loads and stores, and shows them by data address, source and cost. */
#include "cli/memory_command.h"

extern const struct command cmd_mem;

#define ARGS struct memory_record_args
#define SAMPLING(field) record.recorder.sampling.field

static const struct option_spec own_record_options[] = {
	OPT_CALL('t', "type", ARGS, ops, "TYPES", parse_memory_ops,
		 "load or store (default: both)"),
	OPT_CALL('e', "event", ARGS, ops, "EVENTS", parse_memory_ops,
		 "the same by perf's names: ldlat-loads, ldlat-stores or mem-ldst"),
	OPT_UINT(0, "ldlat", ARGS, latency, "CYCLES",
		 "only loads that take at least this long (default: 30 on Intel, all on AMD)"),
	OPT_FLAG('K', "all-kernel", ARGS, SAMPLING(all_kernel), "only the kernel's accesses"),
	OPT_FLAG('U', "all-user", ARGS, SAMPLING(all_user), "only those of user code"),
	OPT_FLAG('p', "phys-data", ARGS, SAMPLING(phys_data), "also the physical address"),
	OPT_GROUP(ARGS, record, record_options, NULL),
	OPT_END,
};

static int run_record(struct words *words);
static int run_report(struct words *words);

static const struct command record_command = {
	.name = "mem record",
	.summary = "sample loads and stores",
	.usage = "[FLAGS] [-- RECORD FLAGS] [COMMAND...]",
	.description =
		"Runs 'ksym record' with the events of this CPU that sample loads and stores: Intel's PEBS or\n"
		"AMD's IBS. It takes the flags of 'ksym record'; after --, the letters -e, -p and -t have\n"
		"their meaning there.\n"
		"\n"
		"    ksym mem record -t load --ldlat 50 ./server\n"
		"    ksym mem record -K -a sleep 5",
	.options = own_record_options,
	.stop_at_operand = true,
	.run = run_record,
};

static const struct command report_command = {
	.name = "mem report",
	.summary = "show the accesses by cost, source and variable",
	.usage = "[FLAGS]",
	.description =
		"Runs 'ksym report --mem-mode', in which a sample counts with its weight: the cycles that the\n"
		"access took. It takes the flags of 'ksym report', but -p and -t are those below.\n"
		"\n"
		"    ksym mem report --sort mem,member\n"
		"    ksym mem report -t store --sort symbol,symbol_daddr",
	.options = memory_report_options,
	.run = run_report,
};

static int run_record(struct words *words)
{
	return memory_record(&record_command, words);
}

static int run_report(struct words *words)
{
	return memory_report(&report_command, words);
}

/* These may stand before the subcommand, which parses them again. */
struct shared_args {
	const char *text;
	bool flag;
	unsigned int count;
};

static const struct option_spec shared_options[] = {
	OPT_STRING('t', "type", struct shared_args, text, "TYPES", "load or store (default: both)"),
	OPT_FLAG('p', "phys-data", struct shared_args, flag, "record or show physical addresses"),
	OPT_FLAG(0, "data-page-size", struct shared_args, flag, "record or show page sizes"),
	OPT_STRING('C', "cpu", struct shared_args, text, "LIST", "these CPUs, as in 0,4-7"),
	OPT_COUNT('v', "verbose", struct shared_args, count, "say more"),
	OPT_STRING('i', "input", struct shared_args, text, "FILE", "for report: the recording"),
	OPT_FLAG('f', "force", struct shared_args, flag, "for report: as in 'ksym report'"),
	OPT_END,
};

static int run_mem(struct words *words)
{
	return memory_dispatch(&cmd_mem, &(struct shared_args){ 0 }, words);
}

const struct command cmd_mem = {
	.name = "mem",
	.summary = "record and show loads and stores, by variable and cost",
	.usage = "[FLAGS] record [FLAGS] [COMMAND...]\n"
		 "[FLAGS] report [FLAGS]",
	.description =
		"Shows which data the code waits for: the variable and member, the level of the memory\n"
		"hierarchy that had it, and the cycles that the access took.\n"
		"\n"
		"    ksym mem record -a sleep 5\n"
		"    ksym mem report --sort member,mem",
	.options = shared_options,
	.stop_at_operand = true,
	.subcommands = (const struct command *const[]){ &record_command, &report_command, NULL },
	.run = run_mem,
};
