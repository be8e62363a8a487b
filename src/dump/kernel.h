/* SPDX-License-Identifier: MIT */
/* Reads a kernel's own data out of its memory. Nothing here knows the format of a dump file. */
#ifndef KSYM_DUMP_KERNEL_H
#define KSYM_DUMP_KERNEL_H

#include "dump/dump.h"
#include "dump/memory.h"

enum {
	KSYM_VMCOREINFO_SIZE = 4096, /* with a NUL; the kernel writes about 3 KiB */
};

/* Fills in the identity, the image and kallsyms. Fails if `vmcoreinfo` is not that kernel's. */
struct ksym_error *ksym_dump_read_core(struct ksym_dump_memory *memory, const char *vmcoreinfo,
				       struct ksym_dump *out);
/* Fills in the rest. Fails only for lack of memory; any other cause goes to `modules_fault`. */
struct ksym_error *ksym_dump_read_modules(struct ksym_dump_memory *memory, struct ksym_dump *dump);

/* The address of a symbol of the core kernel, or 0. Data has one only with CONFIG_KALLSYMS_ALL. */
uint64_t ksym_dump_symbol(const struct ksym_dump *dump, const char *name);

#endif
