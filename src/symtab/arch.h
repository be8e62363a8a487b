/* SPDX-License-Identifier: MIT */
/* Architecture rules are data, chosen by the recording or the file, never by the host. */
#ifndef KSYM_SYMTAB_ARCH_H
#define KSYM_SYMTAB_ARCH_H

#include "base/util.h"

struct ksym_arch {
	const char *name;
	uint16_t elf_machine;
	uint8_t address_bits;
	uint64_t code_address_mask; /* clears the bits of a function's value that are no address */
	uint64_t kaslr_alignment;   /* KASLR moves the kernel by a multiple of this */

	/* How the kernel's loader lays out a module. */
	uint64_t module_area;  /* modules and generated code lie above this; 0: no fixed area */
	bool replays_layout;   /* the order of its code sections was checked against sysfs */
	bool keeps_init_text;  /* .init sections stay loaded, among the other code */
	bool stubs_come_first; /* a GOT and a PLT lie between the base and .text */
	const char *const *stub_sections; /* sized and filled by the loader; ends with NULL */
};

/* These never give NULL: an unknown machine has neutral rules, and `elf_machine` is EM_NONE. */
const struct ksym_arch *ksym_arch_from_uname(const char *machine);
const struct ksym_arch *ksym_arch_from_elf(uint16_t machine, bool is_64);

bool ksym_arch_is_stub_section(const struct ksym_arch *arch, const char *name);

/* Mapping symbols ($a, $d, $t, $x) and local labels (.L), which neither name code nor end it. */
static inline bool ksym_name_is_marker(const char *name, size_t len)
{
	if (len < 2)
		return false;
	/* Any suffix: RISC-V appends its ISA string to $x, with no dot. */
	if (name[0] == '$')
		return name[1] == 'a' || name[1] == 'd' || name[1] == 't' || name[1] == 'x';
	/* The assembler's own labels start with ".L", or are "L0" and a control character. */
	if (name[0] == 'L')
		return len > 2 && name[1] == '0' && name[2] && (unsigned char)name[2] < ' ';
	return name[0] == '.' && name[1] == 'L';
}

#endif
