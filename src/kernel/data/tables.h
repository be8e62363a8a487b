/* SPDX-License-Identifier: MIT */
/* The tables of variables of the core kernel and of modules, at run-time addresses. */
#ifndef KSYM_KERNEL_DATA_TABLES_H
#define KSYM_KERNEL_DATA_TABLES_H

#include "kernel/data/bases.h"
#include "kernel/module/module.h"

/* Its `extra` is the kernel's struct ksym_bases. */
struct ksym_error *ksym_core_variables(struct ksym_image *core, struct ksym_variables **out);
struct ksym_error *ksym_module_variables(struct ksym_module_image *module,
					 struct ksym_variables **out);

/* Whether the addresses of data in a module's list, moved by `delta`, are those of this load. */
bool ksym_module_list_places_data(const struct ksym_module_image *module, uint64_t delta);
/* Those of its `symbols.symlist`, or none. The image is loaded. */
const struct ksym_entries *ksym_module_listed_per_cpu(const struct ksym_module_image *module);

/* btf.c: the `open_btf` of both kinds of table. */
struct ksym_error *ksym_kernel_open_btf(struct ksym_variables *table);

static inline uint64_t ksym_address_mask(const struct ksym_selection *selection)
{
	return selection->identity.arch->address_bits == 32 ? UINT32_MAX : UINT64_MAX;
}

static inline bool ksym_is_per_cpu_section(const char *name)
{
	return ksym_streq(name, ".data..percpu");
}

/* A variable that a list names. Its `limit` is the caller's to set. */
static inline struct ksym_variable ksym_listed_variable(const struct ksym_symlist *list,
							const struct ksym_entry *entry,
							uint64_t delta)
{
	return (struct ksym_variable){ entry->address + delta, entry->size,
				       ksym_symlist_name(list, entry),
				       .flags = entry->flags & KSYM_SYMBOL_GLOBAL };
}

#endif
