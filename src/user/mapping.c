// SPDX-License-Identifier: MIT
#include "user/mapping.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "user/memory.h"
#include "user/process.h"
#include "user/verify.h"

/* A process's start and a file's times are each known to a tick. */
#define TIME_SLACK (KSYM_NSEC_PER_SEC / 50)

static void map_files_path(int32_t tid, const struct ksym_mapping *mapping,
			   char path[KSYM_PROC_PATH_SIZE])
{
	snprintf(path, KSYM_PROC_PATH_SIZE, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
		 mapping->start, mapping->end);
}

bool ksym_mapping_read_stamp(int32_t tid, const struct ksym_mapping *mapping,
			     struct ksym_file_stamp *out)
{
	char path[KSYM_PROC_PATH_SIZE];

	map_files_path(tid, mapping, path);
	return ksym_file_stamp_read(path, out);
}

static struct ksym_user_map map_of(const struct ksym_mapping *mapping)
{
	return (struct ksym_user_map){
		.start = mapping->start,
		.size = mapping->end - mapping->start,
		.pgoff = mapping->pgoff,
		.path = mapping->path,
		.executable = true,
		.build_id = mapping->build_id,
		.device_major = mapping->device_major,
		.device_minor = mapping->device_minor,
		.inode = mapping->inode,
	};
}

/* The paths that may lead to a mapped file. The first nearly always does, and takes privilege. */
enum place {
	MAP_FILES,
	IN_ROOT,
	EXE,
	AS_LISTED,
	PLACES
};

static void place_path(int32_t tid, const struct ksym_mapping *mapping, enum place place,
		       char path[KSYM_PROC_PATH_SIZE + PATH_MAX])
{
	const size_t size = KSYM_PROC_PATH_SIZE + PATH_MAX;

	if (place == MAP_FILES)
		map_files_path(tid, mapping, path);
	else if (place == IN_ROOT)
		snprintf(path, size, "/proc/%d/root%s", tid, mapping->path);
	else if (place == EXE)
		snprintf(path, size, "/proc/%d/exe", tid);
	else
		snprintf(path, size, "%s", mapping->path);
}

bool ksym_mapping_has_same_content(int32_t tid, const struct ksym_mapping *mapping)
{
	char path[KSYM_PROC_PATH_SIZE + PATH_MAX];
	struct ksym_file_stamp now;

	for (enum place place = 0; place < PLACES; place++) {
		place_path(tid, mapping, place, path);
		if (ksym_file_stamp_read(path, &now) && ksym_is_same_inode(&now, &mapping->stamp))
			return ksym_file_stamp_equal(&now, &mapping->stamp);
	}
	return true;
}

/*
 * On stacked file systems, stat() may give another inode than the maps do. But another file may
 * also have been mapped in the same place since those were read.
 */
static bool is_still_mapped(int32_t tid, const struct ksym_mapping *mapping)
{
	char path[KSYM_PROC_PATH_SIZE], target[PATH_MAX];
	ssize_t size;

	map_files_path(tid, mapping, path);
	size = readlink(path, target, sizeof(target) - 1);
	target[KSYM_MAX(size, 0)] = '\0';
	return ksym_streq(target, mapping->path);
}

/* Leaves `*out` alone if no path leads to the mapped file. */
static struct ksym_error *open_mapped(int32_t tid, const struct ksym_mapping *mapping, int *out,
				      struct stat *info)
{
	const struct ksym_user_map map = map_of(mapping);
	char path[KSYM_PROC_PATH_SIZE + PATH_MAX];

	for (enum place place = 0; place < PLACES && *out < 0; place++) {
		KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
		KSYM_AUTO(ksym_closep) int fd = -1;

		place_path(tid, mapping, place, path);
		err = ksym_file_open(path, KSYM_FILE_STORED, &fd, info);
		if (err && ksym_is_out_of_resources(ksym_error_code(err)))
			return KSYM_TAKE(err);
		if (!err && (ksym_user_is_mapped_inode(&map, fd) ||
			     (place == MAP_FILES && is_still_mapped(tid, mapping)))) {
			*out = fd;
			fd = -1;
		}
	}
	return NULL;
}

enum suspicion {
	CLEAR,
	POSSIBLE,
	NEWER_THAN_PROCESS,
};

/*
 * When a file of an overlay's lower layer is written, mappings keep the old one. But every path,
 * that in map_files too, leads to its copy in the upper layer, and stat() gives that the same
 * inode.
 */
static enum suspicion suspect_copy_up(int32_t tid, int fd)
{
	struct ksym_process_stat process;
	uint64_t born, started;
	struct statfs system;
	struct statx info;

