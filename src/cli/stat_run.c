// SPDX-License-Identifier: MIT
/* Runs `ksym stat`: its repeats, its signals and its exit status. */
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

#include "cli/record_args.h"
#include "cli/stat_args.h"
#include "stat/recording.h"

struct runner {
	struct stat_args *args;
	struct ksym_stat *stat;
	struct stat_output output;
	struct ksym_stat_writer writer;
	struct ksym_stat_result result;
	KSYM_VEC(uint64_t) run_times;
	bool has_opened;
};

static struct runner *running;
static volatile sig_atomic_t ending_signal;

/* The terminal sends its signals to the workload too, which may take time to end. */
static void on_signal(int number, siginfo_t *info, void *unused KSYM_UNUSED)
{
	if (info->si_code != SI_KERNEL || !running->args->options.workload || ending_signal)
		ksym_stat_stop(running->stat);
	ending_signal = number;
}

static void catch_signals(bool catches)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART };

	if (!catches)
		action = (struct sigaction){ .sa_handler = SIG_DFL };
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGALRM, &action, NULL);
}

static struct ksym_error *on_open(void *context)
{
	struct runner *runner = context;
	const struct ksym_counts *counts = ksym_stat_counts(runner->stat);
	struct stat_args *args = runner->args;

	if (runner->has_opened)
		return NULL;
	runner->has_opened = true;
	symbol_args_show_log(&args->session.symbols);
	KSYM_TRY(stat_output_prepare(&runner->output, args, counts));
	if (!args->records)
		return NULL;
	return ksym_stat_writer_start(&runner->writer, &args->options, counts,
				      (const char *const *)args->command_line);
}

static struct ksym_error *on_interval(void *context, uint64_t time)
{
	struct runner *runner = context;

	symbol_args_show_log(&runner->args->session.symbols);
	if (runner->args->records)
		KSYM_TRY(ksym_stat_writer_round(&runner->writer, ksym_stat_counts(runner->stat),
						time, false));
	ksym_stat_print_interval(&runner->output.printer, time, &runner->output.text);
	return stat_output_flush(&runner->output, runner->args);
}

static void on_switch(void *context, bool enabled)
{
	const struct runner *runner = context;

	if (!runner->args->session.symbols.quiet)
		fputs(enabled ? "Events enabled\n" : "Events disabled\n", stderr);
}

static void describe_target(const struct ksym_stat_options *options, struct ksym_buf *out)
{
	const struct ksym_target_spec *target = &options->target;

	if (target->pids || target->tids) {
		ksym_buf_printf(out, "%s id '%s'", target->pids ? "process" : "thread",
				target->pids ?: target->tids);
	} else if (target->cpus) {
		ksym_buf_printf(out, "'CPU(s) %s'", target->cpus);
	} else if (target->all_cpus || !options->workload) {
		ksym_buf_puts(out, "'system wide'");
	} else {
		for (char *const *word = options->workload; *word; word++)
			ksym_buf_printf(out, "%s%s", out->len ? " " : "'", *word);
		ksym_buf_putc(out, '\'');
	}
}

static struct ksym_error *print_totals(struct runner *runner)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf target = { 0 };
	struct stat_args *args = runner->args;
	struct ksym_stat_caption caption = {
		.has_cpu_times = runner->result.has_cpu_times,
		.user_time = runner->result.user_time,
		.system_time = runner->result.system_time,
		.run_times = args->table ? runner->run_times.at : NULL,
		.blames_watchdog = ksym_kernel_limit(args->events.system, "nmi_watchdog", 0),
	};

	if (args->options.interval_ms && !args->summary)
		return NULL;
	describe_target(&args->options, &target);
	caption.target = ksym_buf_string(&target);
	ksym_stat_print_run(&runner->output.printer, &caption, &runner->output.text);
	return stat_output_flush(&runner->output, args);
}

static void show_readings(const struct ksym_counts *counts)
{
	ksym_vec_for_each(counter, &counts->counters) {
		ksym_vec_for_each(reading, &counter->readings)
			say("%s: %s %d: %" PRIu64 ", enabled %" PRIu64 " ns, running %" PRIu64
			    " ns",
			    counter->name, reading->cpu < 0 ? "thread" : "CPU",
			    reading->cpu < 0 ? reading->tid : reading->cpu, reading->now.count,
			    reading->now.enabled, reading->now.running);
	}
}

