/* SPDX-License-Identifier: MIT */
/* The programs and libraries under some paths, and this machine's vdso, by build id. */
#ifndef KSYM_USER_ELF_INDEX_H
#define KSYM_USER_ELF_INDEX_H

#include "base/build_id.h"
#include "find/symbol_opts.h"

struct ksym_elf_index;

/* Each path is a file or a tree. What cannot be read is passed over. */
struct ksym_error *ksym_elf_index_new(const struct ksym_paths *paths, struct ksym_elf_index **out);
/* Accepts NULL. */
void ksym_elf_index_free(struct ksym_elf_index *index);
/* The path of a file that had the id, with symbols if any had; "[vdso]"; or NULL. */
const char *ksym_elf_index_find(const struct ksym_elf_index *index, const struct ksym_build_id *id);

#endif
