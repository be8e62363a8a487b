// SPDX-License-Identifier: MIT
#include "record/synthesize.h"

#include <sys/mman.h>

#include "base/file.h"
#include "event/target.h"
#include "record/buildid_worker.h"
#include "user/cache_add.h"
#include "user/mapping.h"
#include "user/maps.h"

struct scan {
	const struct ksym_synthesize_options *options;
	struct ksym_buf *out;
	struct ksym_map ids; /* by a hash of device, inode and path */
	struct ksym_arena arena;
	size_t unreadable;
};

static void free_scan(struct scan *scan)
{
	ksym_map_free(&scan->ids);
	ksym_arena_free(&scan->arena);
}

static void put_thread(const struct scan *scan, int pid, int tid, int parent)
{
	struct ksym_perf_sideband record = {
		.type = PERF_RECORD_FORK, .time = scan->options->time, .pid = pid, .tid = tid
	};
	struct ksym_sysfs_value name;

	if (!ksym_sysfs_value_read(&name, "%s/%d/task/%d/comm", scan->options->system->procfs, pid,
				   tid))
		return;
	name.text[15] = '\0'; /* for kernel threads, /proc adds to what a record holds */

	/* This flag says that the process does not start with its parent's maps. */
	record.misc = PERF_RECORD_MISC_FORK_EXEC;
	record.task.ppid = record.task.ptid = parent;
	ksym_perf_sideband_encode(scan->options->header, &record, scan->out);

	record.type = PERF_RECORD_COMM;
	record.misc = 0;
	record.comm.name = name.text;
	ksym_perf_sideband_encode(scan->options->header, &record, scan->out);
}

static struct ksym_error *identify(struct scan *scan, struct ksym_perf_sideband *record)
{
	struct ksym_user_map map = ksym_user_map_of(record);
	uint64_t key = ksym_user_map_hash(&map);
	struct ksym_build_id *id = ksym_map_get(&scan->ids, key);

	if (!id) {
		KSYM_TRY_ALLOC(id = ksym_arena_alloc(&scan->arena, sizeof(*id)));
		ksym_error_free(ksym_user_find_build_id(&map, id));
		KSYM_TRY_ALLOC(ksym_map_put(&scan->ids, key, id));
	}
	record->mmap.build_id = *id;
	if (id->size)
		record->misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	return NULL;
}

static struct ksym_error *put_map(struct scan *scan, int pid, const char *line)
{
	struct ksym_perf_sideband record = { .type = PERF_RECORD_MMAP,
					     .misc = PERF_RECORD_MISC_USER,
					     .time = scan->options->time,
					     .pid = pid,
					     .tid = pid };
	struct ksym_user_map map;
	char access[5], deleted[PATH_MAX + sizeof(" (deleted)")];
	bool was_copied_up = false;

	if (!ksym_maps_parse_line(line, &map, access))
		return NULL;
	if (access[2] != 'x' && (!scan->options->data_maps || access[0] != 'r'))
		return NULL;

	/* The inode stands for the new file as well, so it would vouch for the wrong names. */
	if (map.executable && map.inode)
		KSYM_TRY(ksym_error_only_nomem(ksym_map_was_copied_up(pid, &map, &was_copied_up)));
	if (was_copied_up) {
		snprintf(deleted, sizeof(deleted), "%.*s (deleted)",
			 ksym_user_path_length(map.path), map.path);
		map.path = deleted;
		map.inode = map.device_major = map.device_minor = 0;
	}

