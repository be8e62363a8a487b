// SPDX-License-Identifier: MIT
#include "cli/analysis_live.h"

#include <signal.h>
#include <sys/wait.h>

#include "cli/recorder_thread.h"
#include "cli/terminal.h"

static struct recorder_thread live = { .input = -1, .output = -1 };

void analysis_live_stop(void)
{
	ksym_recorder_stop(live.recorder);
}

static void on_signal(int number KSYM_UNUSED)
{
	analysis_live_stop();
}

static void handle_signals(void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

static struct ksym_error *start(const char *name, struct analysis_args *args,
				struct record_args *record, analysis_ready_fn *ready)
{
	struct session *session = &args->session;
	struct ksym_perf_reader *reader = NULL;

	KSYM_TRY(symbol_args_prepare(&session->symbols));
	KSYM_TRY(recorder_thread_prepare(&live, &record->recorder));
	if (ready)
		KSYM_TRY(ready(args, record));
	handle_signals(on_signal);
	KSYM_TRY(recorder_thread_start(&live, name, session->symbols.symbol_opts.log, &reader));
	return ksym_replay_new(reader, &session->symbols.symbol_opts, session->symbols.jobs,
			       &session->replay);
}

int analysis_report_live(const struct command *command, struct analysis_args *args,
			 struct record_args *record, analysis_ready_fn *ready,
			 analysis_text_fn *put_text)
{
	struct ksym_error *err, *cause;
	int status = STATUS_OK;

	pager_disable();
	args->session.symbols.jobs = 1;
	err = start(command->name, args, record, ready);
	if (!err)
		status = analysis_report(command, args, put_text);
	handle_signals(SIG_DFL);
	cause = recorder_thread_stop(&live);
	if (cause)
		ksym_error_free(KSYM_TAKE(err));
	if (cause || err)
		status = session_finish(&args->session, cause ?: err);
	record_args_free(record);
	if (!status && WIFSIGNALED(live.workload_status))
		return 128 + WTERMSIG(live.workload_status);
	return status ?: WEXITSTATUS(live.workload_status);
}
