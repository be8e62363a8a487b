/* SPDX-License-Identifier: MIT */
/* What `ksym mem` and `ksym c2c` share: recording loads and stores, and their two subcommands. */
#ifndef KSYM_CLI_MEMORY_COMMAND_H
#define KSYM_CLI_MEMORY_COMMAND_H

#include "cli/record_args.h"
#include "event/memory.h"

struct memory_record_args {
	struct record_args record;
	uint8_t ops; /* PERF_MEM_OP_LOAD and PERF_MEM_OP_STORE; 0: both */
	unsigned int latency;
};

/* For OPT_CALL on a uint8_t: "load,store", or perf's names of the events, as PERF_MEM_OP_*. */
option_fn parse_memory_ops;

/* The command's options are for a struct memory_record_args. Returns the exit status. */
int memory_record(const struct command *command, struct words *words);

/* Runs the first subcommand for "record" and the second for "report". */
int memory_dispatch(const struct command *command, void *scratch, struct words *words);

/* In cmd_report.c: `report --mem-mode`, with the flags that `mem report` spells differently. */
extern const struct option_spec memory_report_options[];
int memory_report(const struct command *command, struct words *words);

#endif
