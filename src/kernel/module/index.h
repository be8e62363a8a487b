/* SPDX-License-Identifier: MIT */
/* The .ko files below a directory, by module name. Build and debug trees have no depmod index. */
#ifndef KSYM_KERNEL_MODULE_INDEX_H
#define KSYM_KERNEL_MODULE_INDEX_H

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

struct ksym_module_path {
	const char *module, *path;
};

/* All zeros is empty. */
struct ksym_module_index {
	KSYM_VEC(struct ksym_module_path) files; /* by module, then in order of preference */
	struct ksym_arena arena;
};

/* A directory that cannot be read has no files. Free the index also after a failure. */
struct ksym_error *ksym_module_index_read(struct ksym_module_index *index, const char *dir);
void ksym_module_index_free(struct ksym_module_index *index);
/* Returns the number of the module's files, which start at `*first`. */
size_t ksym_module_index_find(const struct ksym_module_index *index, const char *module,
			      const struct ksym_module_path **first);

#endif
