// SPDX-License-Identifier: MIT
#include "dwarf/sections.h"

#include <libdeflate.h>

#include "base/pages.h"
#include "base/unpack.h"
#include "dwarf/encoding.h"
#include "dwarf/supplement.h"

enum {
	COMPRESS_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
	SECTION_GAP = 64,  /* keeps the end of one section from being the start of the next */
	FIRST_BASE = 0x10000,
};

static const struct section_kind {
	const char *name;
	unsigned int parts;
	bool holds_strings;
} kinds[KSYM_DWARF_SECTION_KINDS] = {
	{ ".debug_info", KSYM_DWARF_UNITS },	     { ".debug_abbrev", KSYM_DWARF_UNITS },
	{ ".debug_aranges", KSYM_DWARF_UNITS },	     { ".debug_addr", KSYM_DWARF_UNITS },
	{ ".debug_line", KSYM_DWARF_UNITS },	     { ".debug_line_str", KSYM_DWARF_UNITS, true },
	{ ".debug_ranges", KSYM_DWARF_UNITS },	     { ".debug_rnglists", KSYM_DWARF_UNITS },
	{ ".debug_str", KSYM_DWARF_UNITS, true },    { ".debug_str_offsets", KSYM_DWARF_UNITS },
	{ ".debug_types", KSYM_DWARF_UNITS },	     { ".debug_loc", KSYM_DWARF_LOCATIONS },
	{ ".debug_loclists", KSYM_DWARF_LOCATIONS }, { ".debug_frame", KSYM_DWARF_FRAMES },
};

static const struct ksym_elf_section *find_section(const struct ksym_elf *elf, const char *name)
{
	ksym_vec_for_each(section, &elf->sections) {
		bool same = ksym_starts_with(section->name, ".zdebug")
				    ? ksym_streq(section->name + 2, name + 1)
				    : ksym_streq(section->name, name);

		if (same && section->size && section->type != SHT_NOBITS &&
		    !(section->flags & SHF_GROUP))
			return section;
	}
	return NULL;
}

/* Limits a section that must be copied. One that is used in place has no limit. */
static struct ksym_error *check_size(uint64_t size)
{
	if (size <= KSYM_MAX_FILE_SIZE)
		return NULL;
	return ksym_error_new("it is larger than the limit of %zu MiB", KSYM_MAX_FILE_SIZE >> 20);
}

/* With the whole size known, libdeflate takes less than half of zlib's time. */
static struct ksym_error *inflate_section(struct ksym_cursor in, uint64_t size,
					  struct ksym_dwarf_section *out)
{
	struct libdeflate_decompressor *inflater;
	enum libdeflate_result result;

	KSYM_TRY(ksym_unpack_check_ratio("zlib", in.left, size));
	KSYM_TRY_ALLOC(out->copy = malloc(size + 1));
	ksym_pages_touch(out->copy, size);

	KSYM_TRY_ALLOC(inflater = libdeflate_alloc_decompressor());
	result = libdeflate_zlib_decompress(inflater, in.at, in.left, out->copy, size, NULL);
	libdeflate_free_decompressor(inflater);
	if (result != LIBDEFLATE_SUCCESS)
		return ksym_error_new("the zlib data is damaged");
	out->bytes = (struct ksym_bytes){ out->copy, size };
	return NULL;
}

static struct ksym_error *unpack_zstd_section(struct ksym_cursor in, uint64_t size,
					      struct ksym_dwarf_section *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };

	KSYM_TRY(ksym_unpack(in.at, in.left, size, &plain));
	if (plain.len != size)
		return ksym_error_new("the zstd data is cut short");
	KSYM_TRY_ALLOC(out->copy = (uint8_t *)ksym_buf_take_string(&plain));
	out->bytes = (struct ksym_bytes){ out->copy, size };
	return NULL;
}

static struct ksym_error *unpack_section(const struct ksym_elf *elf,
					 const struct ksym_elf_section *section,
					 struct ksym_dwarf_section *out)
{
	struct ksym_cursor in =
		ksym_cursor_make(out->bytes.data, out->bytes.size, ksym_elf_swaps(elf));
	size_t word = elf->is_64 ? 8 : 4;
	uint32_t method = ELFCOMPRESS_ZLIB;
	uint64_t size;

