/* SPDX-License-Identifier: MIT */
/*
 * The host's threads and processes over time. One thread applies changes, in time order; between
 * changes any number may ask about any time. A reused pid simply starts a new version.
 */
#ifndef KSYM_TIMELINE_TASKS_H
#define KSYM_TIMELINE_TASKS_H

#include "base/hash.h"
#include "space/space.h"

/* All zeros is empty. */
struct ksym_tasks {
	struct ksym_map threads, processes;
	struct ksym_space_store store;
	struct ksym_strings comms;
	size_t size_when_compacted;
	/* Since Linux 6.4, a kernel thread has its own name from the start, and no record gives it.
	 */
	bool names_kthreads_at_fork;
};

struct ksym_task_id {
	int32_t pid, tid;
};

void ksym_tasks_free(struct ksym_tasks *tasks);
/* Fails if there are more tasks than any kernel has pids. */
struct ksym_error *ksym_tasks_check_count(const struct ksym_tasks *tasks);

/* `was_running`: the recorder synthesized the record, for a task that it found in /proc. */
struct ksym_error *ksym_tasks_fork(struct ksym_tasks *tasks, uint64_t time,
				   struct ksym_task_id child, struct ksym_task_id parent,
				   bool was_running);
/* Directly after a process's fork: the image of the generated code that it inherits. */
struct ksym_error *ksym_tasks_inherit_code(struct ksym_tasks *tasks, uint64_t time, int32_t pid,
					   struct ksym_image *image);
struct ksym_error *ksym_tasks_rename(struct ksym_tasks *tasks, uint64_t time,
				     struct ksym_task_id task, const char *comm);
struct ksym_error *ksym_tasks_exec(struct ksym_tasks *tasks, uint64_t time, int32_t pid);
struct ksym_error *ksym_tasks_map(struct ksym_tasks *tasks, uint64_t time, int32_t pid,
				  const struct ksym_region *region);
/* The recorder gave up reading this process's maps. */
struct ksym_error *ksym_tasks_mark_incomplete(struct ksym_tasks *tasks, int32_t pid);
/* Samples can follow an exit, so this only lets ksym_tasks_compact() drop the task later. */
void ksym_tasks_exit(struct ksym_tasks *tasks, uint64_t time, int32_t tid);

bool ksym_tasks_has_exited(const struct ksym_tasks *tasks, int32_t tid);

/* NULL if the thread had no known name then. */
const char *ksym_tasks_comm(const struct ksym_tasks *tasks, int32_t tid, uint64_t time);

struct ksym_process_view {
	const struct ksym_layout *layout;
	bool incomplete;
	/* After an execve: the layout before it, and whether the process is still inside it. */
	const struct ksym_layout *before_exec;
	bool loading;
	struct ksym_image *inherited, *inherited_before_exec; /* generated code, or NULL */
};

struct ksym_process_view ksym_tasks_view(const struct ksym_tasks *tasks, int32_t pid,
					 uint64_t time);

/* The first time after `time` at which the comm or the view may change, or UINT64_MAX. */
uint64_t ksym_tasks_next_comm(const struct ksym_tasks *tasks, int32_t tid, uint64_t time);
uint64_t ksym_tasks_next_view(const struct ksym_tasks *tasks, int32_t pid, uint64_t time);

/*
 * For endless input: once the history has doubled, drops it and the tasks that exited well before
 * `now`. This invalidates every layout.
 */
struct ksym_error *ksym_tasks_compact(struct ksym_tasks *tasks, uint64_t now);

/* Copies the comms in use to a new string set. The caller frees the previous one, `old`. */
struct ksym_error *ksym_tasks_renew_comms(struct ksym_tasks *tasks, struct ksym_strings *old);

#endif
