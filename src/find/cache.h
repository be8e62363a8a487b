/* SPDX-License-Identifier: MIT */
/*
 * The build-id cache, in perf's layout: DIR/NAME/ID/ holds the files of one build, and
 * DIR/.build-id/xx/rest links to that directory. Any number of programs may write at once.
 */
#ifndef KSYM_FIND_CACHE_H
#define KSYM_FIND_CACHE_H

#include "base/arena.h"
#include "base/build_id.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

enum ksym_cache_kind {
	KSYM_CACHE_ELF,
	KSYM_CACHE_DEBUG,
	KSYM_CACHE_KALLSYMS,
	KSYM_CACHE_VDSO,
};

/*
 * Sets `*path` to the file, from malloc(), or to NULL if there is none, `dir` is NULL or the id
 * is unknown. The caller checks what is in it. Fails only when memory is short.
 */
struct ksym_error *ksym_cache_find(const char *dir, const struct ksym_build_id *id,
				   enum ksym_cache_kind kind, char **path);

/* DIR/.build-id/xx/rest, from malloc(); NULL when memory is short. */
char *ksym_cache_link_path(const char *dir, const struct ksym_build_id *id);

struct ksym_cache_entry {
	const char *name; /* the file's own path, "[kernel.kallsyms]" or "[vdso]" */
	struct ksym_build_id id;
};

/* Makes the directories above a file of this or another cache. */
struct ksym_error *ksym_cache_make_parents(const char *path);
/* These two replace the entry's file of that kind, which appears whole or not at all. */
struct ksym_error *ksym_cache_add_bytes(const char *dir, const struct ksym_cache_entry *entry,
					enum ksym_cache_kind kind, struct ksym_bytes bytes);
/* Copies the open file. A hard link would change when the original is overwritten in place. */
struct ksym_error *ksym_cache_add_file(const char *dir, const struct ksym_cache_entry *entry,
				       enum ksym_cache_kind kind, int fd);
/* Fails with ENOENT if there is no such entry. */
struct ksym_error *ksym_cache_remove(const char *dir, const struct ksym_cache_entry *entry);

KSYM_DEFINE_VEC(ksym_cache_entries, struct ksym_cache_entry);

/* For qsort(): by name, then by id. */
int ksym_cache_entry_compare(const void *left, const void *right);

/* Appends the entries of one name, or with NULL all, by name and id. Names go in the arena. */
struct ksym_error *ksym_cache_list(const char *dir, const char *name, struct ksym_arena *arena,
				   struct ksym_cache_entries *out);

#endif
