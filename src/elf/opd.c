// SPDX-License-Identifier: MIT
#include "elf/opd.h"

#include "base/buf.h"
#include "base/hash.h"

struct reader {
	const struct ksym_elf *elf;
	const struct ksym_elf_section *opd;
	struct ksym_elf_symbols symbols;
	struct ksym_map relocations; /* in a module: each entry of .rela.opd, by its offset */
	struct ksym_map dot_symbols; /* a set, by place_of() */
	struct ksym_buf name;
};

static void free_reader(struct reader *reader)
{
	ksym_map_free(&reader->relocations);
	ksym_map_free(&reader->dot_symbols);
	ksym_buf_free(&reader->name);
}

bool ksym_elf_has_descriptors(const struct ksym_elf *elf)
{
	return elf->machine == EM_PPC64 && ksym_elf_section_named(elf, ".opd");
}

static uint64_t place_of(const struct ksym_elf_symbol *symbol)
{
	return ksym_hash_mix(symbol->section, symbol->value);
}

static struct ksym_error *index_relocations(struct reader *reader)
{
	const struct ksym_elf *elf = reader->elf;
	const struct ksym_elf_section *section =
		ksym_relocations_of(elf, (uint32_t)(reader->opd - elf->sections.at));

	if (!section || section->type != SHT_RELA)
		return NULL;
	for (struct ksym_cursor in = ksym_elf_section_cursor(elf, section); in.left;) {
		const uint8_t *entry = in.at;
		struct ksym_relocation relocation = ksym_relocation_read(elf, true, &in);

		if (!in.failed && relocation.type == R_PPC64_ADDR64)
			KSYM_TRY_ALLOC(ksym_map_put(&reader->relocations, relocation.offset,
						    (void *)entry));
	}
	return NULL;
}

/* Moves a descriptor's symbol to its code. Its section becomes 0 if that is not found. */
static void follow(const struct reader *reader, struct ksym_elf_symbol *symbol)
{
	const struct ksym_elf *elf = reader->elf;
	const void *entry = ksym_map_get(&reader->relocations, symbol->value);
	struct ksym_cursor in;

	symbol->section = 0;
	if (entry) {
		struct ksym_relocation relocation;
		struct ksym_elf_symbol base = { 0 };

		in = ksym_cursor_make(entry, sizeof(Elf64_Rela), ksym_elf_swaps(elf));
		relocation = ksym_relocation_read(elf, true, &in);
		if (relocation.symbol < reader->symbols.count)
			base = ksym_elf_symbol_at(&reader->symbols, relocation.symbol);
		symbol->section = base.section;
		symbol->value = base.value + relocation.addend;
	} else if (elf->type != ET_REL) {
		in = ksym_elf_section_cursor(elf, reader->opd);
		ksym_cursor_take(&in, symbol->value - reader->opd->address);
		symbol->value = ksym_cursor_u64(&in);
		ksym_vec_for_each(section, &elf->sections)
			if (!in.failed && (section->flags & SHF_EXECINSTR) &&
			    symbol->value - section->address < section->size)
				symbol->section = (uint32_t)(section - elf->sections.at);
	}
}

struct ksym_error *ksym_elf_each_kernel_symbol(const struct ksym_elf *elf,
					       ksym_elf_symbol_fn *visit, void *context)
{
	KSYM_AUTO(free_reader) struct reader reader = { elf, ksym_elf_section_named(elf, ".opd") };
	size_t lost = 0;

	KSYM_TRY(ksym_elf_each_symbol(elf, SHT_SYMTAB, visit, context));
	if (!ksym_elf_has_descriptors(elf))
		return NULL;
	KSYM_TRY(ksym_elf_symbols_open(elf, SHT_SYMTAB, &reader.symbols));
	if (elf->type == ET_REL)
		KSYM_TRY(index_relocations(&reader));

	for (size_t i = 0; i < reader.symbols.count; i++) {
		struct ksym_elf_symbol symbol = ksym_elf_symbol_at(&reader.symbols, i);

		if (symbol.type == STT_FUNC && *symbol.name == '.')
			KSYM_TRY_ALLOC(
				ksym_map_put(&reader.dot_symbols, place_of(&symbol), &reader));
	}
	for (size_t i = 0; i < reader.symbols.count; i++) {
		struct ksym_elf_symbol symbol = ksym_elf_symbol_at(&reader.symbols, i);

		if (symbol.type != STT_FUNC || &elf->sections.at[symbol.section] != reader.opd)
			continue;
		follow(&reader, &symbol);
		lost += !symbol.section;
		if (!symbol.section || ksym_map_get(&reader.dot_symbols, place_of(&symbol)))
			continue;
		reader.name.len = 0;
		ksym_buf_printf(&reader.name, ".%s", symbol.name);
		symbol.name = ksym_buf_string(&reader.name);
		KSYM_TRY_ALLOC(!reader.name.failed);
		KSYM_TRY(visit(context, &symbol));
	}

	/* In a separate debug file .opd is empty, and the labels would cover all functions. */
	if (lost > 2 * reader.dot_symbols.index.count &&
	    !ksym_elf_section_bytes(elf, reader.opd).size)
		return ksym_error_new("%s: its function descriptors (.opd) are missing", elf->path);
	return NULL;
}