	record.misc |= access[2] == 'x' ? 0 : PERF_RECORD_MISC_MMAP_DATA;
	record.mmap.is_mmap2 = true;
	record.mmap.start = map.start;
	record.mmap.size = map.size;
	record.mmap.pgoff = map.pgoff;
	record.mmap.major = map.device_major;
	record.mmap.minor = map.device_minor;
	record.mmap.inode = map.inode;
	record.mmap.prot = (access[0] == 'r' ? PROT_READ : 0) |
			   (access[1] == 'w' ? PROT_WRITE : 0) | (access[2] == 'x' ? PROT_EXEC : 0);
	record.mmap.flags = access[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	record.mmap.path = map.path;
	if (scan->options->build_ids && record.mmap.inode)
		KSYM_TRY(identify(scan, &record));
	ksym_perf_sideband_encode(scan->options->header, &record, scan->out);
	return NULL;
}

static struct ksym_error *load_maps(const struct scan *scan, int pid, int tid,
				    struct ksym_blob *out)
{
	ksym_blob_free(out);
	return ksym_load_text(out, "%s/%d/task/%d/maps", scan->options->system->procfs, pid, tid);
}

/* What is on record of a process may be stale, and it has exited: an exec to nowhere voids that. */
static void put_unknown_exec(const struct scan *scan, int pid)
{
	char name[16];
	struct ksym_perf_sideband record = { PERF_RECORD_COMM,
					     PERF_RECORD_MISC_COMM_EXEC,
					     .time = scan->options->time,
					     .pid = pid,
					     .tid = pid,
					     .comm.name = name };

	snprintf(name, sizeof(name), ":%d", pid);
	ksym_perf_sideband_encode(scan->options->header, &record, scan->out);
}

static struct ksym_error *put_maps(struct scan *scan, int pid, const struct ksym_numbers *tids)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob maps = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = load_maps(scan, pid, pid, &maps);
	char *rest, *line;

	/* A main thread that has exited shows no maps, while the others run on. */
	if (!err && !maps.size && tids->len > 1)
		err = load_maps(scan, pid, tids->at[tids->at[0] == pid], &maps);
	if (err) {
		scan->unreadable += ksym_error_code(err) == EACCES;
		return ksym_error_code(err) == ENOMEM ? KSYM_TAKE(err) : NULL;
	}

	rest = (char *)maps.data;
	while ((line = strsep(&rest, "\n")))
		KSYM_TRY(put_map(scan, pid, line));
	return NULL;
}

static struct ksym_error *put_process(struct scan *scan, int pid)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers tids = { 0 };
	const char *procfs = scan->options->system->procfs;
	struct ksym_sysfs_value status;
	bool exists = ksym_sysfs_value_read(&status, "%s/%d/status", procfs, pid);

	if (scan->options->time && (!exists || (strstr(status.text, "\nState:\tZ") &&
						ksym_status_field(&status, "Threads:") <= 1)))
		put_unknown_exec(scan, pid);
	if (!exists)
		return NULL;
	KSYM_TRY(ksym_numbers_from_dir(&tids, "%s/%d/task", procfs, pid));
	put_thread(scan, pid, pid, (int)ksym_status_field(&status, "PPid:"));
	if (!scan->options->no_maps)
		KSYM_TRY(put_maps(scan, pid, &tids));
	ksym_vec_for_each(tid, &tids) {
		if (*tid != pid)
			put_thread(scan, pid, *tid, pid);
	}
	return NULL;
}

struct ksym_error *ksym_synthesize_processes(const struct ksym_synthesize_options *options,
					     const struct ksym_numbers *pids, struct ksym_buf *out)
{
	KSYM_AUTO(free_scan) struct scan scan = { .options = options, .out = out };
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers all = { 0 };

	if (!pids || options->time)
		KSYM_TRY(ksym_numbers_from_dir(&all, "%s", options->system->procfs));
	for (size_t i = 0; pids && i < pids->len; i++)
		KSYM_TRY_ALLOC(ksym_numbers_add(&all, pids->at[i]));
	/* In a rescan, the newest are the likeliest to have changed, and to exit soon. */
	for (size_t i = 0; i < all.len; i++)
		KSYM_TRY(put_process(&scan, all.at[options->time ? all.len - 1 - i : i]));

	if (scan.unreadable)
		ksym_warn(
			options->log,
			"ksym may not read the maps of some running processes, so their user code "
			"will have no names; %s",
			geteuid() ? "use sudo"
				  : "that takes CAP_SYS_PTRACE, which even root may lack");
	KSYM_TRY_ALLOC(!out->failed);
	return NULL;
}
