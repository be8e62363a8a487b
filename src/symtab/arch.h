/* SPDX-License-Identifier: MIT */
/* Architecture rules are data, chosen by the recording or the file, never by the host. */
#ifndef KSYM_SYMTAB_ARCH_H
#define KSYM_SYMTAB_ARCH_H

#include <elf.h>

#include "base/util.h"

#ifndef EM_LOONGARCH
#define EM_LOONGARCH 258
#endif

struct ksym_arch {
	const char *name;
	const char *unames[5]; /* prefixes of what uname says; ends with NULL */
	uint16_t elf_machine;
	uint8_t address_bits;
	uint64_t code_address_mask; /* clears mode bits in a function symbol's value */
	uint64_t kaslr_alignment;   /* KASLR moves the kernel by a multiple of this */

	uint8_t delay_slot; /* bytes between the end of a call and its return address */
	/* Assembly functions that are entered by an interrupt or exception, not by a call. */
	const char *const *irq_entries;

	/* How the kernel's loader lays out a module. */
	uint64_t module_area;  /* modules and generated code lie above this; 0: no fixed area */
	bool replays_layout;   /* the order of its code sections was checked against sysfs */
	bool keeps_init_text;  /* .init sections stay loaded, among the other code */
	bool stubs_come_first; /* a GOT and a PLT lie between the base and .text */
	const char *const *stub_sections; /* sized and filled by the loader; ends with NULL */
};

/* Never NULL. An unknown machine has neutral rules, and its `elf_machine` is EM_NONE. */
const struct ksym_arch *ksym_arch_from_uname(const char *machine);
const struct ksym_arch *ksym_arch_from_elf(uint16_t machine, bool is_64);

/* `list` ends with NULL, and a final "*" in an entry matches any suffix. Either may be NULL. */
bool ksym_name_in_list(const char *name, const char *const *list);
bool ksym_arch_is_stub_section(const struct ksym_arch *arch, const char *name);
/* For an unknown architecture, the entry points of all known ones count. */
bool ksym_arch_is_irq_entry(const struct ksym_arch *arch, const char *name);

/* The length of a prefix that the kernel's build adds with objcopy --prefix-symbols, or 0. */
static inline size_t ksym_name_prefix_length(const char *name, size_t len)
{
	static const char *const prefixes[] = { "__kvm_nvhe_", "__pi_", "__efistub_" };

	for (size_t i = 0; len > 3 && name[0] == '_' && name[1] == '_' && i < ARRAY_SIZE(prefixes);
	     i++)
		if (name[2] == prefixes[i][2] && len > strlen(prefixes[i]) &&
		    !strncmp(name, prefixes[i], strlen(prefixes[i])))
			return strlen(prefixes[i]);
	return 0;
}

/* Mapping symbols ($a, $d, $t, $x) and local labels (.L), which neither name code nor end it. */
static inline bool ksym_name_is_marker(const char *name, size_t len)
{
	size_t prefix = ksym_name_prefix_length(name, len);

	name += prefix;
	len -= prefix;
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
