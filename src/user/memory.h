/* SPDX-License-Identifier: MIT */
/* What only a live process's memory can tell. Reading it takes the right to attach with ptrace. */
#ifndef KSYM_USER_MEMORY_H
#define KSYM_USER_MEMORY_H

#include "elf/file.h"
#include "user/user.h"

/* A copy of the vdso that is mapped there. */
struct ksym_error *ksym_memory_read_vdso(int32_t pid, const struct ksym_user_map *map,
					 struct ksym_blob *out);

/*
 * Whether the executable mapping is of this file, going by the bytes before its code: the headers
 * and notes. Fails, and leaves `*out` alone, if that cannot be told.
 */
struct ksym_error *ksym_memory_has_headers(int32_t pid, const struct ksym_user_map *map,
					   const struct ksym_elf *elf, bool *out);

#endif
