// SPDX-License-Identifier: MIT
#include "boot/boot.h"

#include <byteswap.h>

#include "boot/payload.h"
#include "boot/raw.h"

static bool is_elf(struct ksym_bytes bytes)
{
	return bytes.size >= SELFMAG && !memcmp(bytes.data, ELFMAG, SELFMAG);
}

/* The address that the file's first byte would have in the segment that holds byte `at`. */
static bool segment_origin(const struct ksym_elf *elf, size_t at, uint64_t *origin)
{
	ksym_vec_for_each(segment, &elf->segments) {
		if (segment->type == PT_LOAD && at - segment->offset < segment->file_size) {
			*origin = segment->address - segment->offset;
			return true;
		}
	}
	return false;
}

/* The addend of the relocation at an address, or 0. */
static uint64_t find_addend(const struct ksym_elf *elf, uint64_t address)
{
	ksym_vec_for_each(section, &elf->sections) {
		struct ksym_cursor in = ksym_elf_section_cursor(elf, section);

		while (section->type == SHT_RELA && in.left) {
			bool matches = ksym_elf_word(elf, &in) == address;
			uint64_t addend = (ksym_elf_word(elf, &in), ksym_elf_word(elf, &in));

			if (matches)
				return addend;
		}
	}
	return 0;
}

static struct ksym_error *place_in_elf(const struct ksym_elf *elf,
				       struct ksym_linked_kallsyms *table)
{
	struct ksym_bytes bytes = { elf->blob.data, elf->blob.size };
	uint64_t origin;

	if (table->big_endian != elf->big_endian || elf->sections.len >= SHN_LORESERVE / 2 ||
	    !segment_origin(elf, table->names_at, &origin) ||
	    !ksym_linked_kallsyms_read_addresses(table, bytes, elf->is_64 ? 8 : 4))
		return ksym_error_new("its kallsyms table is damaged, or has an unknown layout");
	if (table->origin == KSYM_LINKED_FROM_BASE)
		ksym_linked_kallsyms_relocate(table, find_addend(elf, origin + table->base_at));
	else if (table->origin == KSYM_LINKED_FROM_BYTES)
		ksym_linked_kallsyms_relocate(table, origin);
	return NULL;
}

/*
 * The first section that holds a symbol, else the nearest one before it, else 0. A mark such as
 * _etext stays with the code that it ends. `*until` is the next address at which this may differ.
 */
static uint16_t section_at(const struct ksym_elf *elf, const struct ksym_linked_symbol *symbol,
			   uint64_t *until)
{
	uint64_t address = symbol->address, before_end = 0;
	size_t holds = 0, before = 0;

	*until = UINT64_MAX;
	for (size_t i = elf->sections.len; i-- > 1;) {
		const struct ksym_elf_section *section = &elf->sections.at[i];
		uint64_t end = section->address + section->size;

		if (!(section->flags & SHF_ALLOC) || !section->size)
			continue;
		if (address <= end)
			*until = KSYM_MIN(*until,
					  address < section->address ? section->address : end);
		if (address >= section->address && address < end) {
			holds = i;
		} else if (address >= end && end >= before_end) {
			before = i;
			before_end = end;
		}
	}
	if (before_end == address && (symbol->type | 0x20) == 't' &&
	    !(elf->sections.at[holds].flags & SHF_EXECINSTR))
		return before;
	return holds ?: before;
}

static uint8_t symbol_info(char type, const struct ksym_elf_section *section)
{
	int binding = type < 'a' ? STB_GLOBAL : STB_LOCAL;

	if (strchr("wWvV", type))
		binding = STB_WEAK;
	return ELF64_ST_INFO(binding, section->flags & SHF_EXECINSTR ? STT_NOTYPE : STT_OBJECT);
}

static void store_symbol(const struct ksym_elf *elf, void *entries, size_t index, Elf64_Sym symbol)
{
	bool swap = ksym_elf_swaps(elf);
	uint32_t name = swap ? bswap_32(symbol.st_name) : symbol.st_name;
	uint16_t section = swap ? bswap_16(symbol.st_shndx) : symbol.st_shndx;
	uint64_t value = symbol.st_value;

	if (elf->is_64)
		((Elf64_Sym *)entries)[index] = (Elf64_Sym){ name, symbol.st_info, 0, section,
							     swap ? bswap_64(value) : value };
	else
		((Elf32_Sym *)entries)[index] =
			(Elf32_Sym){ name,   swap ? bswap_32(value) : value, 0, symbol.st_info, 0,
				     section };
}

