// SPDX-License-Identifier: MIT
/* Runs the recorder for a command: its signals, its closing messages and its exit status. */
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/escape.h"
#include "base/file.h"
#include "cli/record_args.h"

#define MEGABYTES(bytes) ((double)(bytes) / (1 << 20))

static struct ksym_recorder *running;
static volatile sig_atomic_t ending_signal;

static const int ending_signals[] = { SIGINT, SIGTERM, SIGHUP };

static void on_signal(int number)
{
	if (number == SIGUSR2) {
		ksym_recorder_switch(running);
	} else {
		ending_signal = number;
		ksym_recorder_stop(running);
	}
}

static void set_handlers(void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART }, before;

	for (size_t i = 0; i < ARRAY_SIZE(ending_signals); i++) {
		sigaction(ending_signals[i], NULL, &before);
		/* Only nohup is obeyed: scripts send SIGINT to jobs that would ignore it. */
		if (ending_signals[i] != SIGHUP || before.sa_handler != SIG_IGN)
			sigaction(ending_signals[i], &action, NULL);
	}
	action.sa_handler = handler == SIG_DFL ? SIG_IGN : handler;
	sigaction(SIGUSR2, &action, NULL);
}

/* Dies by the signal that ended the workload or the recording, without a core dump. */
static int die_by(int number)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	signal(number, SIG_DFL);
	raise(number);
	return 128 + number;
}

/* Scripts look for these lines by perf's name. */
static void print_status(const char *before, const char *path, const char *after)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf shown = { 0 };

	ksym_buf_put_printable(&shown, path);
	fprintf(stderr, "[ perf record: %s%s%s ]\n", before, ksym_buf_string(&shown), after);
}

static void notify(void *context, enum ksym_recorder_event event, const char *path)
{
	struct record_args *args = context;

	if (args->symbols.quiet)
		return;
	if (event == KSYM_RECORDER_STARTED)
		symbol_args_show_log(&args->symbols);
	else if (event == KSYM_RECORDER_DUMPED)
		print_status("Dump ", path, "");
	else
		fputs(event == KSYM_RECORDER_ENABLED ? "Events enabled\n" : "Events disabled\n",
		      stderr);
}

static void show_events(const struct ksym_events *events)
{
	ksym_vec_for_each(event, &events->list) {
		const struct perf_event_attr *attr = &event->attr;

		say("opened %s: type %u, config %#llx, %s %llu, precision %u, sample_type %#llx",
		    event->name, attr->type, (unsigned long long)attr->config,
		    attr->freq ? "frequency" : "period", (unsigned long long)attr->sample_period,
		    (unsigned int)attr->precise_ip, (unsigned long long)attr->sample_type);
	}
}

static void show_losses(const struct record_args *args, const struct ksym_recorder_totals *totals)
{
	double share = 100.0 * (double)totals->lost / (double)(totals->lost + totals->samples);

	if (totals->lost && args->recorder.sampling.overwrite)
		say("lost %" PRIu64
		    " records, most likely while the buffers were paused for a dump",
		    totals->lost);
	else if (totals->lost && totals->writer_lagged)
		say("lost %" PRIu64
		    " samples (%.2f%%), as the output was too slow; try a lower -F, "
		    "%s, or -o on a faster disk",
		    totals->lost, share, args->recorder.zstd_level ? "a lower -z" : "-z");
	else if (totals->lost)
		say("lost %" PRIu64
		    " samples (%.2f%%), as a buffer of %zu KiB was full; try -m %zuM, "
		    "a lower -F, or --realtime 1",
		    totals->lost, share, totals->ring_size >> 10,
		    KSYM_MAX(totals->ring_size * 4 >> 20, (size_t)2));
	if (totals->dropped && (args->symbols.verbose || totals->dropped > totals->samples / 100))
		say("the kernel dropped %" PRIu64 " samples, though its buffers had room",
		    totals->dropped);
	if (totals->throttles)
		say("the kernel paused sampling %" PRIu64 " times, as samples came too fast; try a "
		    "lower -F or a higher -c",
		    totals->throttles);
	if (totals->hit_max_size)
		say("stopped at the size that --max-size allows");
}

