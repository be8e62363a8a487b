// SPDX-License-Identifier: MIT
/* The relocation entries of an ELF file. */
#include "elf/file.h"

const struct ksym_elf_section *ksym_relocations_of(const struct ksym_elf *elf, uint32_t section)
{
	ksym_vec_for_each(other, &elf->sections) {
		if ((other->type == SHT_REL || other->type == SHT_RELA) && other->info == section)
			return other;
	}
	return NULL;
}

struct ksym_relocation ksym_relocation_read(const struct ksym_elf *elf, bool has_addend,
					    struct ksym_cursor *in)
{
	struct ksym_relocation entry = { .offset = ksym_elf_word(elf, in) };

	if (elf->is_64 && elf->machine == EM_MIPS) {
		entry.symbol = ksym_cursor_u32(in);
		ksym_cursor_take(in, 3);
		entry.type = ksym_cursor_u8(in);
	} else {
		uint64_t info = ksym_elf_word(elf, in);

		entry.symbol = (uint32_t)(elf->is_64 ? ELF64_R_SYM(info) : ELF32_R_SYM(info));
		entry.type = (uint32_t)(elf->is_64 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info));
	}
	if (has_addend)
		entry.addend = ksym_elf_word(elf, in);
	return entry;
}
