// SPDX-License-Identifier: MIT
#include "cli/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "base/escape.h"
#include "base/file.h"

/* A pipe of the usual 64 KiB makes the workers wait for its reader several times in each write. */
#define PIPE_BYTES (1 << 20)
#define PROGRESS_DELAY_NS (KSYM_NSEC_PER_SEC / 2)
#define PROGRESS_STEP_NS (KSYM_NSEC_PER_SEC / 10)

static struct {
	bool disabled;
	pid_t pid;
	int terminal;
} pager;

static struct {
	uint64_t due;
	atomic_bool shown;
} progress;

static atomic_bool output_begun, output_failed;

struct ksym_error *stdout_flush(void)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return NULL;
	output_failed = true;
	return ksym_error_os(errno ? errno : EIO, "standard output");
}

static void begin_output(void)
{
	if (stdout_is_terminal())
		progress_clear();
	else if (fcntl(STDOUT_FILENO, F_GETPIPE_SZ) < PIPE_BYTES)
		fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_BYTES);
}

struct ksym_error *stdout_write(void *unused KSYM_UNUSED, const char *text, size_t size)
{
	struct ksym_error *err;

	if (!atomic_exchange(&output_begun, true))
		begin_output();
	KSYM_TRY(stdout_flush());
	err = ksym_write_all(STDOUT_FILENO, "standard output", text, size);
	if (err)
		output_failed = true;
	return err;
}

struct ksym_error *stdout_drain(struct ksym_buf *buf)
{
	size_t size = buf->len;

	KSYM_TRY_ALLOC(!buf->failed);
	buf->len = 0;
	return stdout_write(NULL, buf->data, size);
}

bool stdout_failed(void)
{
	return output_failed;
}

bool stdout_is_terminal(void)
{
	return pager.pid || isatty(STDOUT_FILENO);
}

bool stdout_wants_colour(void)
{
	const char *term = getenv("TERM"), *no_colour = getenv("NO_COLOR");

	return stdout_is_terminal() && term && !ksym_streq(term, "dumb") &&
	       !(no_colour && *no_colour);
}

void pager_disable(void)
{
	pager.disabled = true;
}

static const char *pager_command(void)
{
	const char *command = getenv("PERF_PAGER");

	if (!command)
		command = getenv("PAGER");
	if (!command && access("/usr/bin/pager", X_OK) == 0)
		command = "/usr/bin/pager";
	if (!command && access("/usr/bin/less", X_OK) == 0)
		command = "/usr/bin/less";
	return command && *command && !ksym_streq(command, "cat") ? command : NULL;
}

/* The shell must not get the terminal back while the pager still draws on it. */
static void wait_for_pager_and_die(int signal_number)
{
	close(STDOUT_FILENO);
	if (pager.pid)
		waitpid(pager.pid, NULL, 0);
	signal(signal_number, SIG_DFL);
	raise(signal_number);
}

void pager_start(void)
{
	const char *command = pager_command();
	char *argv[] = { "sh", "-c", (char *)command, NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (pager.disabled || pager.pid || !command || !isatty(STDOUT_FILENO) ||
	    pipe2(ends, O_CLOEXEC))
		return;
	progress_clear();
	fflush(stdout);
	setenv("LESS", "FRSX", 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	if (posix_spawn(&pager.pid, "/bin/sh", &actions, NULL, argv, environ) == 0) {
		pager.terminal = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		dup2(ends[1], STDOUT_FILENO);
		signal(SIGINT, wait_for_pager_and_die);
		signal(SIGTERM, wait_for_pager_and_die);
	} else {
		pager.pid = 0;
	}
	posix_spawn_file_actions_destroy(&actions);
	close(ends[0]);
	close(ends[1]);
}

void pager_stop(void)
{
	if (!pager.pid)
		return;
	fflush(stdout);
	dup2(pager.terminal, STDOUT_FILENO);
	close(pager.terminal);
	while (waitpid(pager.pid, NULL, 0) < 0 && errno == EINTR)
		;
	pager.pid = 0;
}

void progress_show(void *unused KSYM_UNUSED, uint64_t done, uint64_t total)
{
	uint64_t now = ksym_now_ns();

	if (!progress.due)
		progress.due = now + PROGRESS_DELAY_NS;
	if (now < progress.due || !total)
		return;
	progress.due = now + PROGRESS_STEP_NS;
	if (!isatty(STDERR_FILENO) || (output_begun && stdout_is_terminal()))
		return;
	fprintf(stderr, "\rksym: reading the recording, %.0f%%\033[K",
		100.0 * (double)done / (double)total);
	progress.shown = true;
}

void progress_show_download(const char *what, uint64_t done, uint64_t total, bool finished)
{
	static _Atomic uint64_t due;
	uint64_t now = ksym_now_ns();

	if (finished)
		progress_clear();
	if (finished || now < due || !isatty(STDERR_FILENO))
		return;
	due = now + PROGRESS_STEP_NS;

	what = ksym_is_printable(what) ? what : "a file";
	if (total)
		fprintf(stderr, "\rksym: fetching %.40s, %.1f of %.1f MB\033[K", what,
			(double)done / 1e6, (double)total / 1e6);
	else
		fprintf(stderr, "\rksym: asking the symbol servers for %.40s\033[K", what);
	progress.shown = true;
}

void progress_clear(void)
{
	if (atomic_exchange(&progress.shown, false))
		fputs("\r\033[K", stderr);
}
