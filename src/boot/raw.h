/* SPDX-License-Identifier: MIT */
/* Recovers what objcopy dropped from a raw kernel image: its address, sections and build id. */
#ifndef KSYM_BOOT_RAW_H
#define KSYM_BOOT_RAW_H

#include "boot/kallsyms.h"
#include "elf/file.h"

/* Describes `elf->blob` in the rest of `elf`, and gives the table its addresses. */
struct ksym_error *ksym_raw_kernel_describe(struct ksym_elf *elf,
					    struct ksym_linked_kallsyms *table);
/* The kernel's own BTF in the bytes in which `table` was found; empty if it has none. */
struct ksym_bytes ksym_raw_kernel_btf(const struct ksym_linked_kallsyms *table,
				      struct ksym_bytes bytes);

#endif
