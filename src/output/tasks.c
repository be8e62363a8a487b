// SPDX-License-Identifier: MIT
#include "output/tasks.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/escape.h"

enum {
	MAX_DEPTH = 256, /* a deeper task starts a new tree */
	COMM_COLUMN = 29,
};

/* A list from the latest map back, whose tail a child shares with its parent. */
struct map {
	const struct map *earlier;
	uint64_t start, end, offset, inode;
	char permissions[5];
	const char *path;
};

struct task {
	int32_t pid, tid;
	size_t number; /* in the order of appearance, since a tid may be used again */
	const char *comm;
	const struct map *maps;
	struct task *parent, *first_child, *next_sibling;
};

struct tree {
	bool with_maps;
	struct ksym_map by_tid;
	KSYM_VEC(struct task *) tasks;
	struct ksym_arena arena;
};

static void tree_free(struct tree *tree)
{
	ksym_map_free(&tree->by_tid);
	ksym_vec_free(&tree->tasks);
	ksym_arena_free(&tree->arena);
}

/* Gives NULL when memory is short. */
static struct task *find_task(struct tree *tree, int32_t pid, int32_t tid)
{
	struct task *task = ksym_map_get(&tree->by_tid, (uint32_t)tid);

	if (task)
		return task;
	task = ksym_arena_copy(&tree->arena,
			       &(struct task){ pid, tid, tree->tasks.len, tid ? NULL : "swapper" },
			       sizeof(*task));
	return task && ksym_map_put(&tree->by_tid, (uint32_t)tid, task) &&
			       ksym_vec_push(&tree->tasks, task)
		       ? task
		       : NULL;
}

static bool may_adopt(const struct task *parent, const struct task *child)
{
	for (unsigned int depth = 0; parent && parent != child && depth < MAX_DEPTH; depth++)
		parent = parent->parent;
	return !parent;
}

static struct ksym_error *take_fork(struct tree *tree, const struct ksym_perf_sideband *record)
{
	struct task *parent = find_task(tree, record->task.ppid, record->task.ptid), *child;
	const struct task *process = ksym_map_get(&tree->by_tid, (uint32_t)record->task.ppid);
	/* The recorder makes up a fork for each task that it finds running. */
	bool was_running = !record->time || (record->misc & PERF_RECORD_MISC_FORK_EXEC);

	if (!was_running)
		ksym_map_remove(&tree->by_tid, (uint32_t)record->tid);
	child = find_task(tree, record->pid, record->tid);
	KSYM_TRY_ALLOC(parent && child);
	if (may_adopt(parent, child))
		child->parent = parent;
	if (was_running)
		return NULL;
	child->comm = parent->comm;
	if (process && record->pid == record->tid)
		child->maps = process->maps;
	return NULL;
}

static struct ksym_error *take_map(struct tree *tree, const struct ksym_perf_sideband *record)
{
	struct task *process = find_task(tree, record->pid, record->pid);
	struct map *map = ksym_arena_alloc(&tree->arena, sizeof(*map));
	uint32_t prot = record->mmap.is_mmap2			    ? record->mmap.prot
			: record->misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ
								    : PROT_READ | PROT_EXEC;

	KSYM_TRY_ALLOC(process && map);
	*map = (struct map){ process->maps,
			     record->mmap.start,
			     record->mmap.start + record->mmap.size,
			     record->mmap.pgoff,
			     record->mmap.inode,
			     { prot & PROT_READ ? 'r' : '-', prot & PROT_WRITE ? 'w' : '-',
			       prot & PROT_EXEC ? 'x' : '-',
			       record->mmap.flags & MAP_SHARED ? 's' : 'p' },
			     ksym_arena_strdup(&tree->arena, record->mmap.path) };
	KSYM_TRY_ALLOC(map->path);
	process->maps = map;
	return NULL;
}

