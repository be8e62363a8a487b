/* SPDX-License-Identifier: MIT */
/* Big-endian ppc64 (ELFv1), where a function's symbol is that of its descriptor in .opd. */
#ifndef KSYM_ELF_OPD_H
#define KSYM_ELF_OPD_H

#include "elf/file.h"

bool ksym_elf_has_descriptors(const struct ksym_elf *elf);

/*
 * Visits the entries of SHT_SYMTAB. Then, for each descriptor of a function without a dot symbol,
 * visits a ".NAME" at its code, as `nm --synthetic` does. That name lasts only for the visit.
 */
struct ksym_error *ksym_elf_each_kernel_symbol(const struct ksym_elf *elf,
					       ksym_elf_symbol_fn *visit, void *context);

#endif
