// SPDX-License-Identifier: MIT
/* From C, such as "file->f_flags", to what the kernel fetches: "+64(%di):x32". */
#include "probe/variable.h"

#include <dwarf.h>
#include <inttypes.h>

#include "base/escape.h"

enum {
	MAX_ARRAY_LENGTH = 64, /* the kernel's limit */
	MAX_MEMBERS_SEARCHED = 100000,
};

/* The state while a chain such as "file->f_path.dentry" is followed. */
struct walk {
	const char *text;
	bool big_endian;
	struct ksym_probe_value value;
	Dwarf_Die type;		 /* without typedefs and qualifiers */
	unsigned int dimensions; /* of an array type, those that are indexed already */
	Dwarf_Die member;	 /* the last step's, if `is_bit_field` */
	bool is_bit_field;
	unsigned int members_searched;
};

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

void ksym_probe_put_type(Dwarf_Die *die, struct ksym_buf *out)
{
	const char *suffixes[KSYM_PROBE_MAX_DEPTH];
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

static void advance(struct ksym_probe_value *value, uint64_t bytes)
{
	value->offset = (int64_t)((uint64_t)value->offset + bytes);
}

/* Folds the offset, and the dereference if there is one, into `base`. */
static void load(struct ksym_probe_value *value, bool from_user)
{
	struct ksym_buf loaded = { 0 };
	uint64_t distance = value->offset < 0 ? -(uint64_t)value->offset : (uint64_t)value->offset;
	char sign = value->offset < 0 ? '-' : '+';

	if (value->kind == KSYM_VALUE_DIRECT)
		return;
	if (value->kind == KSYM_VALUE_MEMORY)
		ksym_buf_printf(&loaded, "%c%s%" PRIu64 "(%s)", sign, from_user ? "u" : "",
				distance, ksym_buf_string(&value->base));
	else
		ksym_buf_printf(&loaded, "%s%c%" PRIu64, ksym_buf_string(&value->base), sign,
				distance);
	loaded.failed |= value->base.failed;
	ksym_buf_free(&value->base);
	*value = (struct ksym_probe_value){ KSYM_VALUE_DIRECT, loaded };
}

static void follow_pointer(struct ksym_probe_value *value)
{
	load(value, false);
	value->kind = KSYM_VALUE_MEMORY;
}

/* Also searches anonymous members and base classes. Adds the member's offset to `*offset`. */
static bool find_member(struct walk *walk, Dwarf_Die *type, const char *name, int depth,
			uint64_t *offset)
{
	Dwarf_Die child, inner;

	ksym_dwarf_for_each_child(child, type) {
		Dwarf_Word own = 0;
		int tag = dwarf_tag(&child);

		if (++walk->members_searched > MAX_MEMBERS_SEARCHED)
			return false;
		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
		    dwarf_hasattr(&child, DW_AT_declaration) ||
		    (dwarf_hasattr(&child, DW_AT_data_member_location) &&
		     !ksym_dwarf_number(&child, DW_AT_data_member_location, &own)))
			continue;
		if (ksym_dwarf_is_named(&child, name))
			walk->member = child;
		else if (dwarf_diename(&child) || depth == KSYM_PROBE_MAX_DEPTH ||
			 !bare_type_of(&child, &inner) ||
			 !find_member(walk, &inner, name, depth + 1, offset))
			continue;
		*offset += own;
		return true;
	}
	return false;
}

static struct ksym_error *step_to_member(struct walk *walk, const struct ksym_probe_step *step)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf type = { 0 };
	size_t name_position = step->position + (step->kind == KSYM_STEP_ARROW ? 2 : 1);
	uint64_t offset = 0;

	if (is_pointer(&walk->type) && step->kind == KSYM_STEP_DOT &&
	    dwarf_tag(&walk->type) != DW_TAG_reference_type)
		return ksym_probe_syntax_error(walk->text, step->position,
					       "this is a pointer, so use ->");
	if (has_members(&walk->type) && step->kind == KSYM_STEP_ARROW)
		return ksym_probe_syntax_error(walk->text, step->position,
					       "this is no pointer, so use a dot");
	if (is_pointer(&walk->type) && bare_type_of(&walk->type, &walk->type))
		follow_pointer(&walk->value);
	if (!has_members(&walk->type))
		return ksym_probe_syntax_error(walk->text, step->position, "this has no members");
	if (walk->value.kind == KSYM_VALUE_DIRECT)
		return ksym_error_coded(
			ENODATA,
			"is a structure in a register, whose members a probe cannot reach");

	put_named_type(&walk->type, &type);
	if (dwarf_hasattr(&walk->type, DW_AT_declaration))
		return ksym_probe_syntax_error(walk->text, name_position,
					       "%s is only declared in this source file",
					       ksym_buf_string(&type));
	if (!find_member(walk, &walk->type, step->member, 0, &offset) ||
	    !bare_type_of(&walk->member, &walk->type))
		return ksym_probe_syntax_error(walk->text, name_position, "%s has no member %s",
					       ksym_buf_string(&type), step->member);
	advance(&walk->value, offset);
	walk->is_bit_field = dwarf_hasattr(&walk->member, DW_AT_bit_size);
	return NULL;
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

static struct ksym_error *step_to_element(struct walk *walk, const struct ksym_probe_step *step)
{
	bool is_array = dwarf_tag(&walk->type) == DW_TAG_array_type;
	unsigned int dimensions = 1;
	uint64_t elements =
		is_array ? count_elements(&walk->type, walk->dimensions + 1, &dimensions) : 1;
	Dwarf_Die element;
	Dwarf_Word size;

