// SPDX-License-Identifier: MIT
/* The types of DWARF. */
#include <dwarf.h>

#include "base/escape.h"
#include "type/type.h"

static bool type_of(Dwarf_Die *die, Dwarf_Die *out)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), out);
}

static bool bare_type_of(Dwarf_Die *die, Dwarf_Die *out)
{
	return type_of(die, out) && !dwarf_peel_type(out, out);
}

static bool is_pointer(Dwarf_Die *type)
{
	return dwarf_tag(type) == DW_TAG_pointer_type || dwarf_tag(type) == DW_TAG_reference_type;
}

static bool has_members(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_class_type;
}

static void put_named_type(Dwarf_Die *type, struct ksym_buf *out)
{
	const char *name = dwarf_diename(type);
	int tag = dwarf_tag(type);

	if (tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
	    tag == DW_TAG_enumeration_type)
		ksym_buf_puts(out, tag == DW_TAG_structure_type ? "struct "
				   : tag == DW_TAG_union_type	? "union "
								: "enum ");
	ksym_buf_put_printable(out, name			    ? name
				    : tag == DW_TAG_subroutine_type ? "(function_type)"
								    : "{...}");
}

void ksym_put_dwarf_type(Dwarf_Die *die, struct ksym_buf *out)
{
	const char *suffixes[KSYM_MAX_TYPE_DEPTH];
	size_t count = 0;
	Dwarf_Die type;
	bool known = type_of(die, &type);

	for (; known && count < ARRAY_SIZE(suffixes); known = type_of(&type, &type)) {
		int tag = dwarf_tag(&type);

		if (is_pointer(&type) || tag == DW_TAG_array_type)
			suffixes[count++] = is_pointer(&type) ? "*" : "[]";
		else if (tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
			 tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type)
			suffixes[count++] = "";
		else
			break;
	}
	if (known)
		put_named_type(&type, out);
	else
		ksym_buf_puts(out, "void");
	while (count)
		ksym_buf_puts(out, suffixes[--count]);
}

/* The elements in the dimensions from `first` on, or 0 if unknown. `dimensions` counts all. */
static uint64_t count_elements(Dwarf_Die *array, unsigned int first, unsigned int *dimensions)
{
	uint64_t elements = 1;
	Dwarf_Word length;
	Dwarf_Die child;

	*dimensions = 0;
	ksym_dwarf_for_each_child(child, array) {
		if (dwarf_tag(&child) != DW_TAG_subrange_type || (*dimensions)++ < first)
			continue;
		if (ksym_dwarf_number(&child, DW_AT_upper_bound, &length))
			elements *= length + 1;
		else
			elements *= ksym_dwarf_number(&child, DW_AT_count, &length) ? length : 0;
	}
	return elements;
}

static bool inner(struct ksym_type *type, struct ksym_type *out)
{
	struct ksym_type row = *type;
	unsigned int dimensions = 0;
	uint64_t elements = 0;

	if (row.kind == KSYM_TYPE_ARRAY)
		elements = count_elements(&row.die, ++row.dimensions, &dimensions);
	if (!ksym_type_from_dwarf(&row.die, out))
		return false;
	if (row.dimensions < dimensions) {
		row.size = elements * out->size;
		*out = row;
	}
	return true;
}

static bool describe_member(Dwarf_Die *member, struct ksym_member *out)
{
	if (!ksym_type_from_dwarf(member, &out->type))
		return false;
	out->is_bit_field = ksym_dwarf_number(member, DW_AT_bit_size, &out->bit_size);
	if (!ksym_dwarf_number(member, DW_AT_byte_size, &out->word_size))
		out->word_size = out->type.size;
	out->counts_from_top = ksym_dwarf_number(member, DW_AT_bit_offset, &out->bit_offset);
	if (!out->counts_from_top)
		ksym_dwarf_number(member, DW_AT_data_bit_offset, &out->bit_offset);
	return true;
}

