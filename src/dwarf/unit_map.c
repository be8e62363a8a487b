// SPDX-License-Identifier: MIT
#include "dwarf/unit_map.h"

#include <dwarf.h>

#include "dwarf/encoding.h"
#include "dwarf/sections.h"

/* The ranges of one unit in .debug_aranges. */
struct arange_set {
	uint64_t unit;
	size_t address_size;
	struct ksym_cursor ranges;
};

static struct ksym_cursor aranges_cursor(const struct ksym_dwarf *dwarf)
{
	struct ksym_bytes section = ksym_dwarf_section(dwarf, ".debug_aranges");

	return ksym_cursor_make(section.data, section.size, ksym_elf_swaps(dwarf->elf));
}

/* Skips those that are damaged, or of an unknown form. */
static bool next_set(struct ksym_cursor *in, struct arange_set *out)
{
	while (in->left) {
		const uint8_t *first_byte = in->at;
		size_t offset_size, header_size, range_size;
		struct ksym_cursor set = ksym_cursor_unit(in, &offset_size);
		uint16_t version = ksym_cursor_u16(&set);

		out->unit = ksym_cursor_sized(&set, offset_size);
		out->address_size = ksym_cursor_u8(&set);
		range_size = 2 * out->address_size;
		if (ksym_cursor_u8(&set) || set.failed || version != 2 ||
		    (out->address_size != 4 && out->address_size != 8))
			continue;

		header_size = (size_t)(set.at - first_byte);
		ksym_cursor_take(&set, ksym_align_up(header_size, range_size) - header_size);
		out->ranges = set;
		return true;
	}
	return false;
}

struct ksym_error *ksym_unit_map_from_aranges(const struct ksym_dwarf *dwarf,
					      struct ksym_spans *map)
{
	struct arange_set set;

	for (struct ksym_cursor in = aranges_cursor(dwarf); next_set(&in, &set);) {
		while (set.ranges.left) {
			uint64_t start = ksym_cursor_sized(&set.ranges, set.address_size);
			uint64_t size = ksym_cursor_sized(&set.ranges, set.address_size);

			if (start >= dwarf->lowest_code)
				KSYM_TRY(ksym_spans_add(map, start, start + size, set.unit));
		}
	}
	return NULL;
}

struct ksym_error *ksym_unit_map_find_listed(const struct ksym_dwarf *dwarf, struct ksym_map *out)
{
	struct arange_set set;

	for (struct ksym_cursor in = aranges_cursor(dwarf); next_set(&in, &set);)
		KSYM_TRY_ALLOC(ksym_map_put(out, set.unit, out));
	return NULL;
}

struct ksym_error *ksym_unit_die(Dwarf *dw, uint64_t offset, Dwarf_Die *out)
{
	Dwarf_Off next;
	size_t header_size;

	if (dwarf_next_unit(dw, offset, &next, &header_size, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    !dwarf_offdie(dw, offset + header_size, out) || dwarf_tag(out) <= 0)
		return errno == ENOMEM ? ksym_error_nomem()
				       : ksym_error_new("its header is damaged");
	return NULL;
}

struct ksym_error *ksym_unit_read_lines(const struct ksym_dwarf *dwarf, Dwarf_Die *unit,
					struct ksym_line_table *table)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	if (!dwarf_attr(unit, DW_AT_stmt_list, &attribute))
		return NULL;
	if (dwarf_formudata(&attribute, &offset))
		return ksym_libdw_error();
	return ksym_line_table_read(dwarf, offset,
				    dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute)),
				    table);
}

struct ksym_error *ksym_dwarf_file_md5(const struct ksym_dwarf *dwarf, Dwarf_Die *unit,
				       uint64_t index, const uint8_t **md5)
{
	KSYM_AUTO(ksym_line_table_free) struct ksym_line_table table = { 0 };

	KSYM_TRY(ksym_error_only_nomem(ksym_unit_read_lines(dwarf, unit, &table)));
	*md5 = index < table.files.len ? table.files.at[index].md5 : NULL;
	return NULL;
}

static struct ksym_error *add_unit(const struct ksym_dwarf *dwarf, Dwarf *dw, uint64_t offset,
				   struct ksym_spans *map)
{
	KSYM_AUTO(ksym_line_table_free) struct ksym_line_table table = { 0 };
	Dwarf_Die unit;

	KSYM_TRY(ksym_unit_die(dw, offset, &unit));
	if (dwarf_hasattr(&unit, DW_AT_high_pc) || dwarf_hasattr(&unit, DW_AT_ranges))
		return ksym_spans_add_die(map, dwarf, &unit, offset);
	if (dwarf_tag(&unit) != DW_TAG_compile_unit)
		return NULL;

	/* Some assemblers give a unit with several sections no ranges, only a line table. */
	KSYM_TRY(ksym_unit_read_lines(dwarf, &unit, &table));
	ksym_vec_for_each(sequence, &table.sequences)
		KSYM_TRY(ksym_spans_add(map, sequence->start, sequence->end, offset));
	return NULL;
}

struct ksym_error *ksym_unit_map_from_units(const struct ksym_dwarf *dwarf, Dwarf *dw,
					    const struct ksym_map *listed, struct ksym_spans *map,
					    bool *damaged)
{
	Dwarf_Off offset = 0, next;

	for (; !dwarf_next_unit(dw, offset, &next, NULL, NULL, NULL, NULL, NULL, NULL, NULL) &&
	       next > offset;
	     offset = next) {
		struct ksym_error *err =
			ksym_map_get(listed, offset) ? NULL : add_unit(dwarf, dw, offset, map);

		if (err && ksym_error_code(err) == ENOMEM)
			return err;
		*damaged |= err != NULL;
		ksym_error_free(err);
	}
	*damaged |= offset != ksym_dwarf_section(dwarf, ".debug_info").size;
	return ksym_spans_flatten(map);
}