static void show_totals(const struct record_args *args, const struct ksym_recorder_totals *totals)
{
	const struct ksym_recorder_options *options = &args->recorder;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf tail = { 0 };
	char head[64];

	show_losses(args, totals);
	fprintf(stderr, "[ perf record: Woken up %" PRIu64 " times to write data ]\n",
		totals->wakeups);
	snprintf(head, sizeof(head), "Captured and wrote %.3f MB ", MEGABYTES(totals->bytes));
	ksym_buf_printf(&tail, "%s (%" PRIu64 " samples)",
			options->may_switch || options->stamp_names ? ".<timestamp>" : "",
			totals->samples);
	print_status(head, options->path ? options->path : "-", ksym_buf_string(&tail));
	if (totals->packed && args->symbols.verbose)
		say("compressed %.3f MB of records to %.3f MB", MEGABYTES(totals->plain),
		    MEGABYTES(totals->packed));
}

struct ksym_error *record_choose_output(const char *named, const char *otherwise, const char **path)
{
	struct stat info;
	bool piped = !fstat(STDOUT_FILENO, &info) && S_ISFIFO(info.st_mode);

	*path = NULL;
	if (named ? !ksym_streq(named, "-") : !piped)
		*path = named ? named : otherwise;
	else if (isatty(STDOUT_FILENO))
		return ksym_error_new("-o -: standard output is a terminal");
	return NULL;
}

struct command_line {
	struct ksym_blob text;
	KSYM_VEC(const char *) words;
};

/* The parser has rearranged the program's own copy. Without /proc, the header does without. */
static void read_command_line(struct command_line *line)
{
	ksym_error_free(ksym_file_load("/proc/self/cmdline", KSYM_FILE_STRING, &line->text));
	for (size_t at = 0; at < line->text.size; at += strlen(*ksym_vec_last(&line->words)) + 1) {
		if (!ksym_vec_push(&line->words, (const char *)line->text.data + at))
			break;
	}
}

static void free_command_line(struct command_line *line)
{
	ksym_blob_free(&line->text);
	ksym_vec_free(&line->words);
}

static int report(struct record_args *args, struct ksym_error *err)
{
	struct ksym_recorder_totals totals = ksym_recorder_totals(running);

	if (err && ksym_error_code(err) == EPIPE && totals.has_started) {
		ending_signal = SIGPIPE;
		ksym_error_free(err);
		return STATUS_FAILED;
	}
	if (totals.has_started)
		symbol_args_show_log(&args->symbols);
	if (!err && !args->symbols.quiet)
		show_totals(args, &totals);
	if (!err || !totals.has_started || !totals.samples || !args->recorder.path)
		return fail(err);

	fail(err);
	say("the recording is unfinished; ksym can read the samples that reached it");
	return STATUS_FAILED;
}

static int record(struct record_args *args)
{
	KSYM_AUTO(free_command_line) struct command_line line = { 0 };
	int status, ended;

	read_command_line(&line);
	args->recorder.argc = (int)line.words.len;
	args->recorder.argv = line.words.at;
	args->recorder.notify = notify;
	args->recorder.context = args;
	args->symbols.symbol_opts.debuginfod_urls = NULL;
	if (fail(ksym_recorder_new(&args->recorder, &running)))
		return STATUS_FAILED;
	if (args->symbols.verbose && !args->symbols.quiet)
		show_events(&args->events);

	set_handlers(on_signal);
	status = report(args, ksym_recorder_run(running));
	set_handlers(SIG_DFL);
	ended = ksym_recorder_wait(running);
	ksym_recorder_free(KSYM_TAKE(running));

	if (!status && !ending_signal && WIFSIGNALED(ended))
		ending_signal = WTERMSIG(ended);
	return status ? status : WEXITSTATUS(ended);
}

int record_run(const struct command *command, struct record_args *args,
	       const struct words *workload)
{
	int status = fail(symbol_args_prepare(&args->symbols));

	if (!status)
		status = fail_usage(command, record_args_check(args));
	if (!status)
		status =
			fail_usage(command, record_choose_output(args->output, args->default_output,
								 &args->recorder.path));
	args->recorder.fd = STDOUT_FILENO;
	args->recorder.workload = workload->count ? workload->at : NULL;
	if (!status && !args->dry_run)
		status = record(args);
	if (args->on_close)
		args->on_close(args);

	record_args_free(args);
	return ending_signal && (status != STATUS_FAILED || ending_signal == SIGPIPE)
		       ? die_by(ending_signal)
		       : status;
}
