/* SPDX-License-Identifier: MIT */
/* --off-cpu and --wall-clock, for the commands that read a recording. */
#ifndef KSYM_CLI_OFF_CPU_ARGS_H
#define KSYM_CLI_OFF_CPU_ARGS_H

#include "cli/session.h"
#include "replay/off_cpu.h"

/* For a struct ksym_off_cpu_opts. */
extern const struct option_spec off_cpu_options[];

#define OPT_OFF_CPU(args, field) OPT_GROUP(args, field, off_cpu_options, "Time off the CPU")

/* In place of session_open(). */
struct ksym_error *session_open_weighed(struct session *session, struct ksym_off_cpu_opts opts);

#endif
