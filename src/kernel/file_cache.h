/* SPDX-License-Identifier: MIT */
/* The ELF files and module directories of one kernel, each read once. Safe from any thread. */
#ifndef KSYM_KERNEL_FILE_CACHE_H
#define KSYM_KERNEL_FILE_CACHE_H

#include "base/file.h"
#include "find/debuginfod.h"
#include "kernel/module/index.h"
#include "space/verdict.h"

struct ksym_file_cache {
	pthread_mutex_t lock;
	struct ksym_strings strings;
	struct ksym_index entries;
};

#define KSYM_FILE_CACHE_INIT ((struct ksym_file_cache){ .lock = PTHREAD_MUTEX_INITIALIZER })

void ksym_file_cache_free(struct ksym_file_cache *file_cache);

/* A string that lives as long as the cache, or NULL when memory is short. */
const char *ksym_file_cache_text(struct ksym_file_cache *file_cache, const char *format, ...)
	KSYM_PRINTF(2, 3);

/* Adds a copy, or replaces the path's verdict. Only a rejection replaces that of a used file. */
struct ksym_error *ksym_file_cache_verdict(struct ksym_file_cache *file_cache,
					   struct ksym_verdicts *verdicts,
					   struct ksym_verdict verdict);

/* These two remember failures, too. */
struct ksym_error *ksym_file_cache_elf(struct ksym_file_cache *file_cache,
				       const struct ksym_symbol_opts *symbol_opts, const char *path,
				       unsigned int flags, const struct ksym_elf **out);
struct ksym_error *ksym_file_cache_fetch(struct ksym_file_cache *file_cache,
					 const struct ksym_symbol_opts *symbol_opts,
					 const struct ksym_build_id *id, enum ksym_fetch_kind kind,
					 const char *what, const struct ksym_elf **out);

struct ksym_error *ksym_file_cache_modules(struct ksym_file_cache *file_cache, const char *dir,
					   const struct ksym_module_index **out);

#endif
