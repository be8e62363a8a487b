// SPDX-License-Identifier: MIT
#include "timeline/tasks.h"

#define EXIT_GRACE_NS KSYM_NSEC_PER_SEC

enum {
	MAX_TASKS = 1 << 22, /* the kernel has no more ids than this */
	COMPACT_ABOVE = 4 << 20,
	BYTES_PER_THREAD = 200, /* roughly, with its process */
};

/* Each history's entries start with their time, for ksym_upper_bound_by_time(). */
struct comm {
	uint64_t time;
	const char *name;
};

struct exec {
	uint64_t time;
	uint64_t loaded; /* when the vdso, which the kernel maps last, arrived; or 0 */
	const struct ksym_layout *before;
	struct ksym_image *inherited, *inherited_before;
};

struct thread {
	struct ksym_task_id id;
	uint64_t exited; /* or 0 */
	KSYM_VEC(struct comm) comms;
};

struct process {
	int32_t pid;
	bool incomplete;
	struct ksym_space space;
	KSYM_VEC(struct exec) execs;
};

static struct thread *find_thread(const struct ksym_tasks *tasks, int32_t tid)
{
	return ksym_map_get(&tasks->threads, (uint32_t)tid);
}

static struct process *find_process(const struct ksym_tasks *tasks, int32_t pid)
{
	return ksym_map_get(&tasks->processes, (uint32_t)pid);
}

static void *find_or_add(struct ksym_map *map, int32_t id, size_t size)
{
	void *task = ksym_map_get(map, (uint32_t)id);

	if (task)
		return task;
	task = calloc(1, size);
	if (task && !ksym_map_put(map, (uint32_t)id, task))
		free(KSYM_TAKE(task));
	return task;
}

static struct process *get_process(struct ksym_tasks *tasks, int32_t pid)
{
	struct process *process = find_or_add(&tasks->processes, pid, sizeof(*process));

	if (process)
		process->pid = pid;
	return process;
}

struct ksym_error *ksym_tasks_check_count(const struct ksym_tasks *tasks)
{
	if (KSYM_MAX(tasks->threads.index.count, tasks->processes.index.count) <= MAX_TASKS)
		return NULL;
	return ksym_error_coded(EFBIG, "it has more threads than the limit of %d", MAX_TASKS);
}

static void free_histories(struct ksym_tasks *tasks)
{
	struct process *process;
	struct thread *thread;

	ksym_map_for_each(thread, &tasks->threads.index) {
		ksym_vec_free(&thread->comms);
		free(thread);
	}
	ksym_map_for_each(process, &tasks->processes.index) {
		ksym_space_free(&process->space);
		ksym_vec_free(&process->execs);
		free(process);
	}
	ksym_map_free(&tasks->threads);
	ksym_map_free(&tasks->processes);
	ksym_space_store_free(&tasks->store);
}

void ksym_tasks_free(struct ksym_tasks *tasks)
{
	free_histories(tasks);
	ksym_strings_free(&tasks->comms);
}

static struct ksym_error *set_comm(struct ksym_tasks *tasks, uint64_t time, struct ksym_task_id id,
				   const char *name)
{
	struct thread *thread = find_or_add(&tasks->threads, id.tid, sizeof(*thread));

	KSYM_TRY_ALLOC(thread);
	thread->id = id;
	thread->exited = 0;
	if (thread->comms.len && ksym_vec_last(&thread->comms)->time >= time)
		ksym_vec_last(&thread->comms)->name = name;
	else
		KSYM_TRY_ALLOC(ksym_vec_push(&thread->comms, (struct comm){ time, name }));
	return NULL;
}

struct ksym_error *ksym_tasks_rename(struct ksym_tasks *tasks, uint64_t time,
				     struct ksym_task_id task, const char *comm)
{
	const char *name = ksym_strings_intern(&tasks->comms, comm, strlen(comm));

	KSYM_TRY_ALLOC(name);
	return set_comm(tasks, time, task, name);
}

static struct ksym_error *start_over(struct process *process, struct exec exec,
				     const struct ksym_layout *layout)
{
	if (exec.before || process->execs.len)
		KSYM_TRY_ALLOC(ksym_vec_push(&process->execs, exec));
	return ksym_space_reset(&process->space, exec.time, layout);
}

