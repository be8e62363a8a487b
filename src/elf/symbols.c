// SPDX-License-Identifier: MIT
/* The symbol tables of an ELF file, read in place. */
#include "elf/file.h"
#include "symtab/symtab.h"

enum {
	NAMES_AHEAD = 16
};

static size_t symbol_entry_size(const struct ksym_elf *elf)
{
	return elf->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

struct ksym_error *ksym_elf_symbols_open(const struct ksym_elf *elf, uint32_t section_type,
					 struct ksym_elf_symbols *out)
{
	const struct ksym_elf_section *table = ksym_elf_section_of_type(elf, section_type);

	*out = (struct ksym_elf_symbols){ .elf = elf };
	if (!table || !table->size)
		return NULL;

	out->entries = ksym_elf_section_bytes(elf, table);
	out->names = ksym_elf_strings(elf, table->link);
	if (!out->entries.size || !out->names.size)
		return ksym_error_new("%s: cut short or damaged: its symbol table is missing",
				      elf->path);
	if ((table->flags | elf->sections.at[table->link].flags) & SHF_COMPRESSED)
		return ksym_error_new("%s: its symbol table is compressed", elf->path);
	out->count = out->entries.size / symbol_entry_size(elf);
	if (out->count > KSYM_MAX_SYMBOLS)
		return ksym_error_coded(EFBIG, "%s: more than the limit of %d symbols", elf->path,
					KSYM_MAX_SYMBOLS);
	if (out->names.size > KSYM_MAX_NAME_BYTES)
		return ksym_error_coded(EFBIG,
					"%s: symbol names take more than the limit of %d MiB",
					elf->path, KSYM_MAX_NAME_BYTES >> 20);

	ksym_vec_for_each(section, &elf->sections) {
		if (section->type == SHT_SYMTAB_SHNDX && section->link == table - elf->sections.at)
			out->extended_indexes = ksym_elf_section_bytes(elf, section);
	}
	return NULL;
}

static uint32_t resolve_section(const struct ksym_elf_symbols *symbols, size_t index,
				uint32_t section)
{
	if (section == SHN_XINDEX && index < symbols->extended_indexes.size / sizeof(uint32_t))
		section = ksym_load_u32(symbols->extended_indexes.data + index * sizeof(uint32_t),
					ksym_elf_swaps(symbols->elf));
	else if (section >= SHN_LORESERVE)
		return 0;
	return section < symbols->elf->sections.len ? section : 0;
}

#define FIELD(entry, is_64, name) \
	((entry) + ((is_64) ? offsetof(Elf64_Sym, name) : offsetof(Elf32_Sym, name)))

static KSYM_ALWAYS_INLINE struct ksym_elf_symbol read_symbol(const struct ksym_elf_symbols *symbols,
							     size_t index)
{
	const uint8_t *entry = symbols->entries.data + index * symbol_entry_size(symbols->elf);
	bool is_64 = symbols->elf->is_64, swap = ksym_elf_swaps(symbols->elf);
	const uint8_t *value = FIELD(entry, is_64, st_value), *size = FIELD(entry, is_64, st_size);

	return (struct ksym_elf_symbol){
		.name = ksym_elf_string_at(symbols->names, ksym_load_u32(entry, swap)),
		.value = is_64 ? ksym_load_u64(value, swap) : ksym_load_u32(value, swap),
		.size = is_64 ? ksym_load_u64(size, swap) : ksym_load_u32(size, swap),
		.section = resolve_section(symbols, index,
					   ksym_load_u16(FIELD(entry, is_64, st_shndx), swap)),
		.type = ELF64_ST_TYPE(*FIELD(entry, is_64, st_info)),
		.binding = ELF64_ST_BIND(*FIELD(entry, is_64, st_info)),
		.other = *FIELD(entry, is_64, st_other),
	};
}

struct ksym_elf_symbol ksym_elf_symbol_at(const struct ksym_elf_symbols *symbols, size_t index)
{
	return read_symbol(symbols, index);
}

struct ksym_error *ksym_elf_each_symbol(const struct ksym_elf *elf, uint32_t section_type,
					ksym_elf_symbol_fn *visit, void *context)
{
	struct ksym_elf_symbols symbols;

	KSYM_TRY(ksym_elf_symbols_open(elf, section_type, &symbols));
	for (size_t i = 0; i < symbols.count; i++) {
		struct ksym_elf_symbol symbol = read_symbol(&symbols, i);

		/* Names are scattered over the string table. */
		if (i + NAMES_AHEAD < symbols.count)
			__builtin_prefetch(read_symbol(&symbols, i + NAMES_AHEAD).name);
		KSYM_TRY(visit(context, &symbol));
	}
	return NULL;
}

size_t ksym_elf_symbol_between(const struct ksym_elf_symbols *symbols, size_t index, uint64_t low,
			       uint64_t high)
{
	for (; index < symbols->count; index++) {
		struct ksym_elf_symbol symbol = read_symbol(symbols, index);

		if (symbol.value - low <= high - low || low - symbol.value < symbol.size)
			break;
	}
	return index;
}
