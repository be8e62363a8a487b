/* SPDX-License-Identifier: MIT */
/* The relocation entries of a module. */
#ifndef KSYM_ELF_RELOCATION_H
#define KSYM_ELF_RELOCATION_H

#include "elf/file.h"

struct ksym_relocation {
	uint64_t offset, addend;
	uint32_t symbol, type;
};

/* The SHT_REL or SHT_RELA section that applies to a section, or NULL. */
const struct ksym_elf_section *ksym_relocations_of(const struct ksym_elf *elf, uint32_t section);
struct ksym_relocation ksym_relocation_read(const struct ksym_elf *elf, bool has_addend,
					    struct ksym_cursor *in);

#endif
