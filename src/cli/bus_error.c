// SPDX-License-Identifier: MIT
#include "cli/bus_error.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/uio.h>

#include "cli/command.h"

/* A byte at a time, as a signal handler cannot use stdio. False at the end of the file. */
static bool read_line(int fd, char *line, size_t size)
{
	size_t len = 0;
	char byte;

	while (read(fd, &byte, 1) == 1) {
		if (byte == '\n') {
			line[len] = '\0';
			return true;
		}
		if (len + 1 < size)
			line[len++] = (char)((unsigned char)byte < ' ' ? '?' : byte);
	}
	return false;
}

/* The path, inside `line`, of the file that is mapped at the address; or NULL. */
static char *find_file(uintptr_t address, char *line, size_t size)
{
	int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
	char *path = NULL, *rest;

	while (!path && read_line(fd, line, size)) {
		if (strtoull(line, &rest, 16) <= address && address < strtoull(rest + 1, NULL, 16))
			path = strchr(line, '/');
	}
	close(fd);
	return path;
}

static void explain(int number, siginfo_t *info, void *context KSYM_UNUSED)
{
	static char prefix[] = "ksym: ",
		    cause[] = ": was cut short while in use, or is unreadable\n";
	static char line[PATH_MAX + 128];
	static atomic_bool is_taken;
	ssize_t written KSYM_UNUSED;
	char *path;

	/* Several threads may touch the file at once. The first ends them all. */
	while (atomic_exchange(&is_taken, true))
		pause();
	path = info->si_code == BUS_ADRERR ? find_file((uintptr_t)info->si_addr, line, sizeof(line))
					   : NULL;
	if (!path) {
		signal(number, SIG_DFL);
		raise(number);
		return;
	}
	written = writev(STDERR_FILENO,
			 (const struct iovec[]){ { prefix, sizeof(prefix) - 1 },
						 { path, strlen(path) },
						 { cause, sizeof(cause) - 1 } },
			 3);
	_exit(STATUS_FAILED);
}

void bus_error_explain(void)
{
	sigaction(SIGBUS, &(struct sigaction){ .sa_sigaction = explain, .sa_flags = SA_SIGINFO },
		  NULL);
}
