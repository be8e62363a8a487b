/* SPDX-License-Identifier: MIT */
/* The symbol table of one load of a module, at run-time addresses. */
#ifndef KSYM_KERNEL_MODULE_SYMTAB_H
#define KSYM_KERNEL_MODULE_SYMTAB_H

#include "kernel/module/module.h"

/* From a .ko whose sections are placed in the image. */
struct ksym_error *ksym_module_symtab_from_elf(struct ksym_module_image *image,
					       const struct ksym_elf *elf);
/* From the image's listed symbols, with sections as far as sysfs shows them. */
struct ksym_error *ksym_module_symtab_from_list(struct ksym_module_image *image);

#endif
