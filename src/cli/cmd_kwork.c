// SPDX-License-Identifier: MIT
/* `ksym kwork`: records interrupts, softirqs and work queues, and shows their times. */
#include "cli/analysis_command.h"
#include "cli/terminal.h"
#include "output/kwork.h"

struct kwork_args {
	struct analysis_args common;
	struct ksym_kwork kwork;
	struct ksym_buf order;
};

extern const struct command cmd_kwork;

static bool is_word(const char *name, const char *word, size_t len)
{
	return strncmp(name, word, len) == 0 && !name[len];
}

static struct ksym_error *parse_classes(void *target, const char *value, bool negated KSYM_UNUSED)
{
	unsigned int *classes = target;

	*classes = 0;
	ksym_for_each_word(word, len, value) {
		unsigned int class = 0;

		while (class < KSYM_KWORK_CLASSES &&
		       !is_word(ksym_kwork_classes[class][0], word, len))
			class ++;
		if (class == KSYM_KWORK_CLASSES)
			return ksym_error_new("'%.*s' is none of irq, softirq, workqueue and sched",
					      (int)len, word);
		*classes |= 1U << class;
	}
	return *classes ? NULL : ksym_error_new("the list is empty");
}

static struct ksym_error *parse_order(void *target, const char *value, bool negated KSYM_UNUSED)
{
	static const char *const keys[][2] = {
		{ "runtime", "total_ns" }, { "rate", "total_ns" }, { "avg", "avg_ns" },
		{ "max", "max_ns" },	   { "count", "count" },
	};
	struct ksym_buf *order = target;

	order->len = 0;
	ksym_for_each_word(word, len, value) {
		size_t i = 0;

		while (i < ARRAY_SIZE(keys) && !is_word(keys[i][0], word, len))
			i++;
		if (i == ARRAY_SIZE(keys))
			return ksym_error_new("'%.*s' is none of runtime, rate, avg, max and count",
					      (int)len, word);
		ksym_buf_printf(order, "%s%s", order->len ? "," : "", keys[i][1]);
	}
	return NULL;
}

#define ARGS struct kwork_args

static const struct option_spec options[] = {
	OPT_CALL('k', "kwork", ARGS, kwork.classes, "LIST", parse_classes,
		 "only these of irq, softirq, workqueue and sched"),
	OPT_FLAG('f', "force", ARGS, common.session.symbols.symbol_opts.force,
		 "read a recording that belongs to another user"),
	OPT_COUNT('v', "verbose", ARGS, common.session.symbols.verbose,
		  "say which symbol files are used"),
	OPT_REFUSED('D', "dump-raw-trace", "use 'ksym script -D'"),
	OPT_END,
};

static const struct option_spec line_options[] = {
	OPT_STRING('n', "name", ARGS, kwork.name, "NAME", "only this one, such as TIMER or eth0"),
	OPT_STRING('k', NULL, ARGS, common.session.symbols.symbol_opts.vmlinux, "FILE",
		   "as --vmlinux"),
	OPT_GROUP(ARGS, common, analysis_options, NULL),
	OPT_REFUSED('b', "use-bpf", "run 'ksym kwork record' first"),
	OPT_REFUSED('g', "call-graph", "'ksym script' shows the call chains"),
	OPT_REFUSED(0, "max-stack", NULL),
	OPT_END,
};

static const struct option_spec sorted_options[] = {
	OPT_CALL('s', "sort", ARGS, order, "KEYS", parse_order,
		 "sort by runtime, avg, max or count"),
	OPT_GROUP(ARGS, common, line_options, NULL),
	OPT_END,
};

static const struct option_spec report_options[] = {
	OPT_FLAG('S', "with-summary", ARGS, kwork.with_summary, "add the totals"),
	OPT_GROUP(ARGS, common, sorted_options, NULL),
	OPT_END,
};

_Static_assert(offsetof(ARGS, common) == 0, "the groups' offsets count from this field");

static const struct option_spec no_event_sets[] = { OPT_END };

static const struct option_spec kwork_record_options[] = {
	OPT_GROUP(struct analysis_record_args, event_sets, no_event_sets, NULL),
	OPT_GROUP(struct analysis_record_args, record, record_options, NULL),
	OPT_END,
};

static const struct command record_command = {
	.name = "kwork record",
	.summary = "record interrupts, softirqs, work queues and switches",
	.usage = "[RECORD FLAGS] [COMMAND...]",
	.description =
		"Runs 'ksym record' on the whole system, with the tracepoints that -k chooses.\n"
		"\n"
		"    ksym kwork -k irq,softirq record sleep 5",
	.options = kwork_record_options,
	.stop_at_operand = true,
};

