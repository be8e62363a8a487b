/* SPDX-License-Identifier: MIT */
/* Machines that exist only as a sysfs, a procfs and a tracefs in the scratch folder. */
#ifndef KSYM_TESTS_MADE_UP_MACHINE_H
#define KSYM_TESTS_MADE_UP_MACHINE_H

#include "event/system.h"

enum {
	BIG_PMU = 4,
	SMALL_PMU = 10,
	SWITCH_TRACEPOINT = 316,
};

/*
 * Both have CPUs 0-3, two memory controllers and a few tracepoints. The plain one has the PMU
 * "cpu"; the hybrid one has "cpu_core" for CPUs 0-1 and "cpu_atom" for 2-3. `open_event` is unset.
 */
struct ksym_system made_up_machine(bool hybrid);
/* Writes a file of that machine, such as "proc/sys/kernel/kptr_restrict". */
void made_up_file(bool hybrid, const char *path, const char *text);

#endif
