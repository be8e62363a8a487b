/* SPDX-License-Identifier: MIT */
/* The state that `trace` keeps for each live thread and process. */
#ifndef KSYM_ANALYSIS_SYSCALL_TASKS_H
#define KSYM_ANALYSIS_SYSCALL_TASKS_H

#include "analysis/durations.h"
#include "analysis/syscall/descriptors.h"

enum {
	KSYM_EARLY_STRINGS = 3 /* the most that one call has */
};

struct ksym_traced_process {
	int32_t pid;
	size_t threads;
	bool is_compat;	  /* it runs a 32-bit program on a 64-bit kernel, by its maps */
	int32_t exec_tid; /* the last thread that has entered execve */
	struct ksym_descriptors descriptors;
	uint64_t descriptors_time; /* no record is missing up to this time */
};

struct ksym_traced_thread {
	int32_t tid;
	struct ksym_traced_process *process;
	const char *comm; /* NULL until it is needed, and after it changes */
	bool in_call;
	bool is_in_exec; /* its next exit is that of an exec, even if the entry was not seen */
	struct ksym_call call; /* the current one, or the last */

	/* Strings that came before the entry of their call. */
	unsigned int early_count;
	struct ksym_early_string {
		uint64_t address, time;
		struct ksym_buf text;
	} early[KSYM_EARLY_STRINGS];

	const struct ksym_stack *stack; /* without a call chain; NULL like `comm` */
	struct ksym_tally tally;
};

/* All zeros is empty. */
struct ksym_traced_tasks {
	struct ksym_map threads, processes;
	struct ksym_traced_thread *last;
};

/* Adds the thread if it is new. NULL when memory is short. */
struct ksym_traced_thread *ksym_traced_thread_get(struct ksym_traced_tasks *tasks, int32_t pid,
						  int32_t tid);
/* Frees the thread, and with its last thread a process. */
void ksym_traced_thread_remove(struct ksym_traced_tasks *tasks, struct ksym_traced_thread *thread);
void ksym_traced_tasks_free(struct ksym_traced_tasks *tasks);

#endif
