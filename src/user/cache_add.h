/* SPDX-License-Identifier: MIT */
/* Finds the files that running processes have mapped, and adds them to the build-id cache. */
#ifndef KSYM_USER_CACHE_ADD_H
#define KSYM_USER_CACHE_ADD_H

#include "user/user.h"

/*
 * Finds the file behind a map, the vdso too, by the map's build id or else by its inode. A file in
 * a container, or a deleted one, is found only while the process lives. Sets `*id`, which stays
 * unknown if there is no such file or it has no id. Unless `cache_dir` is NULL, it puts the file
 * and its debug file into that build-id cache; if that fails, `*id` is set all the same.
 * Safe from any thread.
 */
struct ksym_error *ksym_user_keep(const struct ksym_user_map *map, const char *cache_dir,
				  struct ksym_build_id *id);

/*
 * Puts an open file into the cache under `name`, with its debug file if that lies under `root`.
 * A good copy that is already there is left alone, unless `replace` is set.
 */
struct ksym_error *ksym_user_keep_file(const char *cache_dir, const char *name,
				       const struct ksym_elf *elf, const char *root, bool replace);

#endif