	if (fstatfs(fd, &system) || (uint32_t)system.f_type != OVERLAYFS_SUPER_MAGIC ||
	    statx(fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_CTIME, &info) ||
	    !ksym_process_stat_read(tid, &process))
		return CLEAR;
	born = info.stx_mask & STATX_BTIME ? KSYM_FILE_TIME(info.stx_btime)
					   : KSYM_FILE_TIME(info.stx_ctime);
	started = ksym_process_started_at(&process);
	if (born > started + TIME_SLACK)
		return NEWER_THAN_PROCESS;
	/* Without an exec, it has mappings from before its start. */
	return process.has_execed && born + TIME_SLACK < started ? CLEAR : POSSIBLE;
}

static struct ksym_error *confirm_copy_up(int32_t tid, const struct ksym_user_map *map,
					  const struct ksym_elf *elf, enum suspicion suspicion,
					  bool *out)
{
	bool is_same = suspicion != NEWER_THAN_PROCESS;
	struct ksym_error *err =
		suspicion == CLEAR ? NULL : ksym_memory_has_headers(tid, map, elf, &is_same);

	*out = !is_same;
	if (err && ksym_is_out_of_resources(ksym_error_code(err)))
		return err;
	ksym_error_free(err);
	return NULL;
}

struct ksym_error *ksym_map_was_copied_up(int32_t tid, const struct ksym_user_map *map, bool *out)
{
	const struct ksym_mapping mapping = { map->start,
					      map->start + map->size,
					      map->pgoff,
					      map->inode,
					      map->device_major,
					      map->device_minor,
					      .path = (char *)map->path };
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_closep) int fd = -1;
	enum suspicion suspicion;
	struct stat info;

	*out = false;
	KSYM_TRY(open_mapped(tid, &mapping, &fd, &info));
	suspicion = fd < 0 ? CLEAR : suspect_copy_up(tid, fd);
	if (suspicion != CLEAR)
		KSYM_TRY(ksym_error_only_nomem(ksym_elf_from_fd(fd, map->path, &elf)));
	return elf ? confirm_copy_up(tid, map, elf, suspicion, out) : NULL;
}

/* Leaves the mapping without an image if its file cannot be opened, or is no ELF file. */
static struct ksym_error *open_image(struct ksym_file_holder *holder, int32_t tid,
				     struct ksym_mapping *mapping)
{
	const struct ksym_user_map map = map_of(mapping);
	KSYM_AUTO(ksym_freep)
	char *path = strndup(mapping->path, (size_t)ksym_user_path_length(mapping->path));
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct ksym_image *image = NULL;
	struct stat info;
	const struct ksym_elf *elf;

	KSYM_TRY_ALLOC(path);
	KSYM_TRY(open_mapped(tid, mapping, &fd, &info));
	if (fd >= 0)
		KSYM_TRY(ksym_error_only_nomem(ksym_hold_open_file(holder, fd, path, tid, &image)));
	if (!image)
		return NULL;
	elf = ksym_user_image_of(image)->code;
	if (!map.build_id.size)
		KSYM_TRY(confirm_copy_up(tid, &map, elf, suspect_copy_up(tid, fd),
					 &mapping->was_copied_up));
	if (map.build_id.size ? ksym_build_id_equal(&map.build_id, &elf->build_id)
			      : !mapping->was_copied_up) {
		mapping->image = image;
		mapping->stamp = ksym_file_stamp_of(&info);
	}
	return NULL;
}

/* A 32-bit process has another vdso than ours. */
static struct ksym_error *copy_vdso(struct ksym_file_holder *holder, int32_t tid,
				    const struct ksym_user_map *map, struct ksym_image **out)
{
	struct ksym_blob blob;

	return ksym_error_only_nomem(ksym_memory_read_vdso(tid, map, &blob)
					     ?: ksym_hold_vdso(holder, &blob, out));
}

struct ksym_error *ksym_mapping_find_image(struct ksym_file_holder *holder, int32_t tid,
					   struct ksym_mapping *mapping)
{
	const struct ksym_user_map map = map_of(mapping);

	mapping->image = NULL;
	mapping->stamp = (struct ksym_file_stamp){ 0 };
	if (ksym_user_path_is_anonymous(map.path))
		return NULL;
	if (map.inode)
		KSYM_TRY(open_image(holder, tid, mapping));
	else if (ksym_user_key_of(&map).low_vdso)
		KSYM_TRY(copy_vdso(holder, tid, &map, &mapping->image));
	if (!mapping->image && mapping->was_copied_up)
		mapping->image = ksym_file_holder_miss(holder, KSYM_REASON_REJECTED);
	if (mapping->image || (ksym_starts_with(map.path, "/memfd:") && !map.build_id.size))
		return NULL;
	return ksym_hold_mapped_file(holder, &map, &mapping->image);
}
