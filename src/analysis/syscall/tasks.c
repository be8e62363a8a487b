// SPDX-License-Identifier: MIT
#include "analysis/syscall/tasks.h"

static struct ksym_traced_process *get_process(struct ksym_traced_tasks *tasks, int32_t pid)
{
	struct ksym_traced_process *process = ksym_map_get(&tasks->processes, (uint32_t)pid);

	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	if (!process || !ksym_map_put(&tasks->processes, (uint32_t)pid, process)) {
		free(process);
		return NULL;
	}
	process->pid = pid;
	return process;
}

struct ksym_traced_thread *ksym_traced_thread_get(struct ksym_traced_tasks *tasks, int32_t pid,
						  int32_t tid)
{
	struct ksym_traced_thread *thread = tasks->last;
	struct ksym_traced_process *process;

	if (likely(thread && thread->tid == tid))
		return thread;
	thread = ksym_map_get(&tasks->threads, (uint32_t)tid);
	if (thread)
		return tasks->last = thread;

	process = get_process(tasks, pid);
	thread = process ? calloc(1, sizeof(*thread)) : NULL;
	if (!thread || !ksym_map_put(&tasks->threads, (uint32_t)tid, thread)) {
		free(thread);
		return NULL;
	}
	thread->tid = tid;
	thread->process = process;
	process->threads++;
	return thread;
}

static void free_thread(struct ksym_traced_thread *thread)
{
	for (size_t i = 0; i < KSYM_SYSCALL_ARGS; i++)
		ksym_buf_free(&thread->call.texts[i]);
	for (size_t i = 0; i < KSYM_EARLY_STRINGS; i++)
		ksym_buf_free(&thread->early[i].text);
	ksym_tally_free(&thread->tally);
	free(thread);
}

static void free_process(struct ksym_traced_process *process)
{
	ksym_descriptors_free(&process->descriptors);
	free(process);
}

void ksym_traced_thread_remove(struct ksym_traced_tasks *tasks, struct ksym_traced_thread *thread)
{
	if (!--thread->process->threads) {
		ksym_map_remove(&tasks->processes, (uint32_t)thread->process->pid);
		free_process(thread->process);
	}
	ksym_map_remove(&tasks->threads, (uint32_t)thread->tid);
	free_thread(thread);
	tasks->last = NULL;
}

void ksym_traced_tasks_free(struct ksym_traced_tasks *tasks)
{
	struct ksym_traced_process *process;
	struct ksym_traced_thread *thread;

	ksym_map_for_each(thread, &tasks->threads.index)
		free_thread(thread);
	ksym_map_for_each(process, &tasks->processes.index)
		free_process(process);
	ksym_map_free(&tasks->threads);
	ksym_map_free(&tasks->processes);
}
