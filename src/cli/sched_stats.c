// SPDX-License-Identifier: MIT
#include "cli/sched_stats.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "cli/output_file.h"
#include "cli/terminal.h"
#include "perfdata/compose.h"
#include "perfdata/writer.h"
#include "record/host_features.h"
#include "record/workload.h"
#include "stat/schedstat.h"

#define COUNTERS "/proc/schedstat"
#define SWITCH "/proc/sys/kernel/sched_schedstats"

struct stats_args {
	struct session session;
	struct output_file output;
	struct ksym_intervals cpus;
	struct ksym_schedstat stats[2];
};

static struct ksym_error *parse_cpus(void *cpus, const char *value, bool negated KSYM_UNUSED)
{
	return ksym_intervals_parse(cpus, value);
}

#define ARGS struct stats_args

static const struct option_spec options[] = {
	OPT_CALL('C', "cpu", ARGS, cpus, "LIST", parse_cpus, "only these CPUs, as in 0,4-7"),
	OPT_STRING('o', "output", ARGS, output.path, "FILE",
		   "where to write (default: perf.data for 'record', else standard output)"),
	OPT_STRING('i', "input", ARGS, session.input, "FILE",
		   "for 'report', the recording (default: perf.data)"),
	OPT_FLAG('f', "force", ARGS, session.symbols.symbol_opts.force,
		 "read a recording that belongs to another user"),
	OPT_END,
};

static struct ksym_error *take_reading(struct ksym_schedstat *stats)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };
	struct ksym_error *err;

	KSYM_TRY(ksym_file_load(COUNTERS, KSYM_FILE_STRING, &text));
	err = ksym_schedstat_parse(stats, (char *)text.data);
	return err ? ksym_error_wrap(err, COUNTERS) : NULL;
}

static struct ksym_error *set_counting(bool on)
{
	KSYM_AUTO(ksym_closep) int fd = open(SWITCH, O_WRONLY | O_CLOEXEC);

	if (fd < 0)
		return ksym_error_os(errno, "the counters are off, and " SWITCH " cannot be set");
	return ksym_write_all(fd, SWITCH, on ? "1" : "0", 1);
}

/* Ends with the workload, or at a signal. */
static struct ksym_error *run_between_readings(struct ksym_schedstat *stats,
					       struct ksym_workload *workload,
					       const sigset_t *signals)
{
	siginfo_t info;

	KSYM_TRY(take_reading(stats));
	if (workload->pid)
		KSYM_TRY(ksym_workload_start(workload, -1));
	while (!(workload->pid && ksym_workload_check_exit(workload)) &&
	       (sigwaitinfo(signals, &info) < 0 || info.si_signo == SIGCHLD))
		;
	return take_reading(stats);
}

/* Signals stay blocked, so that none keeps the kernel's switch from being restored. */
static struct ksym_error *measure(struct ksym_schedstat *stats, char *const *argv)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
	KSYM_AUTO(ksym_blob_free) struct ksym_blob setting = { 0 };
	struct ksym_workload workload = { 0 };
	sigset_t signals;
	bool is_off;

	if (access(COUNTERS, F_OK))
		return ksym_error_new("there is no " COUNTERS
				      "; the kernel needs CONFIG_SCHEDSTATS");
	KSYM_TRY(ksym_file_load(SWITCH, KSYM_FILE_STRING, &setting));
	is_off = setting.data[0] == '0';
	if (*argv)
		KSYM_TRY(ksym_workload_fork(&workload, argv, false));

	sigemptyset(&signals);
	for (const int *signal = (const int[]){ SIGINT, SIGTERM, SIGHUP, SIGCHLD, 0 }; *signal;
	     signal++)
		sigaddset(&signals, *signal);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	err = is_off ? set_counting(true) : NULL;
	if (!err) {
		err = run_between_readings(stats, &workload, &signals);
		if (is_off)
			ksym_error_free(set_counting(false));
	}
	if (*argv) {
		ksym_workload_signal(&workload, SIGTERM);
		ksym_workload_reap(&workload);
	}
	return KSYM_TAKE(err);
}

static struct ksym_error *record(struct stats_args *args, const struct words *workload)
{
	KSYM_AUTO(ksym_perf_header_free) struct ksym_perf_header header = { 0 };
	KSYM_AUTO(ksym_perf_writer_freep) struct ksym_perf_writer *writer = NULL;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf records = { 0 };
	const struct ksym_outfile *file = &args->output.file;
	const struct perf_event_attr dummy = ksym_dummy_attr();

