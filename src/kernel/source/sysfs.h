/* SPDX-License-Identifier: MIT */
/* What the small files of /proc and /sys say, in a copied tree or under "/". */
#ifndef KSYM_KERNEL_SOURCE_SYSFS_H
#define KSYM_KERNEL_SOURCE_SYSFS_H

#include "base/arena.h"
#include "kernel/symlist.h"

/* A file that is missing or unfit says nothing: these fail only when memory is short. */

/* The release in proc/version, in the arena, or NULL. */
struct ksym_error *ksym_sysfs_release(const char *root, struct ksym_arena *arena, const char **out);
struct ksym_error *ksym_sysfs_kernel_id(const char *root, struct ksym_build_id *out);
/* Adds a module's build id and section addresses to its unit. */
struct ksym_error *ksym_sysfs_module(const char *root, struct ksym_symlist *module);

/* Where the running kernel has a symbol at the start of its text, or 0. It reads little. */
struct ksym_error *ksym_running_address(const char *symbol, uint64_t *out);
/* In seconds since 1970. */
int64_t ksym_running_since(void);

/* `time` is in the same seconds, or 0 if it is unknown. */
static inline bool ksym_has_booted_since(int64_t time)
{
	return time && time < ksym_running_since();
}

/* The length of the release in "Linux version RELEASE ...", and its start; 0 if there is none. */
size_t ksym_banner_release(const char *banner, size_t size, const char **start);

#endif
