// SPDX-License-Identifier: MIT
#include "dwarf/cfi_table.h"

#include <dwarf.h>

#include "dwarf/encoding.h"

enum {
	FORMAT_MASK = 0x0f,	/* of a DW_EH_PE_* encoding; the other bits select its base */
	LONGEST_CIE_HEAD = 128, /* A CIE is parsed again for each FDE, so the length of its header
				   is limited. */
	LONGEST_ENTRY = 256 << 10,
};

static uint64_t take_number(const struct ksym_cfi *table, struct ksym_cursor *in, uint8_t encoding)
{
	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_absptr:
		return ksym_cursor_sized(in, table->is_64 ? 8 : 4);
	case DW_EH_PE_uleb128:
	case DW_EH_PE_sleb128:
		return ksym_cursor_leb128(in, encoding & DW_EH_PE_signed);
	case DW_EH_PE_udata2:
		return ksym_cursor_u16(in);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)ksym_cursor_u16(in);
	case DW_EH_PE_udata4:
		return ksym_cursor_u32(in);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)ksym_cursor_u32(in);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return ksym_cursor_u64(in);
	default:
		in->failed = true;
		return 0;
	}
}

uint64_t ksym_cfi_address(const struct ksym_cfi *table, struct ksym_cursor *in, uint8_t encoding)
{
	uint64_t here = table->address + ((uintptr_t)in->at - (uintptr_t)table->bytes.data);
	uint8_t base = encoding & ~FORMAT_MASK;

	in->failed |= base && base != DW_EH_PE_pcrel;
	return (base ? here : 0) + take_number(table, in, encoding);
}

struct entry {
	struct ksym_cursor body;
	bool is_cie;
	uint64_t cie, next; /* offsets in the table */
};

/* False at the end of the table. */
static bool read_entry(const struct ksym_cfi *table, uint64_t offset, struct entry *out)
{
	struct ksym_cursor in = ksym_cursor_make(table->bytes.data, table->bytes.size, table->swap);
	uint64_t id, id_offset;
	size_t id_size;

	ksym_cursor_take(&in, offset);
	out->body = ksym_cursor_unit(&in, &id_size);
	if (in.failed || (table->is_eh_frame && !out->body.left))
		return false;
	out->next = table->bytes.size - in.left;
	id_offset = out->next - out->body.left;
	out->body.failed = out->body.left > LONGEST_ENTRY;

	id = ksym_cursor_sized(&out->body, table->is_eh_frame ? 4 : id_size);
	out->is_cie = table->is_eh_frame ? !id : id == UINT64_MAX >> (64 - 8 * id_size);
	out->cie = table->is_eh_frame ? id_offset - id : id;
	return true;
}

/* Each letter after the "z" of the augmentation string stands for one field. */
static bool take_augmentation(const struct ksym_cfi *table, struct ksym_cursor *in,
			      const char *letters, struct ksym_cie *cie)
{
	struct ksym_cursor data;

	if (*letters != 'z')
		return !*letters;
	cie->has_sized_data = true;
	data = ksym_cursor_split(in, ksym_cursor_uleb128(in));
	while (*++letters) {
		if (*letters == 'R')
			cie->address_encoding = ksym_cursor_u8(&data);
		else if (*letters == 'S')
			cie->is_signal = true;
		else if (*letters == 'P') /* personality and LSDA, for exceptions */
			take_number(table, &data, ksym_cursor_u8(&data));
		else if (*letters == 'L')
			ksym_cursor_u8(&data);
		else if (*letters != 'B' && *letters != 'G') /* arm64's key and tags */
			return false;
	}
	return !data.failed;
}

static bool read_cie(const struct ksym_cfi *table, uint64_t offset, struct ksym_cie *out)
{
	struct ksym_cursor head;
	const char *letters;
	struct entry entry;
	uint8_t version;

	if (!read_entry(table, offset, &entry) || !entry.is_cie || entry.body.failed)
		return false;
	head = entry.body;
	head.left = KSYM_MIN(head.left, (size_t)LONGEST_CIE_HEAD);

	version = ksym_cursor_u8(&head);
	letters = ksym_cursor_string(&head);
	if (version != 1 && version != 3 && version != 4)
		return false;
	/* The sizes of an address and of a segment selector. */
	if (version == 4 &&
	    (ksym_cursor_u8(&head) != (table->is_64 ? 8 : 4) || ksym_cursor_u8(&head)))
		return false;

	*out = (struct ksym_cie){ .program = entry.body };
	out->code_factor = ksym_cursor_uleb128(&head);
	out->data_factor = ksym_cursor_leb128(&head, true);
	out->return_register = version == 1 ? ksym_cursor_u8(&head) : ksym_cursor_uleb128(&head);
	if (!take_augmentation(table, &head, letters, out) || head.failed)
		return false;
	ksym_cursor_take(&out->program, (size_t)(head.at - entry.body.at));
	return true;
}