	if (section->flags & SHF_COMPRESSED) {
		method = ksym_cursor_u32(&in);
		ksym_cursor_take(&in, word - 4);
		size = ksym_cursor_sized(&in, word);
		ksym_cursor_take(&in, word);
	} else if (ksym_starts_with(section->name, ".zdebug")) {
		in.swap = !KSYM_HOST_BIG_ENDIAN;
		ksym_cursor_take(&in, strlen("ZLIB"));
		size = ksym_cursor_u64(&in);
	} else {
		return NULL;
	}

	if (in.failed)
		return ksym_error_new("the compression header is cut short");
	KSYM_TRY(check_size(size));
	if (method == ELFCOMPRESS_ZLIB)
		return inflate_section(in, size, out);
	if (method == COMPRESS_ZSTD)
		return unpack_zstd_section(in, size, out);
	return ksym_error_new("compression method %u is unknown", method);
}

static struct ksym_error *relocate_section(const struct ksym_elf *elf,
					   const struct ksym_elf_section *section,
					   const struct ksym_symbol_values *symbols,
					   struct ksym_dwarf_section *out)
{
	const struct ksym_elf_section *relocations =
		ksym_relocations_of(elf, (uint32_t)(section - elf->sections.at));

	if (!relocations)
		return NULL;
	if (!out->copy) {
		KSYM_TRY(check_size(out->bytes.size));
		KSYM_TRY_ALLOC(out->copy = malloc(out->bytes.size));
		out->bytes.data = memcpy(out->copy, out->bytes.data, out->bytes.size);
	}
	return ksym_dwarf_relocate(elf, relocations, symbols, out->copy, out->bytes.size);
}

static struct ksym_error *load_section(struct ksym_dwarf *dwarf, const struct section_kind *kind,
				       const struct ksym_elf_section *section,
				       const struct ksym_symbol_values *symbols)
{
	struct ksym_dwarf_section *out = &dwarf->sections[dwarf->section_count++];

	out->name = kind->name;
	out->bytes = ksym_elf_section_bytes(dwarf->elf, section);
	if (!out->bytes.size)
		return ksym_error_new("it lies outside the file");
	KSYM_TRY(unpack_section(dwarf->elf, section, out));
	if (dwarf->bases)
		KSYM_TRY(relocate_section(dwarf->elf, section, symbols, out));

	/* Cut after the last NUL, so that every offset gives a terminated string. */
	while (kind->holds_strings && out->bytes.size && out->bytes.data[out->bytes.size - 1])
		out->bytes.size--;
	return NULL;
}

static struct ksym_error *lay_out_sections(struct ksym_dwarf *dwarf)
{
	const struct ksym_elf *elf = dwarf->elf;
	uint64_t next = FIRST_BASE;

	KSYM_TRY_ALLOC(dwarf->bases = calloc(elf->sections.len + 1, sizeof(*dwarf->bases)));
	for (size_t i = 0; i < elf->sections.len; i++) {
		const struct ksym_elf_section *section = &elf->sections.at[i];

		dwarf->bases[i] = next;
		if (!(section->flags & SHF_ALLOC))
			continue;
		if (section->size > INT32_MAX || next + section->size > INT32_MAX)
			return ksym_error_new("%s: its sections add up to more than 2 GiB",
					      elf->path);
		next = ksym_align_up(next + section->size + SECTION_GAP, SECTION_GAP);
	}
	return NULL;
}

static struct ksym_error *read_symbol_values(const struct ksym_dwarf *dwarf,
					     struct ksym_symbol_values *values)
{
	struct ksym_elf_symbols symbols;

	KSYM_TRY(ksym_elf_symbols_open(dwarf->elf, SHT_SYMTAB, &symbols));
	for (size_t i = 0; i < symbols.count; i++) {
		struct ksym_elf_symbol symbol = ksym_elf_symbol_at(&symbols, i);

		KSYM_TRY_ALLOC(ksym_vec_push(
			values, ksym_dwarf_address(dwarf, symbol.section, symbol.value)));
	}
	return NULL;
}

static uint64_t find_lowest_code(const struct ksym_dwarf *dwarf)
{
	uint64_t lowest = UINT64_MAX;

	if (dwarf->bases)
		return FIRST_BASE;
	ksym_vec_for_each(section, &dwarf->elf->sections) {
		if (section->flags & SHF_EXECINSTR)
			lowest = KSYM_MIN(lowest, section->address);
	}
	return lowest == UINT64_MAX ? 1 : lowest;
}

