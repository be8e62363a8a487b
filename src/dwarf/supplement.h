/* SPDX-License-Identifier: MIT */
/* Finds the supplementary file into which dwz moved the DWARF that several debug files share. */
#ifndef KSYM_DWARF_SUPPLEMENT_H
#define KSYM_DWARF_SUPPLEMENT_H

#include "elf/file.h"

/* Unknown if the file needs no supplement. */
struct ksym_build_id ksym_supplement_id(const struct ksym_elf *elf);
/* Searches beside the file and in its sysroot, by build id. Leaves `*out` alone if it needs none.
 */
struct ksym_error *ksym_supplement_find(const struct ksym_elf *elf, struct ksym_elf **out);

#endif
