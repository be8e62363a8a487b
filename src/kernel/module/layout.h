/* SPDX-License-Identifier: MIT */
/* Where each code section of a module was loaded: from sysfs, kallsyms, or the loader's rules. */
#ifndef KSYM_KERNEL_MODULE_LAYOUT_H
#define KSYM_KERNEL_MODULE_LAYOUT_H

#include "kernel/module/module.h"
#include "kernel/verify/identity.h"

/*
 * Replaces `out` with the code sections of a .ko, placed as in the image's load. Turns `check` into
 * a rejection if the file contradicts the module's map, sections or symbols. If `check` is verified
 * on entry, the file may lack listed symbols, as it may have been stripped.
 */
struct ksym_error *ksym_module_layout(const struct ksym_module_image *image,
				      struct ksym_relocated_symlist listed,
				      const struct ksym_elf *elf, struct ksym_sections *out,
				      struct ksym_check_result *check);

/* The value of "KEY=" in the .modinfo section, or NULL. */
const char *ksym_modinfo(const struct ksym_elf *elf, const char *key);

#endif
