// SPDX-License-Identifier: MIT
/* The relocations that compilers put into debug sections, for every host and every target. */
#include "dwarf/encoding.h"
#include "dwarf/sections.h"

enum {
	MACHINE_LOONGARCH = 258,
	ULEB128 = 0, /* as a width: however many bytes the number already takes */
};

enum operation {
	SET,
	ADD,
	SUBTRACT,
	IGNORE, /* markers, and offsets of thread-local variables */
};

/* Numbers stand for the types that older <elf.h> files lack. */
static const struct rule {
	uint16_t machine, type;
	uint8_t operation, bits;
} rules[] = {
	{ EM_X86_64, R_X86_64_32, SET, 32 },
	{ EM_X86_64, R_X86_64_64, SET, 64 },
	{ EM_X86_64, R_X86_64_32S, SET, 32 },
	{ EM_X86_64, R_X86_64_DTPOFF32, IGNORE },
	{ EM_X86_64, R_X86_64_DTPOFF64, IGNORE },
	{ EM_386, R_386_32, SET, 32 },
	{ EM_386, R_386_TLS_LDO_32, IGNORE },
	{ EM_AARCH64, R_AARCH64_ABS32, SET, 32 },
	{ EM_AARCH64, R_AARCH64_ABS64, SET, 64 },
	{ EM_ARM, R_ARM_ABS32, SET, 32 },
	{ EM_ARM, R_ARM_TLS_LDO32, IGNORE },
	{ EM_PPC, R_PPC_ADDR32, SET, 32 },
	{ EM_PPC, R_PPC_DTPREL32, IGNORE },
	{ EM_PPC64, R_PPC64_ADDR32, SET, 32 },
	{ EM_PPC64, R_PPC64_ADDR64, SET, 64 },
	{ EM_PPC64, R_PPC64_DTPREL64, IGNORE },
	{ EM_S390, R_390_32, SET, 32 },
	{ EM_S390, R_390_64, SET, 64 },
	{ EM_S390, R_390_TLS_LDO64, IGNORE },
	{ EM_MIPS, R_MIPS_32, SET, 32 },
	{ EM_MIPS, R_MIPS_64, SET, 64 },
	{ EM_SPARCV9, R_SPARC_32, SET, 32 },
	{ EM_SPARCV9, R_SPARC_UA32, SET, 32 },
	{ EM_SPARCV9, R_SPARC_64, SET, 64 },
	{ EM_SPARCV9, R_SPARC_UA64, SET, 64 },

	/* With linker relaxation, even differences of addresses are relocations. */
	{ EM_RISCV, R_RISCV_32, SET, 32 },
	{ EM_RISCV, R_RISCV_64, SET, 64 },
	{ EM_RISCV, R_RISCV_ADD8, ADD, 8 },
	{ EM_RISCV, R_RISCV_ADD16, ADD, 16 },
	{ EM_RISCV, R_RISCV_ADD32, ADD, 32 },
	{ EM_RISCV, R_RISCV_ADD64, ADD, 64 },
	{ EM_RISCV, R_RISCV_SUB6, SUBTRACT, 6 },
	{ EM_RISCV, R_RISCV_SUB8, SUBTRACT, 8 },
	{ EM_RISCV, R_RISCV_SUB16, SUBTRACT, 16 },
	{ EM_RISCV, R_RISCV_SUB32, SUBTRACT, 32 },
	{ EM_RISCV, R_RISCV_SUB64, SUBTRACT, 64 },
	{ EM_RISCV, R_RISCV_SET6, SET, 6 },
	{ EM_RISCV, R_RISCV_SET8, SET, 8 },
	{ EM_RISCV, R_RISCV_SET16, SET, 16 },
	{ EM_RISCV, R_RISCV_SET32, SET, 32 },
	{ EM_RISCV, R_RISCV_RELAX, IGNORE },
	{ EM_RISCV, 60, SET, ULEB128 },
	{ EM_RISCV, 61, SUBTRACT, ULEB128 },
	{ MACHINE_LOONGARCH, 1, SET, 32 },
	{ MACHINE_LOONGARCH, 2, SET, 64 },
	{ MACHINE_LOONGARCH, 47, ADD, 8 },
	{ MACHINE_LOONGARCH, 48, ADD, 16 },
	{ MACHINE_LOONGARCH, 50, ADD, 32 },
	{ MACHINE_LOONGARCH, 51, ADD, 64 },
	{ MACHINE_LOONGARCH, 52, SUBTRACT, 8 },
	{ MACHINE_LOONGARCH, 53, SUBTRACT, 16 },
	{ MACHINE_LOONGARCH, 55, SUBTRACT, 32 },
	{ MACHINE_LOONGARCH, 56, SUBTRACT, 64 },
	{ MACHINE_LOONGARCH, 105, ADD, 6 },
	{ MACHINE_LOONGARCH, 106, SUBTRACT, 6 },
	{ MACHINE_LOONGARCH, 107, ADD, ULEB128 },
	{ MACHINE_LOONGARCH, 108, SUBTRACT, ULEB128 },
};

