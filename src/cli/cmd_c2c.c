// SPDX-License-Identifier: MIT
/* `ksym c2c`: finds the cache lines that CPUs contend for, and the members that share them. */
#include "cli/analysis_command.h"
#include "cli/memory_command.h"
#include "output/c2c.h"

extern const struct command cmd_c2c;

#define ARGS struct memory_record_args
#define SAMPLING(field) record.recorder.sampling.field

static const struct option_spec own_record_options[] = {
	OPT_CALL('e', "event", ARGS, ops, "EVENTS", parse_memory_ops,
		 "ldlat-loads, ldlat-stores or mem-ldst (default: loads and stores)"),
	OPT_UINT('l', "ldlat", ARGS, latency, "CYCLES",
		 "only loads that take at least this long (default: 30 on Intel, all on AMD)"),
	OPT_FLAG('k', "all-kernel", ARGS, SAMPLING(all_kernel), "only the kernel's accesses"),
	OPT_FLAG('u', "all-user", ARGS, SAMPLING(all_user), "only those of user code"),
	OPT_GROUP(ARGS, record, record_options, NULL),
	OPT_END,
};

#undef ARGS

struct c2c_args {
	struct analysis_args common;
	struct ksym_c2c c2c;
	bool full_symbols;
};

static struct ksym_error *parse_display(void *target, const char *value, bool negated KSYM_UNUSED)
{
	static const char *const names[KSYM_C2C_SUMS] = { [KSYM_C2C_HITM] = "tot",
							  [KSYM_C2C_LOCAL_HITM] = "lcl",
							  [KSYM_C2C_REMOTE_HITM] = "rmt",
							  [KSYM_C2C_PEER] = "peer" };

	for (enum ksym_c2c_count count = 0; count < KSYM_C2C_SUMS; count++) {
		if (names[count] && ksym_streq(names[count], value)) {
			*(enum ksym_c2c_count *)target = count;
			return NULL;
		}
	}
	return ksym_error_new("'%s' is not tot, lcl, rmt or peer", value);
}

#define ARGS struct c2c_args

static const struct option_spec report_options[] = {
	OPT_CALL(
		'd', "display", ARGS, c2c.display, "KIND", parse_display,
		"rank the lines by all HITMs (tot), local (lcl) or remote ones (rmt), or by hits in "
		"a peer's cache (peer) (default: tot; peer on Arm)"),
	OPT_STRING('c', "coalesce", ARGS, c2c.coalesce, "KEYS",
		   "what tells the accesses at one offset apart: pid, tid, cpu, iaddr, dso "
		   "(default: iaddr)"),
	OPT_FLAG(0, "stats", ARGS, c2c.totals_only, "print only the totals"),
	OPT_FLAG(0, "show-all", ARGS, c2c.show_all,
		 "also lines with under 0.1% of the HITMs, or with stores alone"),
	OPT_FLAG(0, "double-cl", ARGS, c2c.double_line,
		 "take two adjacent lines as one, as the prefetcher may"),
	OPT_FLAG(0, "no-source", ARGS, c2c.no_source, "leave out source lines"),
	OPT_FLAG(0, "full-symbols", ARGS, full_symbols, "print whole names, as ksym always does"),
	OPT_STRING('k', NULL, ARGS, common.session.symbols.symbol_opts.vmlinux, "FILE",
		   "the same as --vmlinux"),
	OPT_REFUSED('N', "node-info", "try -c cpu,iaddr"),
	OPT_REFUSED('g', "call-graph", "the browser has the call graphs; try --tui"),
	OPT_REFUSED(0, "stitch-lbr", NULL),
	OPT_REFUSED(0, "raw-ip", NULL),
	OPT_GROUP(ARGS, common, analysis_options, NULL),
	OPT_END,
};

static int run_record(struct words *words);
static int run_report(struct words *words);

static const struct command record_command = {
	.name = "c2c record",
	.summary = "sample loads and stores",
	.usage = "[FLAGS] [-- RECORD FLAGS] [COMMAND...]",
	.description =
		"Records what 'ksym mem record' does. It takes the flags of 'ksym record'; after --, the\n"
		"letters -e, -k and -u have their meaning there.\n"
		"\n"
		"    ksym c2c record -a -g sleep 5",
	.options = own_record_options,
	.stop_at_operand = true,
	.run = run_record,
};

static const struct command report_command = {
	.name = "c2c report",
	.summary = "show the contended cache lines, their readers and their writers",
	.usage = "[FLAGS]",
	.description =
		"Ranks cache lines by HITMs: loads that found the line modified in another CPU's cache. For\n"
		"each line it names the members that were accessed, who read and wrote them and from which\n"
		"code, and says whether the sharing is false.\n"
		"\n"
		"    ksym c2c report -c tid,iaddr",
	.options = report_options,
	.run = run_report,
};

static int run_record(struct words *words)
{
	return memory_record(&record_command, words);
}

static struct ksym_error *put_text(const struct ksym_analysis_run *run,
				   bool raw_addresses KSYM_UNUSED, struct ksym_buf *out)
{
	return ksym_c2c_write(run, out);
}

static int run_report(struct words *words)
{
	struct c2c_args args = { .common = { .session.rereads = true, .sites = "code addresses" } };
	int status;

	command_parse_flags(&report_command, &args, words);
	if (args.c2c.totals_only && (args.common.style.json || args.common.run.browsable))
		return fail_usage(&report_command, ksym_error_new("--stats prints only text"));
	status = fail_usage(&report_command, ksym_c2c_init(&args.c2c, &args.common.run));
	if (!status)
		status = analysis_report(&report_command, &args.common, put_text);
	ksym_c2c_free(&args.c2c);
	return status;
}

/* It may stand before the subcommand, which parses it again. */
static const struct option_spec shared_options[] = {
	OPT_ANY(OPTION_COUNT, 'v', "verbose", 0, NULL, "say more"),
	OPT_END,
};

static int run_c2c(struct words *words)
{
	return memory_dispatch(&cmd_c2c, &(unsigned int){ 0 }, words);
}

const struct command cmd_c2c = {
	.name = "c2c",
	.summary = "find contended cache lines, and the members that share them",
	.usage = "record [FLAGS] [COMMAND...]\n"
		 "report [FLAGS]",
	.description =
		"Shows the cache lines that CPUs keep taking from each other, with the variable and member at\n"
		"each offset, and tells false sharing from true sharing.\n"
		"\n"
		"    ksym c2c record -a sleep 5\n"
		"    ksym c2c report",
	.options = shared_options,
	.stop_at_operand = true,
	.subcommands = (const struct command *const[]){ &record_command, &report_command, NULL },
	.run = run_c2c,
};