struct ksym_error *ksym_tasks_fork(struct ksym_tasks *tasks, uint64_t time,
				   struct ksym_task_id child, struct ksym_task_id parent,
				   bool was_running)
{
	const char *comm = ksym_tasks_comm(tasks, parent.tid, UINT64_MAX);
	struct ksym_process_view inherited = ksym_tasks_view(tasks, parent.pid, UINT64_MAX);
	struct process *process;

	if (was_running && find_thread(tasks, child.tid))
		return NULL;
	if (tasks->names_kthreads_at_fork && parent.tid == 2 && comm &&
	    ksym_streq(comm, "kthreadd"))
		comm = NULL;
	KSYM_TRY(set_comm(tasks, time, child, comm));
	if (was_running || child.pid == parent.pid || child.pid != child.tid)
		return NULL;

	process = get_process(tasks, child.pid);
	KSYM_TRY_ALLOC(process);
	process->incomplete |= inherited.incomplete;
	return start_over(process, (struct exec){ .time = time }, inherited.layout);
}

struct ksym_error *ksym_tasks_inherit_code(struct ksym_tasks *tasks, uint64_t time, int32_t pid,
					   struct ksym_image *image)
{
	struct process *process = image ? find_process(tasks, pid) : NULL;

	if (process)
		KSYM_TRY_ALLOC(ksym_vec_push(&process->execs,
					     (struct exec){ .time = time, .inherited = image }));
	return NULL;
}

struct ksym_error *ksym_tasks_exec(struct ksym_tasks *tasks, uint64_t time, int32_t pid)
{
	struct process *process = get_process(tasks, pid);
	struct exec exec = { .time = time };

	KSYM_TRY_ALLOC(process);
	exec.before = ksym_space_at(&process->space, UINT64_MAX);
	if (process->execs.len)
		exec.inherited_before = ksym_vec_last(&process->execs)->inherited;
	return start_over(process, exec, NULL);
}

/* Programs map the same anonymous memory again and again, and its unmapping is never recorded. */
static bool changes_nothing(const struct process *process, const struct ksym_region *region)
{
	const struct ksym_region *old =
		ksym_layout_find(ksym_space_at(&process->space, UINT64_MAX), region->start);

	return old && old->end >= region->end && old->image == region->image &&
	       old->executable == region->executable && old->bias == region->bias;
}

struct ksym_error *ksym_tasks_map(struct ksym_tasks *tasks, uint64_t time, int32_t pid,
				  const struct ksym_region *region)
{
	struct process *process = get_process(tasks, pid);

	KSYM_TRY_ALLOC(process);
	if (region->image && region->image->kind == KSYM_IMAGE_VDSO && process->execs.len &&
	    !ksym_vec_last(&process->execs)->loaded)
		ksym_vec_last(&process->execs)->loaded = time;
	if (changes_nothing(process, region))
		return NULL;
	return ksym_space_map(&tasks->store, &process->space, time, region);
}

struct ksym_error *ksym_tasks_mark_incomplete(struct ksym_tasks *tasks, int32_t pid)
{
	struct process *process = get_process(tasks, pid);

	KSYM_TRY_ALLOC(process);
	process->incomplete = true;
	return NULL;
}

void ksym_tasks_exit(struct ksym_tasks *tasks, uint64_t time, int32_t tid)
{
	struct thread *thread = find_thread(tasks, tid);

	if (thread)
		thread->exited = time;
}

bool ksym_tasks_has_exited(const struct ksym_tasks *tasks, int32_t tid)
{
	const struct thread *thread = find_thread(tasks, tid);

	return thread && thread->exited;
}

const char *ksym_tasks_comm(const struct ksym_tasks *tasks, int32_t tid, uint64_t time)
{
	const struct thread *thread = find_thread(tasks, tid);
	size_t above = thread ? ksym_upper_bound_by_time(&thread->comms, time) : 0;

	return above ? thread->comms.at[above - 1].name : NULL;
}

struct ksym_process_view ksym_tasks_view(const struct ksym_tasks *tasks, int32_t pid, uint64_t time)
{
	const struct process *process = find_process(tasks, pid);
	struct ksym_process_view view = { 0 };
	size_t above;

	if (!process)
		return view;
	view.layout = ksym_space_at(&process->space, time);
	view.incomplete = process->incomplete;
	above = ksym_upper_bound_by_time(&process->execs, time);
	if (above) {
		view.before_exec = process->execs.at[above - 1].before;
		view.inherited = process->execs.at[above - 1].inherited;
		view.inherited_before_exec = process->execs.at[above - 1].inherited_before;
		view.loading = time < process->execs.at[above - 1].loaded;
	}
	return view;
}

