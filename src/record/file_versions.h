/* SPDX-License-Identifier: MIT */
/*
 * Notices programs and libraries that are overwritten in place between two of their maps. Without
 * a build id, the MMAP records before and after are the same.
 */
#ifndef KSYM_RECORD_FILE_VERSIONS_H
#define KSYM_RECORD_FILE_VERSIONS_H

#include "base/hash.h"
#include "user/user.h"

/* All zeros is empty. */
struct ksym_file_versions {
	struct ksym_map files;
	struct ksym_arena arena;
};

/*
 * Sets `map->version`, for a map that was made a moment ago. For a new version it appends a piece
 * to `records`, which must be written before the map's round ends.
 */
struct ksym_error *ksym_file_versions_check(struct ksym_file_versions *versions,
					    const struct ksym_clock_ref *clock,
					    struct ksym_user_map *map, struct ksym_buf *records);
void ksym_file_versions_free(struct ksym_file_versions *versions);

#endif