static struct ksym_error *run_hook(const char *flag, const char *command)
{
	/* NOLINTNEXTLINE(cert-env33-c): the user gave a shell command. */
	if (command && system(command))
		return ksym_error_new("%s: '%s' failed", flag, command);
	return NULL;
}

static struct ksym_error *run_once(struct runner *runner)
{
	struct ksym_counts *counts = ksym_stat_counts(runner->stat);
	struct stat_args *args = runner->args;

	KSYM_TRY(run_hook("--pre", args->pre));
	if (args->sync)
		sync();
	KSYM_TRY(ksym_stat_run(runner->stat, &runner->result));
	symbol_args_show_log(&args->session.symbols);
	if (WIFSIGNALED(runner->result.status) && !args->session.symbols.quiet)
		psignal(WTERMSIG(runner->result.status), args->options.workload[0]);
	if (args->session.symbols.verbose)
		show_readings(counts);

	if (args->records && !args->options.interval_ms)
		KSYM_TRY(ksym_stat_writer_round(&runner->writer, counts, (uint64_t)counts->elapsed,
						true));
	if (args->records)
		KSYM_TRY(ksym_perf_writer_finish(runner->writer.file));
	/* A run that the user cut short would spoil the mean of whole ones. */
	if (!ending_signal || !runner->run_times.len) {
		ksym_counts_keep_run(counts);
		KSYM_TRY_ALLOC(!args->repeats ||
			       ksym_vec_push(&runner->run_times, (uint64_t)counts->elapsed));
	}
	return NULL;
}

static struct ksym_error *run_repeats(struct runner *runner)
{
	struct stat_args *args = runner->args;
	struct ksym_error *post_error = NULL;

	for (unsigned int run = 0; !args->repeats || run < args->repeats; run++) {
		KSYM_TRY(run_once(runner));
		if (!args->repeats)
			KSYM_TRY(print_totals(runner));
		post_error = run_hook("--post", args->post);
		if (post_error || ending_signal || WIFSIGNALED(runner->result.status))
			break;
	}
	args->format.with_spread = args->repeats > 1;
	if (args->format.with_spread)
		ksym_counts_average(ksym_stat_counts(runner->stat));
	if (args->repeats) {
		struct ksym_error *err = print_totals(runner);

		if (err) {
			ksym_error_free(post_error);
			return err;
		}
	}
	return post_error;
}

static struct ksym_error *open_recording(struct runner *runner)
{
	struct stat_args *args = runner->args;
	const char *path;

	KSYM_TRY(record_choose_output(args->recording, "perf.data", &path));
	args->options.stdout_is_taken = !path;
	/* The reader of the pipe prints the counts. */
	args->session.symbols.quiet |= !path;
	return ksym_destination_open(&runner->writer.destination, path, STDOUT_FILENO, false,
				     false);
}

static struct ksym_error *run(struct runner *runner)
{
	struct stat_args *args = runner->args;
	struct ksym_error *err;

	args->options.context = runner;
	args->options.on_open = on_open;
	args->options.on_interval = on_interval;
	args->options.on_switch = on_switch;
	KSYM_TRY(ksym_stat_new(&args->options, &runner->stat));
	KSYM_TRY(stat_output_open(&runner->output, args));
	if (args->records)
		KSYM_TRY(open_recording(runner));

	running = runner;
	catch_signals(true);
	err = run_repeats(runner);
	catch_signals(false);
	running = NULL;
	return err;
}

int stat_run(struct stat_args *args)
{
	struct runner runner = { args, .writer.destination = KSYM_DESTINATION_INIT };
	struct ksym_error *err = run(&runner);
	int ended = runner.result.status, status;

	if (err && !runner.has_opened && ksym_error_code(err) == EOPNOTSUPP) {
		/* Scripts look for perf's sentence and status. */
		say("No supported events found.\n%s", ksym_error_message(err));
		ksym_error_free(err);
		status = EXIT_FAILURE;
	} else {
		status = fail(err)
				 ?: WIFSIGNALED(ended) ? 128 + WTERMSIG(ended)
						       : WEXITSTATUS(ended);
	}
	ksym_stat_writer_free(&runner.writer);
	stat_output_close(&runner.output);
	ksym_stat_freep(&runner.stat);
	ksym_vec_free(&runner.run_times);
	if (ending_signal && status != STATUS_FAILED)
		raise(ending_signal);
	return status;
}
