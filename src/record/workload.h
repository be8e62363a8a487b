/* SPDX-License-Identifier: MIT */
/* The program to measure, forked early so that events are attached before it runs. */
#ifndef KSYM_RECORD_WORKLOAD_H
#define KSYM_RECORD_WORKLOAD_H

#include <stdatomic.h>

#include "base/thread.h"

/* All zeros is none. It must not move. */
struct ksym_workload {
	int pid;
	const char *program;
	int channel; /* to the child until it execs; then -1 */
	int event_fd;
	struct ksym_thread waiter;
	atomic_bool has_exited;
};

/* Forks the child, which waits for ksym_workload_start(). */
struct ksym_error *ksym_workload_fork(struct ksym_workload *workload, char *const *argv,
				      bool stdout_to_stderr);
/* Lets it exec, and fails if it cannot. Its exit sets `has_exited` and signals `event_fd`. */
struct ksym_error *ksym_workload_start(struct ksym_workload *workload, int event_fd);
/* After a start with an `event_fd` of -1, only this sets `has_exited`, which it returns. */
bool ksym_workload_check_exit(struct ksym_workload *workload);
/* Sends it a signal if it still runs. Safe in a signal handler. */
void ksym_workload_signal(const struct ksym_workload *workload, int signal);
/* Waits for it, and gives its status as waitpid() does. One that never started just exits. */
int ksym_workload_reap(struct ksym_workload *workload);

#endif