/* Adds the table as .symtab and .strtab. Its symbols have no sizes. */
static struct ksym_error *add_symtab(struct ksym_elf *elf, struct ksym_linked_kallsyms *table)
{
	size_t entry_size = elf->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym), index = 1;
	struct ksym_elf_section symtab = { .name = ".symtab",
					   .type = SHT_SYMTAB,
					   .link = elf->sections.len + 1,
					   .size = (table->symbols.len + 1) * entry_size };
	struct ksym_elf_section strtab = { ".strtab", SHT_STRTAB, .size = table->names.len };
	bool has_text = false;
	uint64_t until = 0;
	uint16_t section = 0;

	if (!elf->sections.len)
		return ksym_error_new("it has no section headers");
	KSYM_TRY_ALLOC(ksym_vec_reserve(&elf->sections, elf->sections.len + 2));
	KSYM_TRY_ALLOC(symtab.own_bytes = calloc(1, symtab.size));
	ksym_vec_for_each(symbol, &table->symbols) {
		if (symbol->address >= until)
			section = section_at(elf, symbol, &until);
		has_text = has_text || ((elf->sections.at[section].flags & SHF_EXECINSTR) &&
					ksym_streq(ksym_linked_name(table, symbol), "_stext"));
		store_symbol(elf, symtab.own_bytes, index++,
			     (Elf64_Sym){ symbol->name,
					  symbol_info(symbol->type, &elf->sections.at[section]), 0,
					  section ?: SHN_ABS, symbol->address });
	}
	strtab.own_bytes = KSYM_TAKE(table->names.data);
	elf->sections.at[elf->sections.len++] = symtab;
	elf->sections.at[elf->sections.len++] = strtab;
	elf->is_boot_image = true;
	return has_text ? NULL
			: ksym_error_new("its kallsyms table does not agree with its sections");
}

/* Takes the blob over. */
static struct ksym_error *open_raw(struct ksym_blob *blob, const char *name, uint16_t machine,
				   struct ksym_elf **out)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = calloc(1, sizeof(*elf));

	KSYM_TRY_ALLOC(elf && (elf->path = ksym_arena_strdup(&elf->arena, name)));
	elf->blob = *blob;
	*blob = (struct ksym_blob){ 0 };
	elf->packed = true;
	elf->machine = machine;
	*out = KSYM_TAKE(elf);
	return NULL;
}

/* PowerPC's zImage is an ELF file too, with the symbols of its own decompressor. */
static bool may_hold_table(const struct ksym_elf *elf)
{
	return elf->type != ET_REL && elf->type != ET_CORE &&
	       (!ksym_elf_section_of_type(elf, SHT_SYMTAB) ||
		ksym_elf_section_named(elf, ".kernel:vmlinux.strip"));
}

struct ksym_error *ksym_kernel_file_from_blob(struct ksym_blob *blob, const char *name,
					      struct ksym_elf **out)
{
	KSYM_AUTO(ksym_boot_payload_free)
	struct ksym_boot_payload payload = { { blob->data, blob->size } };
	KSYM_AUTO(ksym_blob_free) struct ksym_blob file = *blob;
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	struct ksym_error *err;
	struct ksym_blob *kernel;

	*blob = (struct ksym_blob){ 0 };
	if (is_elf(payload.bytes) || !file.size) {
		KSYM_TRY(ksym_elf_from_blob(&file, name, &elf));
		if (!may_hold_table(elf)) {
			*out = KSYM_TAKE(elf);
			return NULL;
		}
	}
	err = ksym_boot_payload_find(&payload);
	if (err && elf && ksym_error_code(err) == ENOEXEC) {
		ksym_error_free(err);
		*out = KSYM_TAKE(elf);
		return NULL;
	}
	if (err)
		return ksym_error_wrap(err, "%s", name);

	kernel = payload.blob.data ? &payload.blob : &file;
	if (kernel->data) {
		ksym_elf_free(KSYM_TAKE(elf));
		KSYM_TRY(is_elf(payload.bytes) ? ksym_elf_from_blob(kernel, name, &elf)
					       : open_raw(kernel, name, payload.machine, &elf));
	}
	if (!ksym_elf_section_of_type(elf, SHT_SYMTAB)) {
		err = is_elf(payload.bytes) ? place_in_elf(elf, &payload.table)
					    : ksym_raw_kernel_describe(elf, &payload.table);
		err = err ?: add_symtab(elf, &payload.table);
	}
	if (err)
		return ksym_error_wrap(err, "%s", name);
	*out = KSYM_TAKE(elf);
	return NULL;
}

struct ksym_error *ksym_kernel_file_open(const char *path, unsigned int flags,
					 struct ksym_elf **out)
{
	struct ksym_blob blob;

	flags |= KSYM_FILE_UNPACK | (flags & KSYM_FILE_ANY_KIND ? 0 : KSYM_FILE_STORED);
	KSYM_TRY(ksym_file_load(path, flags, &blob));
	KSYM_TRY(ksym_kernel_file_from_blob(&blob, path, out));
	(*out)->packed = !(*out)->blob.mapped;
	return NULL;
}
