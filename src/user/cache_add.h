/* SPDX-License-Identifier: MIT */
/* Finds the files that running processes have mapped, and adds them to the build-id cache. */
#ifndef KSYM_USER_CACHE_ADD_H
#define KSYM_USER_CACHE_ADD_H

#include "user/user.h"

/*
 * Finds the file behind a map, the vdso too, by the map's build id or else by its inode. A file in
 * a container, or a deleted one, is found only while the process lives. `*id` stays unknown if
 * there is no such file or it has no build id. Safe from any thread.
 */
struct ksym_error *ksym_user_find_build_id(const struct ksym_user_map *map,
					   struct ksym_build_id *id);
/*
 * The same, but a file without a build id gets a content id, and one that has changed since the
 * map's time gets none. Unless `cache_dir` is NULL, it puts the file and its debug file into that
 * build-id cache; if that fails, `*id` is set all the same.
 */
struct ksym_error *ksym_user_identify(const struct ksym_user_map *map,
				      const struct ksym_clock_ref *clock, const char *cache_dir,
				      struct ksym_user_file_id *id);

/*
 * Puts an open file into the cache under `name`, with its debug file if that lies under `root`.
 * A good copy that is already there is left alone, unless `replace` is set.
 */
struct ksym_error *ksym_user_keep_file(const char *cache_dir, const char *name,
				       const struct ksym_elf *elf, const char *root, bool replace);

#endif
