/* SPDX-License-Identifier: MIT */
/* Readers of a kernel's files in /proc and /sys, under "/" or in a copied tree. */
#ifndef KSYM_KERNEL_SOURCE_SYSFS_H
#define KSYM_KERNEL_SOURCE_SYSFS_H

#include "kernel/source/source.h"
#include "symtab/proc_modules.h"

/* The operations of any source that consists of such files. */
struct ksym_error *ksym_procfs_identify(struct ksym_source *source);
struct ksym_error *ksym_procfs_read_symbols(struct ksym_source *source);
struct ksym_error *ksym_procfs_read_modules(struct ksym_source *source, struct ksym_log *log);
/* Reads only what follows the core kernel in kallsyms, whose lines are `core_bytes` long. */
struct ksym_error *ksym_procfs_read_tail(struct ksym_source *source, uint64_t core_bytes);

#define KSYM_PROCFS_OPS ksym_procfs_identify, ksym_procfs_read_symbols, ksym_procfs_read_modules

/* These ignore files that are missing or malformed, and fail only for lack of memory. */
/* Adds a module's build id and section addresses to its list. */
struct ksym_error *ksym_sysfs_module(const char *root, struct ksym_symlist *module);
/* The address of a symbol at the start of the text, or 0. Reads only the head of kallsyms. */
struct ksym_error *ksym_procfs_address(const char *root, const char *symbol, uint64_t *out);
/* The running kernel's modules that provably were loaded before a wall time, in nanoseconds. */
struct ksym_error *ksym_sysfs_modules_before(uint64_t time, struct ksym_modules *out);

#endif
