// SPDX-License-Identifier: MIT
#include "elf/plt.h"

/* Far above what linkers make. They bound the work for a hostile file. */
enum {
	MAX_SECTIONS = 1024,
	MAX_RELOCATION_SECTIONS = 16,
	MAX_STUBS = 1 << 18,
};

/* The code at one place in a PLT. */
struct site {
	struct ksym_cursor code; /* in the byte order of instructions */
	uint64_t address;
	const struct ksym_elf *elf;
	uint64_t got;
};

/* Gives the size of the stub that starts at the site, or 0. A stub may be cut by the next. */
typedef unsigned int decode_fn(struct site site, uint64_t *slot);

struct plt_rules {
	uint16_t machine;
	uint8_t step; /* stubs start at multiples of this */
	bool big_endian_code;
	decode_fn *decode;
	uint32_t relative, irelative; /* relocation types */
};

static int64_t sign_extend(uint64_t value, unsigned int bits)
{
	uint64_t sign = UINT64_C(1) << (bits - 1);

	return (int64_t)((value ^ sign) - sign);
}

static bool skip_bytes(struct ksym_cursor *code, const char *bytes, size_t size)
{
	return code->left >= size && memcmp(code->at, bytes, size) == 0 &&
	       ksym_cursor_take(code, size);
}

/* [endbr] [mov $index,%r11d] [bnd] jmp *slot */
static unsigned int decode_x86(struct site site, uint64_t *slot)
{
	struct ksym_cursor *code = &site.code;
	size_t room = code->left;
	uint64_t base;

	if (skip_bytes(code, "\xf3\x0f\x1e", 3))
		ksym_cursor_u8(code);
	if (skip_bytes(code, "\x41\xbb", 2))
		ksym_cursor_u32(code);
	skip_bytes(code, "\xf2", 1);

	if (skip_bytes(code, "\xff\x25", 2))
		base = site.elf->machine == EM_386 ? 0 : site.address + room - code->left + 4;
	else if (site.elf->machine == EM_386 && skip_bytes(code, "\xff\xa3", 2))
		base = site.got;
	else
		return 0;
	*slot = base + (uint64_t)sign_extend(ksym_cursor_u32(code), 32);
	return code->failed ? 0 : 16;
}

/* [bti c] adrp x16,page; ldr x17,[x16,#offset]; add x16,x16,#offset; [autia1716] br x17 */
static unsigned int decode_arm64(struct site site, uint64_t *slot)
{
	unsigned int landing = skip_bytes(&site.code, "\x5f\x24\x03\xd5", 4) ? 4 : 0;
	uint32_t adrp = ksym_cursor_u32(&site.code), ldr = ksym_cursor_u32(&site.code);
	uint64_t pages = (uint64_t)sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);

	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	*slot = (((site.address + landing) >> 12) + pages) << 12 | (ldr >> 10 & 0xfff) << 3;
	ksym_cursor_u32(&site.code);
	return landing + (ksym_cursor_u32(&site.code) == 0xd61f0220 ? 16 : 20);
}

static uint32_t arm_immediate(uint32_t instruction)
{
	uint32_t value = instruction & 0xff, rotation = (instruction >> 8 & 15) * 2;

	return rotation ? value >> rotation | value << (32 - rotation) : value;
}

/* [Thumb: bx pc] add ip,pc,#high; add ip,ip,#middle (once or twice); ldr pc,[ip,#low]! */
static unsigned int decode_arm(struct site site, uint64_t *slot)
{
	unsigned int size = skip_bytes(&site.code, "\x78\x47", 2) ? 4 : 0;
	uint32_t instruction;

	ksym_cursor_take(&site.code, size / 2);
	instruction = ksym_cursor_u32(&site.code);
	if ((instruction & 0xfffff000) != 0xe28fc000)
		return 0;

	*slot = site.address + size + 8;
	do {
		*slot += arm_immediate(instruction);
		size += 4;
		instruction = ksym_cursor_u32(&site.code);
	} while ((instruction & 0xfffff000) == 0xe28cc000 && size < 16);
	*slot += instruction & 0xfff;
	return (instruction & 0xfffff000) == 0xe5bcf000 ? size + 4 : 0;
}

/* auipc t3,high; ld or lw t3,low(t3); jalr t1,t3; nop */
static unsigned int decode_riscv(struct site site, uint64_t *slot)
{
	uint32_t auipc = ksym_cursor_u32(&site.code), load = ksym_cursor_u32(&site.code);

	*slot = site.address +
		(uint64_t)(sign_extend(auipc & 0xfffff000, 32) + sign_extend(load >> 20, 12));
	return (auipc & 0xfff) == 0xe17 && (load & 0xfefff) == 0xe2e03 ? 16 : 0;
}

/* larl %r1,slot; lg %r1,0(%r1); br %r1; and the path to the dynamic linker */
static unsigned int decode_s390(struct site site, uint64_t *slot)
{
	if (!skip_bytes(&site.code, "\xc0\x10", 2))
		return 0;
	*slot = site.address + (uint64_t)(2 * sign_extend(ksym_cursor_u32(&site.code), 32));
	return skip_bytes(&site.code, "\xe3\x10\x10\x00\x00\x04", 6) ? 32 : 0;
}

/* ppc64 is not here: its stubs lie in .text, under symbols that the linker gives them. */
static const struct plt_rules all_rules[] = {
	{ EM_X86_64, 8, false, decode_x86, R_X86_64_RELATIVE, R_X86_64_IRELATIVE },
	{ EM_386, 8, false, decode_x86, R_386_RELATIVE, R_386_IRELATIVE },
	{ EM_AARCH64, 4, false, decode_arm64, R_AARCH64_RELATIVE, R_AARCH64_IRELATIVE },
	{ EM_ARM, 4, false, decode_arm, R_ARM_RELATIVE, R_ARM_IRELATIVE },
	{ EM_RISCV, 16, false, decode_riscv, R_RISCV_RELATIVE, R_RISCV_IRELATIVE },
	{ EM_S390, 32, true, decode_s390, R_390_RELATIVE, R_390_IRELATIVE },
};

