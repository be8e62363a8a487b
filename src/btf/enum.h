/* SPDX-License-Identifier: MIT */
/* Finds an enum in BTF, and the names of its values. */
#ifndef KSYM_BTF_ENUM_H
#define KSYM_BTF_ENUM_H

#include "btf/btf.h"

/* NULL if no enum has this name, or if several have. */
const struct btf_type *ksym_btf_enum_named(const struct btf *btf, const char *name);
/* The first enumerator with this value, or NULL. Bits beyond the enum's size do not count. */
const char *ksym_btf_enumerator(const struct btf *btf, const struct btf_type *type, uint64_t value);

#endif
