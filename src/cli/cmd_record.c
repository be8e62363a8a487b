// SPDX-License-Identifier: MIT
/* `ksym record`: records a profile that carries its kernel's symbols. */
#include "cli/record_args.h"

extern const struct command cmd_record;

static int run_record(struct words *words)
{
	struct record_args args;

	record_args_init(&args);
	command_parse(&cmd_record, &args, words);
	return record_run(&cmd_record, &args, words);
}

const struct command cmd_record = {
	.name = "record",
	.summary = "record a profile that carries its kernel's symbols",
	.usage = "[FLAGS] [--] WORKLOAD [ARGS]\n"
		 "[FLAGS] [-a | -C LIST | -p LIST | -t LIST | -u USER] [-- WORKLOAD [ARGS]]",
	.description =
		"Samples a workload, running processes or the whole machine into perf.data. The file\n"
		"holds the kernel's symbols and each module load and unload, so ksym names its kernel\n"
		"code on any machine, even if the recorder was killed. perf reads it too.\n"
		"\n"
		"Recording ends when the workload or the watched processes do, or at SIGINT or\n"
		"SIGTERM. With no target and no workload, it watches all CPUs. The exit status is the\n"
		"workload's. An earlier perf.data becomes perf.data.old once the workload has started.\n"
		"\n"
		"    ksym record -g -- make -j8\n"
		"    ksym record -a -g --self-contained -- sleep 10\n"
		"    ksym record --off-cpu -p 1234\n"
		"    ksym record -e kmem:kmalloc --filter 'bytes_req > 4096' -p 1234",
	.options = record_options,
	.stop_at_operand = true,
	.run = run_record,
};
