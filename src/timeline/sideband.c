// SPDX-License-Identifier: MIT
/* What each side-band record does to the machines and tasks. */
#include "timeline/timeline.h"

struct ksym_error *ksym_timeline_add_build_id(struct ksym_timeline *timeline,
					      const struct ksym_perf_build_id *entry)
{
	struct ksym_kernel_map map = { .path = entry->path, .build_id = entry->id };

	if (!entry->id.size)
		return NULL;
	switch (entry->cpumode) {
	case PERF_RECORD_MISC_KERNEL:
		return ksym_machines_add_map(&timeline->machines, KSYM_HOST, &map);
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return ksym_machines_add_map(&timeline->machines, KSYM_MAX(entry->pid, 0), &map);
	case PERF_RECORD_MISC_GUEST_USER:
		return NULL;
	default:
		return ksym_user_images_add_build_id(timeline->user_images, entry->path,
						     &entry->id);
	}
}

struct ksym_error *ksym_timeline_add_piece(struct ksym_timeline *timeline,
					   const struct ksym_piece *piece)
{
	struct ksym_kernel *host;

	if (piece->kind == KSYM_PIECE_BPF_PROGRAM) {
		KSYM_TRY(ksym_machines_modify(&timeline->machines, KSYM_HOST, &host));
		return ksym_kernel_add_bpf_piece(host, piece->bytes);
	}
	if (piece->kind == KSYM_PIECE_USER_SYMBOLS)
		return ksym_user_images_add_symbols(timeline->user_images, piece->bytes);
	if (piece->kind == KSYM_PIECE_USER_FILE)
		return ksym_user_images_add_file(timeline->user_images, piece->bytes);
	if (piece->kind == KSYM_PIECE_CLOCK)
		ksym_user_images_add_clock(timeline->user_images, piece->bytes);
	if (piece->kind == KSYM_PIECE_KERNEL)
		return ksym_machines_add_snapshot(&timeline->machines, piece->machine,
						  piece->bytes);
	return NULL;
}

static struct ksym_error *map_kernel(struct ksym_timeline *timeline, int32_t vmm_pid,
				     const struct ksym_perf_sideband *record)
{
	struct ksym_kernel_map map = {
		.time = record->time,
		.start = record->mmap.start,
		.size = record->mmap.size,
		.pgoff = record->mmap.pgoff,
		.path = record->mmap.path,
		.build_id = record->mmap.build_id,
	};

	return ksym_machines_add_map(&timeline->machines, vmm_pid, &map);
}

struct ksym_user_map ksym_user_map_of(const struct ksym_perf_sideband *mmap)
{
	return (struct ksym_user_map){
		.pid = mmap->pid,
		.start = mmap->mmap.start,
		.size = mmap->mmap.size,
		.pgoff = mmap->mmap.pgoff,
		.path = mmap->mmap.path,
		.executable = !(mmap->misc & PERF_RECORD_MISC_MMAP_DATA),
		.is_jit_symfile = mmap->mmap.prot & KSYM_SIMPLEPERF_PROT_JIT,
		.build_id = mmap->mmap.build_id,
		.device_major = mmap->mmap.major,
		.device_minor = mmap->mmap.minor,
		.inode = mmap->mmap.inode,
		.inode_generation = mmap->mmap.inode_generation,
		.time = mmap->time,
	};
}

static struct ksym_error *map_user(struct ksym_timeline *timeline, uint64_t time,
				   const struct ksym_perf_sideband *record)
{
	struct ksym_user_map map = ksym_user_map_of(record);
	struct ksym_region region;

	if (record->misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT)
		KSYM_TRY(ksym_tasks_mark_incomplete(&timeline->tasks, record->pid));
	KSYM_TRY(ksym_user_images_map(timeline->user_images, &map, &region));
	return ksym_tasks_map(&timeline->tasks, time, record->pid, &region);
}

static struct ksym_error *apply_map(struct ksym_timeline *timeline, uint64_t time,
				    const struct ksym_perf_sideband *record)
{
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return map_kernel(timeline, KSYM_HOST, record);
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return map_kernel(timeline, KSYM_MAX(record->pid, 0), record);
	case PERF_RECORD_MISC_GUEST_USER:
		return NULL;
	default:
		return map_user(timeline, time, record);
	}
}