/* DWARF 2 has no constant here, but an expression that adds the offset. */
static bool read_member_offset(Dwarf_Die *member, Dwarf_Word *offset)
{
	Dwarf_Attribute location;
	Dwarf_Op *operations;
	size_t count;

	if (ksym_dwarf_number(member, DW_AT_data_member_location, offset))
		return true;
	if (dwarf_getlocation(dwarf_attr(member, DW_AT_data_member_location, &location),
			      &operations, &count) ||
	    count != 1 || operations->atom != DW_OP_plus_uconst)
		return false;
	*offset = operations->number;
	return true;
}

/* False for any other child of a structure, for a static member, and for a virtual base class. */
static bool is_placed_member(Dwarf_Die *die, Dwarf_Word *offset)
{
	int tag = dwarf_tag(die);

	*offset = 0;
	return (tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
	       !dwarf_hasattr(die, DW_AT_declaration) &&
	       (!dwarf_hasattr(die, DW_AT_data_member_location) || read_member_offset(die, offset));
}

static void each_member(struct ksym_type *type, ksym_member_fn *visit, void *context)
{
	Dwarf_Die child;

	ksym_dwarf_for_each_child(child, &type->die) {
		struct ksym_member member = { 0 };

		if (is_placed_member(&child, &member.offset) && describe_member(&child, &member) &&
		    !visit(context, dwarf_diename(&child), &member))
			break;
	}
}

static bool find_member(Dwarf_Die *type, const char *name, int depth, unsigned int *searched,
			struct ksym_member *out)
{
	Dwarf_Die child, anonymous;

	ksym_dwarf_for_each_child(child, type) {
		Dwarf_Word own;

		if (++*searched > KSYM_MAX_MEMBERS_SEARCHED)
			return false;
		if (!is_placed_member(&child, &own))
			continue;
		if (ksym_dwarf_is_named(&child, name)) {
			if (!describe_member(&child, out))
				return false;
		} else if (dwarf_diename(&child) || depth == KSYM_MAX_TYPE_DEPTH ||
			   !bare_type_of(&child, &anonymous) ||
			   !find_member(&anonymous, name, depth + 1, searched, out)) {
			continue;
		}
		out->offset += own;
		return true;
	}
	return false;
}

static bool member(struct ksym_type *type, const char *name, struct ksym_member *out)
{
	return find_member(&type->die, name, 0, &(unsigned int){ 0 }, out);
}

static void put_name(struct ksym_type *type, struct ksym_buf *out)
{
	put_named_type(&type->die, out);
}

static void put_declared(struct ksym_type *type, struct ksym_buf *out)
{
	ksym_put_dwarf_type(&type->user, out);
}

bool ksym_type_from_dwarf(Dwarf_Die *die, struct ksym_type *out)
{
	static const struct ksym_type_ops ops = { inner, member, put_name, put_declared,
						  each_member };
	Dwarf_Word encoding = 0;
	Dwarf_Die type;

	if (!bare_type_of(die, &type))
		return false;
	*out = (struct ksym_type){ &ops, .die = type, .user = *die };
	out->is_union = dwarf_tag(&type) == DW_TAG_union_type;
	if (is_pointer(&type))
		out->kind = dwarf_tag(&type) == DW_TAG_reference_type ? KSYM_TYPE_REFERENCE
								      : KSYM_TYPE_POINTER;
	else if (has_members(&type))
		out->kind = KSYM_TYPE_STRUCTURE;
	else if (dwarf_tag(&type) == DW_TAG_array_type)
		out->kind = KSYM_TYPE_ARRAY;
	if (dwarf_aggregate_size(&type, &out->size))
		out->size = 0;
	ksym_dwarf_number(&type, DW_AT_encoding, &encoding);
	out->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	out->is_only_declared = dwarf_hasattr(&type, DW_AT_declaration);
	return true;
}