static struct ksym_error *load_sections(const struct ksym_elf *elf, unsigned int parts,
					struct ksym_dwarf **out)
{
	KSYM_AUTO(ksym_dwarf_freep) struct ksym_dwarf *dwarf = calloc(1, sizeof(*dwarf));
	KSYM_AUTO(ksym_vec_free) struct ksym_symbol_values symbols = { 0 };

	KSYM_TRY_ALLOC(dwarf);
	dwarf->elf = elf;
	if (elf->type == ET_REL) {
		KSYM_TRY(lay_out_sections(dwarf));
		KSYM_TRY(read_symbol_values(dwarf, &symbols));
	}
	dwarf->lowest_code = find_lowest_code(dwarf);

	for (const struct section_kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		const struct ksym_elf_section *section = find_section(elf, kind->name);
		struct ksym_error *err;

		if (!section || !(kind->parts & parts))
			continue;
		err = load_section(dwarf, kind, section, &symbols);
		if (err)
			return ksym_error_wrap(err, "%s: %s", elf->path, section->name);
	}
	*out = KSYM_TAKE(dwarf);
	return NULL;
}

struct ksym_error *ksym_dwarf_open(const struct ksym_elf *elf, unsigned int parts,
				   struct ksym_dwarf **out)
{
	KSYM_AUTO(ksym_dwarf_freep) struct ksym_dwarf *dwarf = NULL;
	bool wants_units = parts & KSYM_DWARF_UNITS;

	if (!find_section(elf, wants_units ? ".debug_info" : ".debug_frame"))
		return ksym_error_coded(ENOENT, "%s has no debug information", elf->path);
	KSYM_TRY(load_sections(elf, parts, &dwarf));

	if (wants_units && !elf->supplement)
		KSYM_TRY(ksym_supplement_find(elf, &dwarf->supplement_elf));
	if (wants_units && (elf->supplement || dwarf->supplement_elf))
		KSYM_TRY(load_sections(elf->supplement ?: dwarf->supplement_elf, parts,
				       &dwarf->supplement));
	*out = KSYM_TAKE(dwarf);
	return NULL;
}

static void free_sections(struct ksym_dwarf *dwarf)
{
	for (size_t i = 0; i < dwarf->section_count; i++)
		free(dwarf->sections[i].copy);
	free(dwarf->bases);
	free(dwarf);
}

void ksym_dwarf_free(struct ksym_dwarf *dwarf)
{
	if (!dwarf)
		return;
	if (dwarf->supplement)
		free_sections(dwarf->supplement);
	ksym_elf_freep(&dwarf->supplement_elf);
	free_sections(dwarf);
}

uint64_t ksym_dwarf_address(const struct ksym_dwarf *dwarf, uint32_t section, uint64_t offset)
{
	if (!dwarf->bases || section >= dwarf->elf->sections.len ||
	    !(dwarf->elf->sections.at[section].flags & SHF_ALLOC))
		return offset;
	return dwarf->bases[section] + offset;
}

bool ksym_dwarf_place(const struct ksym_dwarf *dwarf, uint64_t address, uint32_t *section,
		      uint64_t *offset)
{
	const struct ksym_elf_section *found;
	size_t above;

	*section = 0;
	*offset = address;
	if (!dwarf->bases)
		return true;

	/* An empty section has the address of the next one, so take the last match. */
	above = ksym_upper_bound_u64(dwarf->bases, dwarf->elf->sections.len, address);
	if (!above)
		return false;
	found = &dwarf->elf->sections.at[above - 1];
	*section = (uint32_t)(above - 1);
	*offset = address - dwarf->bases[above - 1];
	return (found->flags & SHF_ALLOC) && *offset <= found->size;
}

const struct ksym_elf *ksym_dwarf_elf(const struct ksym_dwarf *dwarf)
{
	return dwarf->elf;
}

struct ksym_bytes ksym_dwarf_section(const struct ksym_dwarf *dwarf, const char *name)
{
	for (size_t i = 0; i < dwarf->section_count; i++) {
		if (ksym_streq(dwarf->sections[i].name, name))
			return dwarf->sections[i].bytes;
	}
	return (struct ksym_bytes){ 0 };
}