	KSYM_TRY(measure(args->stats, workload->at));
	KSYM_TRY(ksym_perf_compose_event(&header, &dummy, "dummy", 0, NULL, 0));
	KSYM_TRY(ksym_describe_host(&header, workload->count, (const char *const *)workload->at));
	KSYM_TRY(ksym_schedstat_encode(args->stats, &args->cpus, &header, &records));
	KSYM_TRY(ksym_perf_writer_new(
		&header,
		&(struct ksym_perf_writer_options){ file->fd, file->path, !file->temporary },
		&writer));
	KSYM_TRY(ksym_perf_writer_put_plain(writer, records.data, records.len));
	return ksym_perf_writer_finish(writer);
}

static struct ksym_error *load(struct stats_args *args, const char *path,
			       struct ksym_schedstat *stats)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;

	args->session.input = path;
	KSYM_TRY(session_open_reader(&args->session, &reader));
	KSYM_TRY(output_check_distinct(&args->output, &args->session));
	return ksym_schedstat_read(stats, reader);
}

static struct ksym_error *print(struct stats_args *args, const struct ksym_schedstat *other)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	KSYM_TRY(ksym_schedstat_print(args->stats, other, &args->cpus, &text));
	KSYM_TRY_ALLOC(!text.failed);
	return output_write(&args->output, text.data, text.len);
}

static struct ksym_error *act(struct stats_args *args, const char *action,
			      const struct words *operands)
{
	KSYM_TRY(output_open(&args->output, OUTPUT_PUBLIC));
	if (!action)
		return measure(args->stats, operands->at) ?: print(args, NULL);
	if (ksym_streq(action, "record"))
		return record(args, operands);
	if (ksym_streq(action, "report"))
		return load(args, args->session.input, args->stats) ?: print(args, NULL);
	KSYM_TRY(load(args, operands->count ? operands->at[0] : "perf.data.old", &args->stats[0]));
	KSYM_TRY(load(args, operands->count > 1 ? operands->at[1] : "perf.data", &args->stats[1]));
	return print(args, &args->stats[1]);
}

static int run(struct words *words)
{
	static const char *const actions[] = { "record", "report", "diff", NULL };
	const char *action =
		words->count && ksym_name_in_list(words->at[0], actions) ? words->at[0] : NULL;
	struct words rest = { words->at + !!action, words->count - !!action };
	bool is_record = action && ksym_streq(action, "record");
	bool is_report = action && ksym_streq(action, "report");
	struct stats_args args = { .output.path = is_record ? "perf.data" : "-" };
	int most_operands = !action || is_record ? INT32_MAX : is_report ? 0 : 2, status;

	command_parse(&sched_stats_command, &args, &rest);
	if (rest.count > most_operands)
		return fail_usage(&sched_stats_command, ksym_error_new("unexpected argument '%s'",
								       rest.at[most_operands]));
	if (args.session.input && !is_report)
		return fail_usage(&sched_stats_command,
				  ksym_error_new("-i goes only with 'report'"));
	status = output_finish(&args.output, &args.session, act(&args, action, &rest));
	if (is_record && !status)
		fprintf(stderr, "[ perf sched stats: Wrote samples to %s ]\n", args.output.path);
	ksym_schedstat_free(&args.stats[0]);
	ksym_schedstat_free(&args.stats[1]);
	ksym_vec_free(&args.cpus);
	return status;
}

const struct command sched_stats_command = {
	.name = "sched stats",
	.summary = "show how the counters of /proc/schedstat grow",
	.usage = "[FLAGS] [COMMAND...]\n"
		 "record [FLAGS] [COMMAND...]\n"
		 "report [FLAGS]\n"
		 "diff [FLAGS] [OLD [NEW]]",
	.description =
		"Reads the scheduler's counters of each CPU and domain before and after a command, or\n"
		"until it is interrupted. It turns kernel.sched_schedstats on for that time.\n"
		"\n"
		"    ksym sched stats sleep 5\n"
		"    ksym sched stats record -o new.data make; ksym sched stats diff old.data new.data",
	.options = options,
	.stop_at_operand = true,
	.run = run,
};
