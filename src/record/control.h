/* SPDX-License-Identifier: MIT */
/* perf's --control: commands that arrive on a descriptor, a line each. */
#ifndef KSYM_RECORD_CONTROL_H
#define KSYM_RECORD_CONTROL_H

#include "base/error.h"

enum ksym_control_command {
	KSYM_CONTROL_NONE, /* no whole line is waiting */
	KSYM_CONTROL_ENABLE,
	KSYM_CONTROL_DISABLE,
	KSYM_CONTROL_STOP,
	KSYM_CONTROL_PING,
	KSYM_CONTROL_UNKNOWN, /* it is in `line` */
	KSYM_CONTROL_CLOSED,
};

struct ksym_control {
	int commands, acks; /* each may be -1 */
	char line[64];
	size_t len;
};

#define KSYM_CONTROL_INIT ((struct ksym_control){ .commands = -1, .acks = -1 })

/* "fifo:COMMANDS[,ACKS]" or "fd:COMMANDS[,ACKS]". */
struct ksym_error *ksym_control_open(struct ksym_control *control, const char *spec);
/* Never blocks. */
enum ksym_control_command ksym_control_next(struct ksym_control *control);
void ksym_control_acknowledge(const struct ksym_control *control);
void ksym_control_close(struct ksym_control *control);

#endif
