// SPDX-License-Identifier: MIT
#include "record/control.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/intervals.h"

static struct ksym_error *open_end(bool is_fifo, const char *name, int *fd)
{
	struct stat info;
	const char *end = name;
	uint64_t number;

	if (is_fifo) {
		if (!stat(name, &info) && !S_ISFIFO(info.st_mode))
			return ksym_error_new("--control: %s is not a FIFO", name);
		/* Open for writing too, so that a client's close causes no end of file. */
		*fd = open(name, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	} else {
		errno = EBADF;
		if (ksym_take_decimal(&end, &number) && !*end && number <= INT_MAX)
			*fd = fcntl((int)number, F_DUPFD_CLOEXEC, 0);
	}
	return *fd < 0 ? ksym_error_os(errno, "--control: %s", name) : NULL;
}

struct ksym_error *ksym_control_open(struct ksym_control *control, const char *spec)
{
	bool is_fifo = ksym_starts_with(spec, "fifo:");
	KSYM_AUTO(ksym_freep) char *names = NULL;
	char *acks;

	if (!is_fifo && !ksym_starts_with(spec, "fd:"))
		return ksym_error_new("--control takes fifo:CTL[,ACK] or fd:CTL[,ACK]");
	KSYM_TRY_ALLOC(acks = names = strdup(strchr(spec, ':') + 1));
	KSYM_TRY(open_end(is_fifo, strsep(&acks, ","), &control->commands));
	return acks ? open_end(is_fifo, acks, &control->acks) : NULL;
}

static enum ksym_control_command parse_line(const char *line)
{
	static const char *const names[] = {
		[KSYM_CONTROL_ENABLE] = "enable",
		[KSYM_CONTROL_DISABLE] = "disable",
		[KSYM_CONTROL_STOP] = "stop",
		[KSYM_CONTROL_PING] = "ping",
	};
	enum ksym_control_command command = KSYM_CONTROL_ENABLE;

	while (command < KSYM_CONTROL_UNKNOWN && !ksym_streq(line, names[command]))
		command++;
	return command;
}

enum ksym_control_command ksym_control_next(struct ksym_control *control)
{
	struct pollfd waiting = { .fd = control->commands, .events = POLLIN };
	char c;

	while (poll(&waiting, 1, 0) > 0) {
		if (read(control->commands, &c, 1) != 1)
			return KSYM_CONTROL_CLOSED;
		if (c != '\n' && c != '\0') {
			if (control->len < sizeof(control->line) - 1)
				control->line[control->len++] = c;
		} else if (control->len) {
			control->line[control->len] = '\0';
			control->len = 0;
			return parse_line(control->line);
		}
	}
	return KSYM_CONTROL_NONE;
}

void ksym_control_acknowledge(const struct ksym_control *control)
{
	static const char ack[] = "ack\n"; /* perf sends the NUL too, and clients read five bytes */
	struct pollfd room = { .fd = control->acks, .events = POLLOUT };

	if (poll(&room, 1, 0) > 0 && room.revents == POLLOUT)
		ksym_error_free(ksym_write_all(control->acks, "--control", ack, sizeof(ack)));
}

void ksym_control_close(struct ksym_control *control)
{
	ksym_closep(&control->commands);
	ksym_closep(&control->acks);
	*control = KSYM_CONTROL_INIT;
}