uint64_t ksym_tasks_next_comm(const struct ksym_tasks *tasks, int32_t tid, uint64_t time)
{
	const struct thread *thread = find_thread(tasks, tid);

	return thread ? ksym_next_change(&thread->comms, time) : UINT64_MAX;
}

uint64_t ksym_tasks_next_view(const struct ksym_tasks *tasks, int32_t pid, uint64_t time)
{
	const struct process *process = find_process(tasks, pid);
	uint64_t map, exec, next, loaded;
	size_t above;

	if (!process)
		return UINT64_MAX;
	map = ksym_next_change(&process->space.versions, time);
	exec = ksym_next_change(&process->execs, time);
	next = KSYM_MIN(map, exec);
	above = ksym_upper_bound_by_time(&process->execs, time);
	loaded = above ? process->execs.at[above - 1].loaded : 0;
	return loaded > time ? KSYM_MIN(next, loaded) : next;
}

static struct ksym_error *copy_layout(struct ksym_tasks *to, struct ksym_map *copies,
				      struct ksym_space *space, const struct ksym_layout *layout)
{
	KSYM_TRY(ksym_layout_copy(&to->store, copies, layout, &layout));
	return ksym_space_reset(space, 0, layout);
}

static struct ksym_error *copy_process(struct ksym_tasks *to, struct ksym_map *copies,
				       const struct process *old)
{
	const struct exec *exec;
	struct process *process;

	if (!old || find_process(to, old->pid))
		return NULL;
	process = get_process(to, old->pid);
	KSYM_TRY_ALLOC(process);
	process->incomplete = old->incomplete;
	exec = old->execs.len ? ksym_vec_last(&old->execs) : NULL;
	if (exec && !exec->loaded) {
		KSYM_TRY(copy_layout(to, copies, &process->space, exec->before));
		KSYM_TRY(ksym_tasks_inherit_code(to, 0, old->pid, exec->inherited_before));
		KSYM_TRY(ksym_tasks_exec(to, 0, old->pid));
	}
	KSYM_TRY(ksym_tasks_inherit_code(to, 0, old->pid, exec ? exec->inherited : NULL));
	return copy_layout(to, copies, &process->space, ksym_space_at(&old->space, UINT64_MAX));
}

static struct ksym_error *copy_living(struct ksym_tasks *to, const struct ksym_tasks *from,
				      uint64_t now)
{
	KSYM_AUTO(ksym_map_free) struct ksym_map copies = { 0 };
	const struct process *process;
	const struct thread *thread;

	ksym_map_for_each(thread, &from->threads.index) {
		if (thread->exited && ksym_add_saturated(thread->exited, EXIT_GRACE_NS) < now)
			continue;
		KSYM_TRY(set_comm(to, 0, thread->id, ksym_tasks_comm(from, thread->id.tid, now)));
		ksym_tasks_exit(to, thread->exited, thread->id.tid);
		KSYM_TRY(copy_process(to, &copies, find_process(from, thread->id.pid)));
	}
	/* Keep a process whose main thread is unknown: no record says that it has exited. */
	ksym_map_for_each(process, &from->processes.index) {
		if (!find_thread(from, process->pid))
			KSYM_TRY(copy_process(to, &copies, process));
	}
	return NULL;
}

static size_t size_of(const struct ksym_tasks *tasks)
{
	return tasks->store.arena.total + tasks->threads.index.count * BYTES_PER_THREAD;
}

struct ksym_error *ksym_tasks_compact(struct ksym_tasks *tasks, uint64_t now)
{
	KSYM_AUTO(free_histories) struct ksym_tasks living = { 0 };

	if (size_of(tasks) < 2 * tasks->size_when_compacted + COMPACT_ABOVE)
		return NULL;
	KSYM_TRY(copy_living(&living, tasks, now));
	free_histories(tasks);
	living.comms = tasks->comms;
	living.size_when_compacted = size_of(&living);
	*tasks = living;
	living = (struct ksym_tasks){ 0 };
	return NULL;
}

struct ksym_error *ksym_tasks_renew_comms(struct ksym_tasks *tasks, struct ksym_strings *old)
{
	struct thread *thread;

	*old = tasks->comms;
	tasks->comms = (struct ksym_strings){ 0 };
	ksym_map_for_each(thread, &tasks->threads.index) {
		ksym_vec_for_each(comm, &thread->comms) {
			if (comm->name)
				KSYM_TRY_ALLOC(
					comm->name = ksym_strings_intern(&tasks->comms, comm->name,
									 strlen(comm->name)));
		}
	}
	return NULL;
}
