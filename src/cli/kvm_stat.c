// SPDX-License-Identifier: MIT
#include "cli/kvm_stat.h"

#include "cli/analysis_command.h"
#include "output/kvm_stat.h"

struct report_args {
	struct analysis_args common;
	struct ksym_kvm_stat kvm;
	const char *order;
};

static struct ksym_error *parse_event(void *target, const char *value, bool negated KSYM_UNUSED)
{
	static const char *const names[] = { "vmexit", "mmio", "ioport", "msr" };

	for (unsigned int i = 0; i < ARRAY_SIZE(names); i++) {
		if (ksym_streq(value, names[i])) {
			*(enum ksym_kvm_event *)target = i;
			return NULL;
		}
	}
	return ksym_error_new("'%s' is none of vmexit, mmio, ioport and msr", value);
}

static struct ksym_error *parse_key(void *target, const char *value, bool negated KSYM_UNUSED)
{
	static const char *const keys[][2] = {
		{ "sample", "samples" }, { "percent_sample", "samples" },
		{ "time", "total_ns" },	 { "percent_time", "total_ns" },
		{ "max_t", "max_ns" },	 { "min_t", "min_ns" },
		{ "mean_t", "mean_ns" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (ksym_streq(value, keys[i][0])) {
			*(const char **)target = keys[i][1];
			return NULL;
		}
	}
	return ksym_error_new("'%s' is none of sample, time, max_t, min_t and mean_t", value);
}

static struct ksym_error *parse_vcpu(void *target, const char *value, bool negated KSYM_UNUSED)
{
	*(int64_t *)target = -1;
	return ksym_streq(value, "-1") ? NULL : parse_number(value, UINT32_MAX, target);
}

#define ARGS struct report_args

static const struct option_spec report_options[] = {
	OPT_CALL(0, "event", ARGS, kvm.event, "KIND", parse_event,
		 "a row for each vmexit reason (default), mmio address, ioport or msr"),
	OPT_CALL('k', "key", ARGS, order, "KEY", parse_key,
		 "sort by sample (default), time, max_t, min_t or mean_t"),
	OPT_CALL(0, "vcpu", ARGS, kvm.vcpu, "N", parse_vcpu, "only this vCPU of each guest"),
	OPT_STRING('p', NULL, ARGS, common.filter.pids, "LIST", "the same as --pid"),
	OPT_FLAG(0, "functions", ARGS, kvm.shows_functions,
		 "add the table of the guest's functions, also in JSON or without symbols"),
	OPT_GROUP(ARGS, common, analysis_options, NULL),
	OPT_END,
};

static const struct option_spec no_event_sets[] = { OPT_END };

static const struct option_spec stat_record_options[] = {
	OPT_GROUP(struct analysis_record_args, event_sets, no_event_sets, NULL),
	OPT_GROUP(struct analysis_record_args, record, record_options, NULL),
	OPT_END,
};

static const struct command record_command, report_command;

static int run_record(struct words *words)
{
	return analysis_record(&record_command, &ksym_kvm_stat_analysis, words);
}

static int run_report(struct words *words)
{
	struct report_args args = { .common.run.analysis = &ksym_kvm_stat_analysis,
				    .kvm.vcpu = -1 };
	struct ksym_analysis_run *run = &args.common.run;
	struct ksym_table_request *tables;
	int status;

	run->state = &args.kvm;
	command_parse_flags(&report_command, &args, words);
	if (args.common.raw_addresses)
		return fail_usage(&report_command,
				  ksym_error_new("--raw-ip has no meaning here; try --functions"));
	args.kvm.pids = args.common.filter.pids;
	tables = &run->requests[args.kvm.event == KSYM_KVM_VMEXIT ? KSYM_KVM_EXITS
								  : KSYM_KVM_ACCESSES];
	tables[0] = tables[1] = (struct ksym_table_request){ true, args.order, SIZE_MAX };
	tables[1].wanted = args.kvm.shows_functions || !args.common.style.json;
	status = analysis_report(&report_command, &args.common, ksym_kvm_stat_write);
	ksym_kvm_stat_free(&args.kvm);
	return status;
}

static const struct command record_command = {
	.name = "kvm stat record",
	.summary = "record the exits of guests",
	.usage = "[RECORD FLAGS] [COMMAND...]",
	.description =
		"Runs 'ksym record' with KVM's tracepoints for exits, entries and emulated accesses.\n"
		"\n"
		"    ksym kvm stat record -p \"$(pidof qemu-system-x86_64)\" sleep 10",
	.options = stat_record_options,
	.stop_at_operand = true,
	.run = run_record,
};

static const struct command report_command = {
	.name = "kvm stat report",
	.summary = "show why guests exit, and for how long",
	.usage = "[--event vmexit|mmio|ioport|msr] [FLAGS]",
	.description =
		"Sums up the time from each exit of a guest to its next entry, on Intel, AMD and arm64.\n"
		"If the guest's kernel has symbols, a second table shows the functions that caused the\n"
		"exits. -d and -S choose exits by that function.\n"
		"\n"
		"    ksym kvm --guestkallsyms kallsyms.txt stat report --event ioport -k time",
	.options = report_options,
	.run = run_report,
};

const struct command kvm_stat_command = {
	.name = "kvm stat",
	.summary = "record and sum up the exits of guests",
	.usage = "record [RECORD FLAGS] [COMMAND...]\n"
		 "report [FLAGS]",
	.description =
		"Shows why guests leave guest mode, and how long the host takes to let them go on.\n"
		"\n"
		"    ksym kvm stat record -a sleep 10\n"
		"    ksym kvm stat report",
	.options = no_event_sets,
	.subcommands = (const struct command *const[]){ &record_command, &report_command, NULL },
};
