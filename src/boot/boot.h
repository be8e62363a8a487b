/* SPDX-License-Identifier: MIT */
/*
 * Opens any file that holds a kernel: a vmlinux, or a boot image such as vmlinuz. A boot image
 * becomes a struct ksym_elf whose symbols are those of the kernel's own kallsyms table, so its
 * readers need not tell the two apart.
 */
#ifndef KSYM_BOOT_BOOT_H
#define KSYM_BOOT_BOOT_H

#include "elf/file.h"

/* As ksym_elf_open(). An ELF file that has symbols, or is no kernel, is opened as it is. */
struct ksym_error *ksym_kernel_file_open(const char *path, unsigned int flags,
					 struct ksym_elf **out);
/* Takes the blob over, also on failure. */
struct ksym_error *ksym_kernel_file_from_blob(struct ksym_blob *blob, const char *name,
					      struct ksym_elf **out);

#endif