/* A record that `perf inject` merged in from a guest: its pids and kernel are not the host's. */
static struct ksym_error *apply_merged(struct ksym_timeline *timeline,
				       const struct ksym_perf_sideband *record)
{
	uint16_t cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (record->type != PERF_RECORD_MMAP ||
	    (cpumode != PERF_RECORD_MISC_KERNEL && cpumode != PERF_RECORD_MISC_GUEST_KERNEL))
		return NULL;
	return map_kernel(timeline, record->machine_pid, record);
}

static struct ksym_error *apply_ksymbol(struct ksym_timeline *timeline, uint64_t time,
					const struct ksym_perf_sideband *record)
{
	struct ksym_kernel_code code = {
		.time = time,
		.start = record->ksymbol.start,
		.size = record->ksymbol.size,
		.name = record->ksymbol.name,
		.is_bpf = record->ksymbol.type == PERF_RECORD_KSYMBOL_TYPE_BPF,
		.removed = record->ksymbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER,
	};
	struct ksym_kernel *host;

	KSYM_TRY(ksym_machines_modify(&timeline->machines, KSYM_HOST, &host));
	return ksym_kernel_add_code(host, &code);
}

static struct ksym_error *apply_bpf_event(struct ksym_timeline *timeline,
					  const struct ksym_perf_sideband *record)
{
	struct ksym_kernel *host;

	if (record->bpf.type != PERF_BPF_EVENT_PROG_LOAD)
		return NULL;
	KSYM_TRY(ksym_machines_modify(&timeline->machines, KSYM_HOST, &host));
	ksym_kernel_add_bpf_load(host, record->bpf.id);
	return NULL;
}

static struct ksym_error *apply_fork(struct ksym_timeline *timeline, uint64_t time,
				     const struct ksym_perf_sideband *record)
{
	struct ksym_task_id child = { record->pid, record->tid };
	struct ksym_task_id parent = { record->task.ppid, record->task.ptid };
	bool was_running = record->misc & PERF_RECORD_MISC_FORK_EXEC;
	struct ksym_image *code = NULL;

	if (child.pid == child.tid && record->time && !was_running) {
		KSYM_TRY(ksym_user_images_start_process(timeline->user_images, child.pid,
							record->time, false));
		KSYM_TRY(ksym_user_images_inherit(timeline->user_images, child.pid, parent.pid,
						  &code));
	}
	KSYM_TRY(ksym_tasks_fork(&timeline->tasks, time, child, parent, was_running || !time));
	return ksym_tasks_inherit_code(&timeline->tasks, time, child.pid, code);
}

struct ksym_error *ksym_timeline_apply(struct ksym_timeline *timeline, uint64_t time,
				       const struct ksym_perf_sideband *record)
{
	struct ksym_task_id task = { record->pid, record->tid };
	struct ksym_tasks *tasks = &timeline->tasks;

	KSYM_TRY(ksym_tasks_check_count(tasks));
	if (record->machine_pid)
		return apply_merged(timeline, record);
	switch (record->type) {
	case PERF_RECORD_MMAP:
		return apply_map(timeline, time, record);
	case PERF_RECORD_COMM:
		if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
			KSYM_TRY(ksym_user_images_start_process(timeline->user_images, task.pid,
								record->time, true));
			KSYM_TRY(ksym_tasks_exec(tasks, time, task.pid));
		}
		return ksym_tasks_rename(tasks, time, task, record->comm.name);
	case PERF_RECORD_FORK:
		return apply_fork(timeline, time, record);
	case PERF_RECORD_EXIT:
		if (task.pid == task.tid)
			ksym_user_images_end_process(timeline->user_images, task.pid);
		ksym_tasks_exit(tasks, time, task.tid);
		return NULL;
	case PERF_RECORD_BPF_EVENT:
		return apply_bpf_event(timeline, record);
	case PERF_RECORD_KSYMBOL:
		return apply_ksymbol(timeline, time, record);
	default:
		return NULL;
	}
}
