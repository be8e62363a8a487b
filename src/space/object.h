/* SPDX-License-Identifier: MIT */
/* The section and the bytes at a struct ksym_object, an address in an ELF file. */
#ifndef KSYM_SPACE_OBJECT_H
#define KSYM_SPACE_OBJECT_H

#include "elf/file.h"
#include "space/image.h"

/* The section that holds the place, or NULL; `*offset` counts from its start. */
const struct ksym_elf_section *ksym_object_section(const struct ksym_object *object,
						   uint64_t *offset);
/* From the place to the end of its section or segment. Empty if the file does not hold them. */
struct ksym_bytes ksym_object_bytes(const struct ksym_object *object);

#endif
