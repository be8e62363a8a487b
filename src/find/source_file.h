/* SPDX-License-Identifier: MIT */
/* Finds the source files that debug information names, by `source_dirs` and `prefix_maps`. */
#ifndef KSYM_FIND_SOURCE_FILE_H
#define KSYM_FIND_SOURCE_FILE_H

#include "base/file.h"
#include "find/symbol_opts.h"

enum {
	KSYM_MD5_SIZE = 16,
};

/* A source file, split into lines. All zeros is empty. */
struct ksym_source_file {
	char *path; /* where it was found */
	struct ksym_blob blob;
	KSYM_VEC(const char *) lines; /* without their ends; the first is line 1 */
};

/*
 * `path` is where the file was when it was compiled, and `file` the end of it below the compiler's
 * working directory, or NULL. With an `md5`, only a file of that content is taken. Without one,
 * the file at `path` must be no newer than `object`, which has the debug information. Fails with
 * ENOENT, and a message that says what to do, if it is nowhere.
 */
struct ksym_error *ksym_source_file_open(const struct ksym_symbol_opts *symbol_opts,
					 const char *path, const char *file, const uint8_t *md5,
					 const char *object, struct ksym_source_file *out);
void ksym_source_file_free(struct ksym_source_file *source);

/* NULL if the file has no such line. */
static inline const char *ksym_source_file_line(const struct ksym_source_file *source, size_t line)
{
	return line >= 1 && line <= source->lines.len ? source->lines.at[line - 1] : NULL;
}

#endif
