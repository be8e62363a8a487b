/* SPDX-License-Identifier: MIT */
/*
 * Kernel symbols that another recorder, such as simpleperf, stored with the samples. They serve as
 * the kernel's snapshot, unless it has one. `origin` names them in messages.
 */
#ifndef KSYM_KERNEL_EMBEDDED_H
#define KSYM_KERNEL_EMBEDDED_H

#include "kernel/kernel.h"

/* The text of /proc/kallsyms. If it is damaged or its addresses are hidden, nothing is added. */
struct ksym_error *ksym_kernel_embed_kallsyms(struct ksym_kernel *kernel, const char *origin,
					      struct ksym_bytes text);

struct ksym_embedded_symbol {
	const char *name;   /* may end in " [module]" */
	const char *module; /* a name or a path; if set, `address` is an offset from its base */
	uint64_t address;
	uint32_t size;
};

/* Some of the functions, with their sizes. Add the maps of the modules first. */
struct ksym_error *ksym_kernel_embed_symbols(struct ksym_kernel *kernel, const char *origin,
					     const struct ksym_embedded_symbol *symbols,
					     size_t count);

#endif