static bool read_fde(const struct ksym_cfi *table, const struct entry *entry, struct ksym_fde *out)
{
	struct ksym_cursor in = entry->body;

	if (entry->is_cie || in.failed || !read_cie(table, entry->cie, &out->cie))
		return false;
	out->start = ksym_cfi_address(table, &in, out->cie.address_encoding);
	out->size = take_number(table, &in, out->cie.address_encoding);
	if (out->cie.has_sized_data)
		ksym_cursor_take(&in, ksym_cursor_uleb128(&in));
	out->program = in;
	return !in.failed;
}

static int compare_functions(const void *left, const void *right)
{
	const struct ksym_cfi_function *a = left, *b = right;

	return KSYM_COMPARE(a->start, b->start) ?: KSYM_COMPARE(a->entry, b->entry);
}

static struct ksym_error *list_functions(const struct ksym_elf *elf, struct ksym_cfi *table)
{
	struct entry entry;
	struct ksym_fde fde;

	table->is_64 = elf->is_64;
	table->swap = ksym_elf_swaps(elf);
	for (size_t offset = 0; read_entry(table, offset, &entry); offset = entry.next) {
		/* Linkers leave the entries of discarded code at 0. */
		if (read_fde(table, &entry, &fde) && fde.start && fde.size)
			KSYM_TRY_ALLOC(
				ksym_vec_push(&table->functions,
					      (struct ksym_cfi_function){ fde.start, offset }));
	}
	ksym_vec_sort(&table->functions, compare_functions);
	return NULL;
}

bool ksym_fde_find(const struct ksym_cfi *table, uint64_t address, struct ksym_fde *out)
{
	size_t above = ksym_upper_bound_keyed(table->functions.at, table->functions.len,
					      sizeof(*table->functions.at), address);
	struct entry entry;

	return above && read_entry(table, table->functions.at[above - 1].entry, &entry) &&
	       read_fde(table, &entry, out) && address - out->start < out->size;
}

/* From that address to the end of the segment that loads it. */
static struct ksym_bytes loaded_at(const struct ksym_elf *elf, uint64_t address)
{
	ksym_vec_for_each(segment, &elf->segments) {
		struct ksym_cursor in = ksym_cursor_make(elf->blob.data, elf->blob.size, false);

		if (segment->type != PT_LOAD || address - segment->address >= segment->file_size)
			continue;
		ksym_cursor_take(&in, segment->offset);
		in = ksym_cursor_split(&in, segment->file_size);
		ksym_cursor_take(&in, address - segment->address);
		return (struct ksym_bytes){ in.at, in.left };
	}
	return (struct ksym_bytes){ 0 };
}

/* In a file without sections, a segment holds .eh_frame_hdr, which points to the table. */
static void find_by_segment(const struct ksym_elf *elf, struct ksym_cfi *table)
{
	struct ksym_cfi header = { .is_64 = elf->is_64 };
	struct ksym_cursor in;
	uint8_t version, encoding;

	ksym_vec_for_each(segment, &elf->segments)
		if (segment->type == PT_GNU_EH_FRAME)
			header.address = segment->address;
	header.bytes = loaded_at(elf, header.address);

	in = ksym_cursor_make(header.bytes.data, header.bytes.size, ksym_elf_swaps(elf));
	version = ksym_cursor_u8(&in);
	encoding = ksym_cursor_u8(&in);
	ksym_cursor_u16(&in); /* the encodings of its search table */
	table->address = ksym_cfi_address(&header, &in, encoding);
	if (version == 1 && !in.failed)
		table->bytes = loaded_at(elf, table->address);
}

struct ksym_error *ksym_cfi_open_eh_frame(const struct ksym_elf *elf, struct ksym_cfi *out)
{
	const struct ksym_elf_section *section = ksym_elf_section_named(elf, ".eh_frame");

	*out = (struct ksym_cfi){ .is_eh_frame = true };
	if (section) {
		out->bytes = ksym_elf_section_bytes(elf, section);
		out->address = section->address;
	} else {
		find_by_segment(elf, out);
	}
	return list_functions(elf, out);
}

struct ksym_error *ksym_cfi_open_debug_frame(const struct ksym_dwarf *dwarf, struct ksym_cfi *out)
{
	*out = (struct ksym_cfi){ ksym_dwarf_section(dwarf, ".debug_frame") };
	return list_functions(ksym_dwarf_elf(dwarf), out);
}

void ksym_cfi_close(struct ksym_cfi *table)
{
	ksym_vec_free(&table->functions);
}
