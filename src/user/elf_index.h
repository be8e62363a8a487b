/* SPDX-License-Identifier: MIT */
/* The programs, libraries and debug files under some paths, and this machine's vdso, by build id.
 */
#ifndef KSYM_USER_ELF_INDEX_H
#define KSYM_USER_ELF_INDEX_H

#include "base/build_id.h"
#include "find/symbol_opts.h"

struct ksym_elf_index;

/* Each path is a file or a tree. They are read on first use; what cannot be is passed over. */
struct ksym_error *ksym_elf_index_new(const struct ksym_paths *paths, struct ksym_elf_index **out);
/* Accepts NULL. */
void ksym_elf_index_free(struct ksym_elf_index *index);

/* These are safe from any thread. The paths last as long as the index. */

/* The path of a file that had the id and the code, with symbols if any had; "[vdso]"; or NULL. */
struct ksym_error *ksym_elf_index_find_code(struct ksym_elf_index *index,
					    const struct ksym_build_id *id, const char **out);
/* Appends the paths of all files that had the id. */
struct ksym_error *ksym_elf_index_find_all(struct ksym_elf_index *index,
					   const struct ksym_build_id *id, struct ksym_paths *out);

#endif