static struct ksym_error *take_record(void *context, struct ksym_worker *worker KSYM_UNUSED,
				      const struct ksym_perf_sideband *record,
				      const char *comm KSYM_UNUSED)
{
	struct tree *tree = context;
	struct task *task;

	if (record->pid < 0 || record->machine_pid)
		return NULL;
	if (record->type == PERF_RECORD_FORK)
		return take_fork(tree, record);
	if (record->type == PERF_RECORD_MMAP && tree->with_maps &&
	    ksym_mode_of(record->misc) == KSYM_MODE_USER)
		return take_map(tree, record);
	if (record->type != PERF_RECORD_COMM)
		return NULL;
	task = find_task(tree, record->pid, record->tid);
	KSYM_TRY_ALLOC(task && (task->comm = ksym_arena_strdup(&tree->arena, record->comm.name)));
	if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
		task->maps = NULL;
	return NULL;
}

static struct ksym_error *take_sample(void *tree, struct ksym_worker *worker KSYM_UNUSED,
				      const struct ksym_sample *sample)
{
	if (sample->fields.tid >= 0)
		KSYM_TRY_ALLOC(find_task(tree, sample->fields.pid, sample->fields.tid));
	return NULL;
}

static int compare_maps(const void *left, const void *right)
{
	const struct map *a = left, *b = right;

	return KSYM_COMPARE(a->start, b->start) ?: KSYM_COMPARE(b->end, a->end) ?:
		KSYM_COMPARE(a->offset, b->offset) ?: strcmp(a->path, b->path) ?:
		strcmp(a->permissions, b->permissions);
}

static struct ksym_error *put_maps(const struct task *task, int indent, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(struct map) maps = { 0 };

	for (const struct map *map = task->maps; map; map = map->earlier)
		KSYM_TRY_ALLOC(ksym_vec_push(&maps, *map));
	ksym_vec_sort(&maps, compare_maps);
	ksym_vec_for_each(map, &maps) {
		ksym_buf_printf(out, "%*s  %" PRIx64 "-%" PRIx64 " %s %08" PRIx64 " %" PRIu64 " ",
				indent, "", map->start, map->end, map->permissions, map->offset,
				map->inode);
		ksym_buf_put_printable(out, map->path);
		ksym_buf_putc(out, '\n');
	}
	return NULL;
}

static struct ksym_error *put_task(const struct task *task, int depth, struct ksym_buf *out)
{
	ksym_buf_printf(out, "  %8d %8d %8d |%*s", task->pid, task->tid,
			task->parent ? task->parent->tid : -1, depth, "");
	if (task->comm)
		ksym_buf_put_printable(out, task->comm);
	else
		ksym_buf_printf(out, ":%d", task->tid);
	ksym_buf_putc(out, '\n');
	return put_maps(task, COMM_COLUMN + depth, out);
}

static int compare_tasks_backwards(const void *left, const void *right)
{
	const struct task *a = *(struct task *const *)left, *b = *(struct task *const *)right;

	return KSYM_COMPARE(b->tid, a->tid) ?: KSYM_COMPARE(b->number, a->number);
}

struct ksym_error *ksym_tasks_write(struct ksym_replay *replay, const struct ksym_filter *filter,
				    bool with_maps, struct ksym_error *(*drain)(struct ksym_buf *))
{
	KSYM_AUTO(tree_free) struct tree tree = { with_maps };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	struct task *task = NULL;
	int depth = 0;

	KSYM_TRY(ksym_replay_run(replay, &(struct ksym_visitor){ .order = KSYM_ORDER_SERIAL,
								 .filter = *filter,
								 .context = &tree,
								 .sample = take_sample,
								 .sideband = take_record }));
	ksym_vec_sort(&tree.tasks, compare_tasks_backwards);
	ksym_vec_for_each(each, &tree.tasks) {
		struct task **first = (*each)->parent ? &(*each)->parent->first_child : &task;

		(*each)->next_sibling = *first;
		*first = *each;
	}

	ksym_buf_printf(&text, "# %8s %8s %8s  %s\n", "pid", "tid", "ppid", "comm");
	while (task) {
		KSYM_TRY(put_task(task, KSYM_MIN(depth, (int)MAX_DEPTH), &text));
		KSYM_TRY(drain(&text));
		if (task->first_child) {
			task = task->first_child;
			depth++;
			continue;
		}
		for (; task->parent && !task->next_sibling; depth--)
			task = task->parent;
		task = task->next_sibling;
	}
	return drain(&text);
}
