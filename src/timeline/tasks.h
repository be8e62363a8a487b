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
};

struct ksym_task_id {
	int32_t pid, tid;
};

void ksym_tasks_free(struct ksym_tasks *tasks);
/* Fails once there are more than any kernel can have. */
struct ksym_error *ksym_tasks_check_count(const struct ksym_tasks *tasks);

/* `was_running`: the recorder made the record up, for a task that it found in /proc. */
struct ksym_error *ksym_tasks_fork(struct ksym_tasks *tasks, uint64_t time,
				   struct ksym_task_id child, struct ksym_task_id parent,
				   bool was_running);
struct ksym_error *ksym_tasks_rename(struct ksym_tasks *tasks, uint64_t time,
				     struct ksym_task_id task, const char *comm);
struct ksym_error *ksym_tasks_exec(struct ksym_tasks *tasks, uint64_t time, int32_t pid);
struct ksym_error *ksym_tasks_map(struct ksym_tasks *tasks, uint64_t time, int32_t pid,
				  const struct ksym_region *region);
/* The recorder gave up reading this process's maps. */
struct ksym_error *ksym_tasks_mark_incomplete(struct ksym_tasks *tasks, int32_t pid);
/* It ends nothing, since samples follow it; it only lets the task be forgotten later. */
void ksym_tasks_exit(struct ksym_tasks *tasks, uint64_t time, int32_t tid);

/* NULL if the thread had no known name then. */
const char *ksym_tasks_comm(const struct ksym_tasks *tasks, int32_t tid, uint64_t time);

struct ksym_process_view {
	const struct ksym_layout *layout;
	bool incomplete;
	/* After an execve: the layout before it, and whether the process is still inside it. */
	const struct ksym_layout *before_exec;
	bool loading;
};

struct ksym_process_view ksym_tasks_view(const struct ksym_tasks *tasks, int32_t pid,
					 uint64_t time);

/* The first time after `time` at which each of those two may give another answer, or UINT64_MAX. */
uint64_t ksym_tasks_next_comm(const struct ksym_tasks *tasks, int32_t tid, uint64_t time);
uint64_t ksym_tasks_next_view(const struct ksym_tasks *tasks, int32_t pid, uint64_t time);

/*
 * For endless input: once enough has piled up, drops the past and the tasks that exited well
 * before `now`. No earlier layout is valid after this.
 */
struct ksym_error *ksym_tasks_compact(struct ksym_tasks *tasks, uint64_t now);

/* Keeps only the names that a thread has or had. `old` gets the others, for the caller to free. */
struct ksym_error *ksym_tasks_renew_comms(struct ksym_tasks *tasks, struct ksym_strings *old);

#endif
