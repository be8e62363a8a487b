/* SPDX-License-Identifier: MIT */
/* `ksym sched stats`: how the counters of /proc/schedstat grow while a command runs. */
#ifndef KSYM_CLI_SCHED_STATS_H
#define KSYM_CLI_SCHED_STATS_H

#include "cli/command.h"

extern const struct command sched_stats_command;

#endif
