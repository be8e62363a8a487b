// SPDX-License-Identifier: MIT
#include "record/workload.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

/*
 * The child sends a byte for "ready", and waits for one for "go". Its answer is an errno value, or
 * the close that exec brings.
 */
static _Noreturn void run_child(int channel, char *const *argv, bool stdout_to_stderr)
{
	char go;
	int code;

	if (stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	send(channel, "", 1, MSG_NOSIGNAL);
	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
		execvp(argv[0], argv);
		code = errno;
		send(channel, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(255);
}

struct ksym_error *ksym_workload_fork(struct ksym_workload *workload, char *const *argv,
				      bool stdout_to_stderr)
{
	int ends[2], pid, code;
	char ready;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return ksym_error_os(errno, "cannot start '%s'", argv[0]);
	pid = fork();
	code = errno;
	if (pid == 0) {
		close(ends[0]);
		run_child(ends[1], argv, stdout_to_stderr);
	}
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return ksym_error_os(code, "cannot start '%s'", argv[0]);
	}

	/* The time until the child first runs is no part of the workload's. */
	TEMP_FAILURE_RETRY(read(ends[0], &ready, 1));
	/* Were it ignored, the kernel would reap the child and drop its status. */
	signal(SIGCHLD, SIG_DFL);
	*workload = (struct ksym_workload){ .pid = pid, .program = argv[0], .channel = ends[0] };
	return NULL;
}

/* Leaves the child unreaped, so that a signal can never reach a new owner of the pid. */
static void *wait_for_exit(void *context)
{
	struct ksym_workload *workload = context;
	siginfo_t info;

	TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)workload->pid, &info, WEXITED | WNOWAIT));
	workload->has_exited = true;
	ksym_eventfd_signal(workload->event_fd);
	return NULL;
}

struct ksym_error *ksym_workload_start(struct ksym_workload *workload, int event_fd)
{
	int code = 0;

	workload->event_fd = event_fd;
	if (event_fd >= 0)
		KSYM_TRY(ksym_thread_start(&workload->waiter, wait_for_exit, workload));
	if (send(workload->channel, "", 1, MSG_NOSIGNAL) != 1 ||
	    TEMP_FAILURE_RETRY(read(workload->channel, &code, sizeof(code))) < 0)
		code = ESRCH;
	close(workload->channel);
	workload->channel = -1;
	return code ? ksym_error_os(code, "cannot run '%s'", workload->program) : NULL;
}

bool ksym_workload_check_exit(struct ksym_workload *workload)
{
	siginfo_t info = { 0 };

	if (workload->pid > 0 &&
	    !waitid(P_PID, (id_t)workload->pid, &info, WEXITED | WNOWAIT | WNOHANG))
		workload->has_exited = info.si_pid != 0;
	return workload->has_exited;
}

void ksym_workload_signal(const struct ksym_workload *workload, int signal)
{
	int pid = workload->pid;

	if (pid > 0 && !workload->has_exited)
		kill(pid, signal);
}

int ksym_workload_reap(struct ksym_workload *workload)
{
	int status = 0;

	if (!workload->pid)
		return 0;
	ksym_closep(&workload->channel);
	ksym_thread_join(&workload->waiter);
	workload->has_exited = true;
	TEMP_FAILURE_RETRY(waitpid(workload->pid, &status, 0));
	workload->pid = 0;
	return status;
}