	if (!is_array && !is_pointer(&walk->type))
		return ksym_probe_syntax_error(walk->text, step->position,
					       "this is neither an array nor a pointer");
	if (!elements || !bare_type_of(&walk->type, &element) ||
	    dwarf_aggregate_size(&element, &size))
		return ksym_probe_syntax_error(walk->text, step->position,
					       "the size of the elements is unknown");
	if (!is_array)
		follow_pointer(&walk->value);
	if (walk->value.kind == KSYM_VALUE_DIRECT)
		return ksym_error_coded(
			ENODATA, "is an array in a register, whose elements a probe cannot reach");

	advance(&walk->value, step->index * elements * size);
	if (++walk->dimensions >= dimensions) {
		walk->type = element;
		walk->dimensions = 0;
	}
	return NULL;
}

/* The kernel wants the word that holds the field, and the field's distance from its lowest bit. */
static struct ksym_error *put_bit_field_type(struct walk *walk, struct ksym_buf *out)
{
	Dwarf_Word width = 0, size = 0, position = 0, bits;
	bool from_top = true;

	ksym_dwarf_number(&walk->member, DW_AT_bit_size, &width);
	if (!ksym_dwarf_number(&walk->member, DW_AT_byte_size, &size))
		dwarf_aggregate_size(&walk->type, &size);
	if (!ksym_dwarf_number(&walk->member, DW_AT_bit_offset, &position) && size &&
	    size <= sizeof(uint64_t)) {
		ksym_dwarf_number(&walk->member, DW_AT_data_bit_offset, &position);
		advance(&walk->value, position / (8 * size) * size);
		position %= 8 * size;
		from_top = walk->big_endian;
	}

	bits = 8 * size;
	if (!width || size > sizeof(uint64_t) || width > bits || position > bits - width)
		return ksym_error_coded(ENODATA, "has a bit field that spans two words");
	ksym_buf_printf(out, "b%" PRIu64 "@%" PRIu64 "/%" PRIu64, width,
			from_top ? bits - position - width : position, bits);
	return NULL;
}

/* `letter` is u, s or x, or 0 to go by the type. False if no number has that size. */
static bool put_number_type(Dwarf_Die *type, char letter, struct ksym_buf *out)
{
	Dwarf_Word size, encoding = 0;

	if (dwarf_aggregate_size(type, &size) || (size != 1 && size != 2 && size != 4 && size != 8))
		return false;
	ksym_dwarf_number(type, DW_AT_encoding, &encoding);
	if (!letter)
		letter = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ? 's' : 'x';
	ksym_buf_printf(out, "%c%" PRIu64, letter, 8 * size);
	return true;
}

static struct ksym_error *choose_type(struct walk *walk, const struct ksym_probe_argument *argument,
				      struct ksym_buf *out)
{
	const char *given = argument->type ? argument->type : "";
	bool is_array = dwarf_tag(&walk->type) == DW_TAG_array_type;
	unsigned int dimensions;
	Dwarf_Die element;
	uint64_t length;

	if (ksym_streq(given, "string") || ksym_streq(given, "ustring")) {
		if (!is_array && !is_pointer(&walk->type))
			return ksym_probe_syntax_error(walk->text, argument->position,
						       "a string needs a pointer or an array");
		if (!is_array)
			follow_pointer(&walk->value);
	}
	if (strlen(given) > 1) {
		ksym_buf_puts(out, given);
		return NULL;
	}
	if (walk->is_bit_field)
		return put_bit_field_type(walk, out);

	length = is_array ? count_elements(&walk->type, walk->dimensions, &dimensions) : 0;
	if (length && length <= MAX_ARRAY_LENGTH && walk->value.kind != KSYM_VALUE_DIRECT &&
	    bare_type_of(&walk->type, &element) && put_number_type(&element, *given, out))
		ksym_buf_printf(out, "[%" PRIu64 "]", length);
	else if (is_array || !put_number_type(&walk->type, *given, out))
		return ksym_probe_syntax_error(
			walk->text, argument->position,
			"this is too large to fetch; choose a member or an element");
	return NULL;
}

static struct ksym_error *
walk_argument(struct walk *walk, const struct ksym_probe_argument *argument, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf type = { 0 };

	ksym_vec_for_each(step, &argument->steps)
		KSYM_TRY(step->kind == KSYM_STEP_INDEX ? step_to_element(walk, step)
						       : step_to_member(walk, step));
	KSYM_TRY(choose_type(walk, argument, &type));

	load(&walk->value, argument->in_user_memory);
	if (walk->value.offset)
		return ksym_error_coded(ENODATA, "has to be computed, which a probe cannot do");
	ksym_buf_printf(out, "%s:%s", ksym_buf_string(&walk->value.base), ksym_buf_string(&type));
	KSYM_TRY_ALLOC(!walk->value.base.failed && !type.failed);
	return NULL;
}

struct ksym_error *ksym_probe_put_fetch(const struct ksym_probe_target *target,
					struct ksym_probe_site *site,
					struct ksym_probe_variable *variable,
					const struct ksym_probe_argument *argument,
					const char *text, struct ksym_buf *out)
{
	struct walk walk = { text, ksym_dwarf_elf(site->instance.debug->dwarf)->big_endian };
	struct ksym_error *err;

	if (!bare_type_of(&variable->die, &walk.type))
		return ksym_error_coded(ENODATA, "has no type");
	err = ksym_probe_locate(target, site, variable, &walk.value);
	if (!err)
		err = walk_argument(&walk, argument, out);
	ksym_buf_free(&walk.value.base);
	return err;
}
