// SPDX-License-Identifier: MIT
/* Names the targets of instructions in an unlinked file, such as a .ko, by its relocations. */
#include "annotate/code.h"

static uint64_t key_of(uint32_t section, uint64_t offset)
{
	return (uint64_t)section << 32 | (uint32_t)offset;
}

static int by_offset(const void *left, const void *right)
{
	const struct ksym_relocation *a = left, *b = right;

	return KSYM_COMPARE(a->offset, b->offset) ?: KSYM_COMPARE(a->type, b->type);
}

/* Relocations name static functions and variables by their section. */
static struct ksym_error *index_symbols(struct ksym_unlinked *unlinked)
{
	KSYM_AUTO(ksym_symtab_builder_freep) struct ksym_symtab_builder *builder = NULL;
	uint64_t mask = unlinked->code->code.arch->code_address_mask;

	KSYM_TRY_ALLOC(builder = ksym_symtab_builder_new(unlinked->symbols.count));
	for (size_t i = 0; i < unlinked->symbols.count; i++) {
		struct ksym_elf_symbol symbol = ksym_elf_symbol_at(&unlinked->symbols, i);
		uint64_t start = symbol.type == STT_FUNC ? symbol.value & mask : symbol.value;

		if (symbol.section && symbol.size && symbol.size <= UINT32_MAX)
			KSYM_TRY(ksym_symtab_add(builder, symbol.name, strlen(symbol.name),
						 key_of(symbol.section, start), symbol.size,
						 KSYM_SYMBOL_SIZED | KSYM_SYMBOL_FUNCTION));
	}
	return ksym_symtab_build(builder, &unlinked->sized);
}

struct ksym_error *ksym_unlinked_open(const struct ksym_function_code *code,
				      struct ksym_unlinked *out)
{
	const struct ksym_elf *elf = code->object.elf;
	const struct ksym_elf_section *section;
	struct ksym_cursor in;

	section =
		elf && elf->type == ET_REL ? ksym_relocations_of(elf, code->object.section) : NULL;
	if (!section)
		return NULL;
	out->code = code;
	out->has_addends = section->type == SHT_RELA;
	KSYM_TRY(ksym_elf_symbols_open(elf, SHT_SYMTAB, &out->symbols));

	for (in = ksym_elf_section_cursor(elf, section); in.left;) {
		struct ksym_relocation entry = ksym_relocation_read(elf, out->has_addends, &in);

		if (!in.failed && entry.symbol && entry.symbol < out->symbols.count &&
		    entry.offset - code->object.address < code->code.bytes.size)
			KSYM_TRY_ALLOC(ksym_vec_push(&out->relocations, entry));
	}
	ksym_vec_sort(&out->relocations, by_offset);
	return out->relocations.len ? index_symbols(out) : NULL;
}

void ksym_unlinked_free(struct ksym_unlinked *unlinked)
{
	ksym_vec_free(&unlinked->relocations);
	ksym_symtab_freep(&unlinked->sized);
}

/* How far past its symbol a relocation points. `into` is its offset in the instruction. */
static uint64_t distance(const struct ksym_unlinked *unlinked, const struct ksym_relocation *entry,
			 const struct ksym_instruction *instruction,
			 const struct ksym_operand *operand, uint64_t into)
{
	uint16_t machine = unlinked->code->object.elf->machine;
	uint32_t type = entry->type;

	/* A REL addend is in the instruction, and objdump shows it added to its own address. */
	if (!unlinked->has_addends)
		return operand->link ? (uint64_t)(int32_t)(operand->address -
							   (instruction->address + into))
				     : 0;
	/* These are relative to the instruction's end or start, and the addend includes that. */
	if (machine == EM_X86_64 && (type == R_X86_64_PC32 || type == R_X86_64_PLT32 ||
				     type == R_X86_64_GOTPCREL || type == R_X86_64_REX_GOTPCRELX))
		return entry->addend + (instruction->size - into);
	if (machine == EM_S390 &&
	    (type == R_390_PC32DBL || type == R_390_PLT32DBL || type == R_390_GOTENT))
		return entry->addend - into;
	return entry->addend;
}

bool ksym_unlinked_target(struct ksym_unlinked *unlinked,
			  const struct ksym_instruction *instruction,
			  const struct ksym_operand *operand, struct ksym_unlinked_target *out)
{
	const struct ksym_function_code *code = unlinked->code;
	const struct ksym_relocation *entry;
	struct ksym_elf_symbol symbol;
	struct ksym_symbol inside;
	uint64_t start, place;

	if (!code)
		return false;
	start = instruction->address - code->code.address + code->object.address;
	while (unlinked->next < unlinked->relocations.len &&
	       unlinked->relocations.at[unlinked->next].offset < start)
		unlinked->next++;
	if (unlinked->next == unlinked->relocations.len)
		return false;
	entry = &unlinked->relocations.at[unlinked->next];
	if (entry->offset - start >= instruction->size)
		return false;

	symbol = ksym_elf_symbol_at(&unlinked->symbols, entry->symbol);
	out->symbol = symbol.name;
	out->offset = distance(unlinked, entry, instruction, operand, entry->offset - start);
	place = symbol.value + out->offset;
	out->in_section = symbol.section == code->object.section;
	out->address = place - code->object.address + code->code.address;
	if (!symbol.section || symbol.section >= code->object.elf->sections.len ||
	    (symbol.type != STT_SECTION && !ksym_name_is_marker(symbol.name, strlen(symbol.name))))
		return true;

	out->symbol = code->object.elf->sections.at[symbol.section].name;
	out->offset = place;
	if ((unlinked->has_addends || operand->link) &&
	    ksym_symtab_find(unlinked->sized, key_of(symbol.section, place), &inside)) {
		out->symbol = inside.name;
		out->offset = (uint32_t)(place - inside.start);
	}
	return true;
}
