/* SPDX-License-Identifier: MIT */
/* The target of events: some threads, or everything that runs on some CPUs. */
#ifndef KSYM_EVENT_TARGET_H
#define KSYM_EVENT_TARGET_H

#include "event/system.h"

/* As the user gives it. With nothing set, it is the workload, or without one all CPUs. */
struct ksym_target_spec {
	bool all_cpus;
	bool any_cpu; /* open tasks' events once, with CPU -1; with a ring, none can be inherited */
	const char *cpus, *pids, *tids; /* lists, or NULL */
	const char *user;		/* a name or a number, or NULL */
};

/* All zeros is empty. */
struct ksym_target {
	struct ksym_numbers online;
	/* For tasks: CPUs that may come online. Their events can, and must, be opened ahead. */
	struct ksym_numbers offline;
	struct ksym_numbers cpus;
	struct ksym_numbers threads; /* just -1 if CPU-wide */
	/* Any thread of a process can map code, so these are all threads of `processes`. */
	struct ksym_numbers tracked_threads;
	struct ksym_numbers processes; /* that existed before; empty if CPU-wide */
	bool is_cpu_wide, is_workload, names_cpus;
	bool is_per_thread; /* `cpus` is just -1 */

	/* For ksym_target_update(). */
	struct ksym_numbers whole_processes; /* those of -p and -u */
	struct ksym_numbers seen_pids;	     /* of all processes, targets or not */
	bool has_user;
	uint64_t uid;
};

/* `workload` is the pid of a child that waits to exec, or 0. */
struct ksym_error *ksym_target_resolve(const struct ksym_system *system,
				       const struct ksym_target_spec *spec, int workload,
				       struct ksym_target *out);
/* Adds the threads and processes that those of -p and -u have started, and the user's new ones. */
struct ksym_error *ksym_target_update(const struct ksym_system *system, struct ksym_target *target);
void ksym_target_free(struct ksym_target *target);

/* The number after a label such as "Tgid:" in a thread's status file, or -1. */
long ksym_status_field(const struct ksym_sysfs_value *status, const char *label);

#endif
