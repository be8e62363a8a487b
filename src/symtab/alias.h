/* SPDX-License-Identifier: MIT */
/* Which of several names for one address is shown. The choice depends on the symbols alone. */
#ifndef KSYM_SYMTAB_ALIAS_H
#define KSYM_SYMTAB_ALIAS_H

#include "symtab/symtab.h"

/* A name that a linker script gives to the start or end of a section, such as "_stext". */
bool ksym_name_is_section_bound(const char *name);

/* Negative if `a` is the better name, and zero only if the two are alike in every way. */
int ksym_alias_compare(const struct ksym_symbol *a, const struct ksym_symbol *b);

#endif
