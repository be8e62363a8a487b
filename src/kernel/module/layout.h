/* SPDX-License-Identifier: MIT */
/* Where each code section of a module was loaded: by sysfs, else by kallsyms, else by replay. */
#ifndef KSYM_KERNEL_MODULE_LAYOUT_H
#define KSYM_KERNEL_MODULE_LAYOUT_H

#include "kernel/module/module.h"
#include "kernel/verify/identity.h"

/*
 * Replaces `out` with the code sections of a .ko, as they lay during the image's stay. If the file
 * contradicts what is known of that, it says how in a rejection; else `ruling` is left alone.
 * If that comes as verified, the file may lack listed symbols: it was stripped since.
 */
struct ksym_error *ksym_module_layout(const struct ksym_module_image *image,
				      struct ksym_relocated_symlist listed,
				      const struct ksym_elf *elf, struct ksym_sections *out,
				      struct ksym_check_result *check);

/* The value of "KEY=" in the .modinfo section, or NULL. */
const char *ksym_modinfo(const struct ksym_elf *elf, const char *key);

#endif
