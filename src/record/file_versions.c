// SPDX-License-Identifier: MIT
#include "record/file_versions.h"

#include <limits.h>
#include <sys/stat.h>

#include "perfdata/piece.h"

/* Stands for the ctime of a file that has changed again since the map. */
#define CHANGED_SINCE UINT64_MAX

struct file {
	uint64_t ctime; /* at its last map; 0 if unknown */
	uint64_t version;
};

/* Gives 0 if the mapped inode cannot be reached. The path may lie in the process's container. */
static uint64_t read_ctime(const struct ksym_user_map *map)
{
	char path[PATH_MAX];
	struct stat info;

	snprintf(path, sizeof(path), "/proc/%d/root%s", map->pid, map->path);
	/* An overlay may tag the high bits of an inode number. */
	if ((!stat(map->path, &info) && (uint32_t)info.st_ino == (uint32_t)map->inode) ||
	    (!stat(path, &info) && (uint32_t)info.st_ino == (uint32_t)map->inode))
		return KSYM_FILE_TIME(info.st_ctim);
	return 0;
}

struct ksym_error *ksym_file_versions_check(struct ksym_file_versions *versions,
					    const struct ksym_clock_ref *clock,
					    struct ksym_user_map *map, struct ksym_buf *records)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf piece = { 0 };
	uint64_t key = ksym_hash_mix(ksym_hash_string(map->path), map->inode), ctime;
	struct file *file = ksym_map_get(&versions->files, key);

	if (map->build_id.size || !map->inode)
		return NULL;
	if (!file)
		KSYM_TRY_ALLOC((file = ksym_arena_alloc(&versions->arena, sizeof(*file))) &&
			       ksym_map_put(&versions->files, key, file));

	ctime = read_ctime(map) ?: file->ctime;
	if (ctime > ksym_clock_latest(&(struct ksym_recording_clock){ *clock }, map->time))
		ctime = CHANGED_SINCE;
	map->version = file->version;
	if (file->ctime && ctime != file->ctime && map->time > file->version) {
		map->version = file->version = map->time;
		ksym_user_file_encode(map, &(struct ksym_user_file_id){ 0 }, &piece);
		KSYM_TRY_ALLOC(!piece.failed);
		ksym_piece_encode(&(struct ksym_piece){ KSYM_PIECE_USER_FILE,
							-1,
							{ (uint8_t *)piece.data, piece.len } },
				  false, records);
	}
	file->ctime = ctime;
	return NULL;
}

void ksym_file_versions_free(struct ksym_file_versions *versions)
{
	ksym_map_free(&versions->files);
	ksym_arena_free(&versions->arena);
}