static const struct rule *find_rule(uint16_t machine, uint32_t type)
{
	for (const struct rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++) {
		if (rule->machine == machine && rule->type == type)
			return rule;
	}
	return NULL;
}

static uint64_t read_field(struct ksym_cursor *in, unsigned int bits)
{
	if (bits == ULEB128)
		return ksym_cursor_uleb128(in);
	if (bits <= 8)
		return ksym_cursor_u8(in);
	return bits == 16 ? ksym_cursor_u16(in) : ksym_cursor_sized(in, bits / 8);
}

static void write_field(uint8_t *at, size_t size, unsigned int bits, bool big_endian,
			uint64_t value)
{
	if (bits == ULEB128) {
		for (size_t i = 0; i < size; i++, value >>= 7)
			at[i] = (uint8_t)((at[i] & 0x80) | (value & 0x7f));
	} else if (bits == 6) {
		*at = (uint8_t)((*at & 0xc0) | (value & 0x3f));
	} else {
		for (size_t i = 0; i < size; i++, value >>= 8)
			at[big_endian ? size - 1 - i : i] = (uint8_t)value;
	}
}

static bool apply(const struct ksym_elf *elf, const struct rule *rule, bool has_addend,
		  uint64_t value, uint8_t *at, size_t room)
{
	enum {
		LONGEST_FIELD = 16
	};
	struct ksym_cursor field =
		ksym_cursor_make(at, KSYM_MIN(room, LONGEST_FIELD), ksym_elf_swaps(elf));
	uint64_t old = read_field(&field, rule->bits);

	if (field.failed)
		return false;
	if (rule->operation == SUBTRACT)
		value = old - value;
	else if (rule->operation == ADD || !has_addend)
		value += old;
	write_field(at, (size_t)(field.at - at), rule->bits, elf->big_endian, value);
	return true;
}

struct ksym_error *ksym_dwarf_relocate(const struct ksym_elf *elf,
				       const struct ksym_elf_section *relocations,
				       const struct ksym_symbol_values *symbols, uint8_t *target,
				       size_t size)
{
	struct ksym_cursor in = ksym_elf_section_cursor(elf, relocations);
	bool has_addend = relocations->type == SHT_RELA;
	const struct rule *rule = NULL;

	if (in.left != relocations->size)
		return ksym_error_new("its relocations lie outside the file");
	while (in.left) {
		struct ksym_relocation entry = ksym_relocation_read(elf, has_addend, &in);

		if (!entry.type && !in.failed)
			continue;
		if (!rule || rule->type != entry.type)
			rule = find_rule(elf->machine, entry.type);
		if (!rule && !in.failed)
			return ksym_error_new("relocation type %u of ELF machine %u is unknown",
					      entry.type, elf->machine);
		if (in.failed || entry.symbol >= symbols->len || entry.offset >= size ||
		    (rule->operation != IGNORE &&
		     !apply(elf, rule, has_addend, symbols->at[entry.symbol] + entry.addend,
			    target + entry.offset, size - entry.offset)))
			return ksym_error_new("its relocations are damaged");
	}
	return NULL;
}