static struct ksym_error *decode_section(const struct ksym_elf *elf, const struct plt_rules *rules,
					 const struct ksym_elf_section *section,
					 struct ksym_plt_stubs *stubs)
{
	const struct ksym_elf_section *got =
		ksym_elf_section_named(elf, ".got.plt") ?: ksym_elf_section_named(elf, ".got");
	struct ksym_bytes bytes = ksym_elf_section_bytes(elf, section);
	size_t first = stubs->len;

	for (size_t at = 0; at < bytes.size; at += rules->step) {
		struct site site = {
			.code = ksym_cursor_make(bytes.data + at, bytes.size - at,
						 rules->big_endian_code != KSYM_HOST_BIG_ENDIAN),
			.address = section->address + at,
			.elf = elf,
			.got = got ? got->address : 0,
		};
		struct ksym_plt_stub stub = { .address = site.address };
		struct ksym_plt_stub *last = stubs->len > first ? ksym_vec_last(stubs) : NULL;

		stub.size = rules->decode(site, &stub.slot);
		stub.size = KSYM_MIN(stub.size, bytes.size - at);
		if (!elf->is_64)
			stub.slot &= UINT32_MAX;

		/* The same GOT slot again: this is the last stub without its prefix. */
		if (!stub.size || (last && last->slot == stub.slot))
			continue;
		if (last)
			last->size = KSYM_MIN(last->size, stub.address - last->address);
		if (stubs->len == MAX_STUBS)
			break;
		KSYM_TRY_ALLOC(ksym_vec_push(stubs, stub));
	}
	return NULL;
}

static int compare_slots(const void *a, const void *b)
{
	return KSYM_COMPARE(((const struct ksym_plt_stub *)a)->slot,
			    ((const struct ksym_plt_stub *)b)->slot);
}

/* Where relocations have no addend, the slot itself holds it. */
static uint64_t read_slot(const struct ksym_elf *elf, uint64_t slot)
{
	static const char *const names[] = { ".got", ".got.plt", ".igot.plt" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct ksym_elf_section *got = ksym_elf_section_named(elf, names[i]);
		struct ksym_cursor in = ksym_elf_section_cursor(elf, got);

		if (got && slot - got->address < in.left) {
			ksym_cursor_take(&in, slot - got->address);
			return ksym_elf_word(elf, &in);
		}
	}
	return 0;
}

/* Walks backwards and stops at the relative relocations, which may number millions. */
static void apply_relocations(const struct ksym_elf_symbols *symbols, const struct plt_rules *rules,
			      const struct ksym_elf_section *section, struct ksym_plt_stubs *stubs)
{
	const struct ksym_elf *elf = symbols->elf;
	const struct ksym_cursor all = ksym_elf_section_cursor(elf, section);
	bool has_addend = section->type == SHT_RELA;
	size_t size = (size_t)(elf->is_64 ? 8 : 4) * (has_addend ? 3 : 2);

	for (size_t i = all.left / size; i--;) {
		struct ksym_cursor in = ksym_cursor_make(all.at + i * size, size, all.swap);
		struct ksym_plt_stub key = { .slot = ksym_elf_word(elf, &in) }, *stub;
		uint64_t info = ksym_elf_word(elf, &in);
		uint64_t type = elf->is_64 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
		uint64_t symbol = elf->is_64 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);

		if (type == rules->relative)
			break;
		stub = bsearch(&key, stubs->at, stubs->len, sizeof(key), compare_slots);
		if (!stub || stub->name || stub->resolver)
			continue;
		if (type == rules->irelative)
			stub->resolver =
				has_addend ? ksym_elf_word(elf, &in) : read_slot(elf, key.slot);
		else if (symbol && symbol < symbols->count)
			stub->name = ksym_elf_symbol_at(symbols, symbol).name;
	}
}

static struct ksym_error *name_stubs(const struct ksym_elf *elf, const struct plt_rules *rules,
				     struct ksym_plt_stubs *stubs)
{
	struct ksym_elf_symbols symbols;
	size_t sections = 0, kept = 0;

	KSYM_TRY(ksym_elf_symbols_open(elf, SHT_DYNSYM, &symbols));
	ksym_vec_sort(stubs, compare_slots);
	ksym_vec_for_each(section, &elf->sections) {
		if ((section->type == SHT_RELA || section->type == SHT_REL) &&
		    (section->flags & SHF_ALLOC) && sections++ < MAX_RELOCATION_SECTIONS)
			apply_relocations(&symbols, rules, section, stubs);
	}

	ksym_vec_for_each(stub, stubs) {
		if (stub->name ? *stub->name != '\0' : stub->resolver != 0)
			stubs->at[kept++] = *stub;
	}
	stubs->len = kept;
	return NULL;
}

struct ksym_error *ksym_plt_find_stubs(const struct ksym_elf *elf, struct ksym_plt_stubs *stubs)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt" };
	const struct plt_rules *rules = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(all_rules); i++) {
		if (all_rules[i].machine == elf->machine)
			rules = &all_rules[i];
	}
	if (!rules || elf->sections.len > MAX_SECTIONS)
		return NULL;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct ksym_elf_section *section = ksym_elf_section_named(elf, names[i]);

		if (section && (section->flags & SHF_EXECINSTR))
			KSYM_TRY(decode_section(elf, rules, section, stubs));
	}
	return stubs->len ? name_stubs(elf, rules, stubs) : NULL;
}