static const struct command report_command = {
	.name = "kwork report",
	.summary = "show how long each handler ran",
	.usage = "[FLAGS]",
	.description = "Sums up the time from entry to exit, for each handler on each CPU.\n"
		       "\n"
		       "    ksym kwork report -s max",
	.options = report_options,
};

static const struct command latency_command = {
	.name = "kwork latency",
	.summary = "show how long softirqs and work items waited",
	.usage = "[FLAGS]",
	.description =
		"A delay lasts from raising a softirq, or activating a work item, until it runs.\n"
		"\n"
		"    ksym kwork latency -n NET_RX",
	.options = sorted_options,
};

static const struct command timehist_command = {
	.name = "kwork timehist",
	.summary = "show each run of a handler",
	.usage = "[FLAGS]",
	.description = "Prints a line whenever a handler ends, with its run time and its delay.\n"
		       "\n"
		       "    ksym kwork timehist -C 0",
	.options = line_options,
};

static const struct command top_command = {
	.name = "kwork top",
	.summary = "show each thread's time on the CPU, without interrupts",
	.usage = "[FLAGS]",
	.description = "Divides the CPUs' time among threads, interrupts, softirqs and idleness.\n"
		       "\n"
		       "    ksym kwork top",
	.options = sorted_options,
};

static int run_record(unsigned int classes, struct words *words)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf events = { 0 };
	struct ksym_analysis analysis = ksym_kwork_analysis;

	for (unsigned int class = 0; class < KSYM_KWORK_CLASSES; class ++) {
		if (classes & 1U << class)
			ksym_buf_printf(&events, "%s%s", events.len ? "," : "",
					ksym_kwork_classes[class][1]);
	}
	analysis.event_sets[0].events = ksym_buf_string(&events);
	return analysis_record(&record_command, &analysis, words);
}

static int run_report(const struct command *command, struct kwork_args *args, struct words *words)
{
	struct ksym_analysis_run *run = &args->common.run;
	struct ksym_kwork *kwork = &args->kwork;

	command_parse_flags(command, args, words);
	if (args->common.raw_addresses || (command == &timehist_command && run->browsable))
		return fail_usage(command, ksym_error_new("%s has no meaning here",
							  run->browsable ? "--tui" : "--raw-ip"));
	if (command == &top_command && (args->common.filter.dsos || args->common.filter.symbols))
		return fail_usage(command, ksym_error_new("-d and -S have no meaning here"));
	kwork->table = command == &top_command	     ? KSYM_KWORK_THREADS
		       : command == &latency_command ? KSYM_KWORK_DELAY
						     : KSYM_KWORK_RUNTIME;
	if (command == &timehist_command) {
		kwork->put_line =
			args->common.style.json ? ksym_kwork_put_line_json : ksym_kwork_put_line;
		run->emit = stdout_write;
	}
	run->requests[kwork->table] = (struct ksym_table_request){
		!run->emit, args->order.len ? ksym_buf_string(&args->order) : NULL, SIZE_MAX
	};
	return analysis_report(command, &args->common, ksym_kwork_write);
}

static int run_kwork(struct words *words)
{
	struct kwork_args args = { .common.run = { &ksym_kwork_analysis, &args.kwork },
				   .kwork.classes = ~0U };
	const struct command *const *command = cmd_kwork.subcommands;
	struct words rest;
	int status;

	command_parse(&cmd_kwork, &args, words);
	while (words->count && *command &&
	       !is_subcommand(words->at[0], command_last_word(*command)))
		command++;
	if (!words->count || !*command)
		return fail_usage(
			&cmd_kwork,
			ksym_error_new("give 'record', 'report', 'latency', 'timehist' or 'top'"));
	rest = (struct words){ words->at + 1, words->count - 1 };
	if (*command == &record_command)
		return run_record(args.kwork.classes, &rest);
	status = run_report(*command, &args, &rest);
	ksym_kwork_free(&args.kwork);
	ksym_buf_free(&args.order);
	return status;
}

const struct command cmd_kwork = {
	.name = "kwork",
	.summary = "record interrupts, softirqs and work queues, and show their times",
	.usage = "[-k LIST] record [RECORD FLAGS] [COMMAND...]\n"
		 "[-k LIST] report|latency|timehist|top [FLAGS]",
	.description =
		"Shows how long the kernel's deferred work ran and waited. A work item is named by\n"
		"its function, in modules too.\n"
		"\n"
		"    ksym kwork record sleep 5\n"
		"    ksym kwork report",
	.options = options,
	.stop_at_operand = true,
	.subcommands =
		(const struct command *const[]){ &record_command, &report_command, &latency_command,
						 &timehist_command, &top_command, NULL },
	.run = run_kwork,
};
