/* SPDX-License-Identifier: MIT */
/* The definition of struct ksym_dwarf, private to dwarf/. */
#ifndef KSYM_DWARF_SECTIONS_H
#define KSYM_DWARF_SECTIONS_H

#include "dwarf/dwarf.h"

enum {
	KSYM_DWARF_SECTION_KINDS = 14
};

struct ksym_dwarf_section {
	const char *name;
	struct ksym_bytes bytes;
	uint8_t *copy; /* holds the bytes if they were unpacked or relocated */
};

struct ksym_dwarf {
	const struct ksym_elf *elf;
	struct ksym_dwarf_section sections[KSYM_DWARF_SECTION_KINDS];
	size_t section_count;
	uint64_t *bases;      /* of a relocatable file: each section's address, ascending */
	uint64_t lowest_code; /* linkers move the ranges of discarded code below this */

	struct ksym_dwarf *supplement;
	struct ksym_elf *supplement_elf; /* unless `elf` has it */
};

/* The symbols of a relocatable file, at the addresses that `bases` gives them. */
KSYM_DEFINE_VEC(ksym_symbol_values, uint64_t);

/* Applies one SHT_REL or SHT_RELA section to a copy of its target. */
struct ksym_error *ksym_dwarf_relocate(const struct ksym_elf *elf,
				       const struct ksym_elf_section *relocations,
				       const struct ksym_symbol_values *symbols, uint8_t *target,
				       size_t size);

#endif
