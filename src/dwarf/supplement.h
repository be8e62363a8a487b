/* SPDX-License-Identifier: MIT */
/* dwz moves what several debug files have in common into one more, which each of them names. */
#ifndef KSYM_DWARF_SUPPLEMENT_H
#define KSYM_DWARF_SUPPLEMENT_H

#include "elf/file.h"

/* Unknown if the file needs no supplement. */
struct ksym_build_id ksym_supplement_id(const struct ksym_elf *elf);
/* Looks beside the file and in its tree, and verifies. Leaves `*out` alone if it needs none. */
struct ksym_error *ksym_supplement_find(const struct ksym_elf *elf, struct ksym_elf **out);

#endif
