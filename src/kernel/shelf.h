/* SPDX-License-Identifier: MIT */
/* The files that one kernel has looked at, so that none is read twice. Safe from any thread. */
#ifndef KSYM_KERNEL_SHELF_H
#define KSYM_KERNEL_SHELF_H

#include "base/file.h"
#include "locate/debuginfod.h"
#include "symbols/verdict.h"

struct ksym_shelf {
	pthread_mutex_t lock;
	struct ksym_strings strings;
	struct ksym_index elves, folders;
};

#define KSYM_SHELF_INIT ((struct ksym_shelf){ .lock = PTHREAD_MUTEX_INITIALIZER })

void ksym_shelf_free(struct ksym_shelf *shelf);

/* A string that lives as long as the files, or NULL when memory is short. */
const char *ksym_shelf_text(struct ksym_shelf *shelf, const char *format, ...) KSYM_PRINTF(2, 3);

/* Copies the strings. It replaces its path's verdict; one of use, only if it is a rejection. */
struct ksym_error *ksym_shelf_verdict(struct ksym_shelf *shelf, struct ksym_verdicts *verdicts,
				      struct ksym_verdict verdict);

/* These two remember failures, too. */
struct ksym_error *ksym_shelf_elf(struct ksym_shelf *shelf, const struct ksym_sources *sources,
				  const char *path, unsigned int flags,
				  const struct ksym_elf **out);
struct ksym_error *ksym_shelf_fetch(struct ksym_shelf *shelf, const struct ksym_sources *sources,
				    const struct ksym_build_id *id, enum ksym_fetch_kind kind,
				    const char *what, const struct ksym_elf **out);

/* Appends the files of a module that lie anywhere below `path`, which is walked once. */
struct ksym_error *ksym_shelf_modules(struct ksym_shelf *shelf, const char *path,
				      const char *module, struct ksym_paths *out);

#endif
