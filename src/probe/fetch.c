// SPDX-License-Identifier: MIT
/* From C, such as "file->f_flags", to what the kernel fetches: "+64(%di):x32". */
#include "probe/variable.h"

#include <inttypes.h>

enum {
	MAX_ARRAY_LENGTH = 64, /* the kernel's limit */
};

/* The state while a chain such as "file->f_path.dentry" is followed. */
struct walk {
	const char *text;
	bool big_endian;
	struct ksym_probe_value value;
	struct ksym_type type;
	struct ksym_member member; /* the last step's */
};

static bool is_pointer(const struct ksym_type *type)
{
	return type->kind == KSYM_TYPE_POINTER || type->kind == KSYM_TYPE_REFERENCE;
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

static struct ksym_error *step_to_member(struct walk *walk, const struct ksym_probe_step *step)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf name = { 0 };
	size_t name_position = step->position + (step->kind == KSYM_STEP_ARROW ? 2 : 1);
	struct ksym_type *type = &walk->type;
	struct ksym_member *member = &walk->member;

	if (type->kind == KSYM_TYPE_POINTER && step->kind == KSYM_STEP_DOT)
		return ksym_probe_syntax_error(walk->text, step->position,
					       "this is a pointer, so use ->");
	if (type->kind == KSYM_TYPE_STRUCTURE && step->kind == KSYM_STEP_ARROW)
		return ksym_probe_syntax_error(walk->text, step->position,
					       "this is no pointer, so use a dot");
	if (is_pointer(type) && type->ops->inner(type, type))
		follow_pointer(&walk->value);
	if (type->kind != KSYM_TYPE_STRUCTURE)
		return ksym_probe_syntax_error(walk->text, step->position, "this has no members");

	type->ops->put_name(type, &name);
	if (type->is_only_declared)
		return ksym_probe_syntax_error(walk->text, name_position,
					       "%s is only declared in this source file",
					       ksym_buf_string(&name));
	*member = (struct ksym_member){ 0 };
	if (!type->ops->member(type, step->member, member))
		return ksym_probe_syntax_error(walk->text, name_position, "%s has no member %s",
					       ksym_buf_string(&name), step->member);
	/* A wrapper such as kuid_t has the value of its one member. */
	if (walk->value.kind == KSYM_VALUE_DIRECT &&
	    (member->offset || member->is_bit_field || member->type.size != type->size))
		return ksym_error_coded(
			ENODATA,
			"is a structure in a register, whose members a probe cannot reach");
	advance(&walk->value, member->offset);
	*type = member->type;
	return NULL;
}

static struct ksym_error *step_to_element(struct walk *walk, const struct ksym_probe_step *step)
{
	bool is_array = walk->type.kind == KSYM_TYPE_ARRAY;

	if (!is_array && !is_pointer(&walk->type))
		return ksym_probe_syntax_error(walk->text, step->position,
					       "this is neither an array nor a pointer");
	if (!walk->type.ops->inner(&walk->type, &walk->type) || !walk->type.size)
		return ksym_probe_syntax_error(walk->text, step->position,
					       "the size of the elements is unknown");
	if (!is_array)
		follow_pointer(&walk->value);
	if (walk->value.kind == KSYM_VALUE_DIRECT)
		return ksym_error_coded(
			ENODATA, "is an array in a register, whose elements a probe cannot reach");
	advance(&walk->value, step->index * walk->type.size);
	return NULL;
}

/* The kernel wants the word that holds the field, and the field's distance from its lowest bit. */
static struct ksym_error *put_bit_field_type(struct walk *walk, struct ksym_buf *out)
{
	const struct ksym_member *member = &walk->member;
	uint64_t width = member->bit_size, size = member->word_size, bits = 8 * size;
	uint64_t position = member->bit_offset;
	bool from_top = member->counts_from_top || walk->big_endian;

	if (!member->counts_from_top && size && size <= sizeof(uint64_t)) {
		advance(&walk->value, position / bits * size);
		position %= bits;
	}
	if (!width || size > sizeof(uint64_t) || width > bits || position > bits - width)
		return ksym_error_coded(ENODATA, "has a bit field that spans two words");
	ksym_buf_printf(out, "b%" PRIu64 "@%" PRIu64 "/%" PRIu64, width,
			from_top ? bits - position - width : position, bits);
	return NULL;
}

/* `letter` is u, s or x, or 0 to go by the type. False if no number has that size. */
static bool put_number_type(const struct ksym_type *type, char letter, struct ksym_buf *out)
{
	if (type->size != 1 && type->size != 2 && type->size != 4 && type->size != 8)
		return false;
	ksym_buf_printf(out, "%c%" PRIu64, letter ?: type->is_signed ? 's' : 'x', 8 * type->size);
	return true;
}

/* All of its dimensions become one. False if the kernel has no such type. */
static bool put_array_type(const struct ksym_type *array, char letter, struct ksym_buf *out)
{
	struct ksym_type element = *array;

	for (int depth = 0; element.kind == KSYM_TYPE_ARRAY; depth++) {
		if (depth == KSYM_PROBE_MAX_DEPTH || !element.ops->inner(&element, &element))
			return false;
	}
	if (!array->size || !element.size || array->size / element.size > MAX_ARRAY_LENGTH ||
	    !put_number_type(&element, letter, out))
		return false;
	ksym_buf_printf(out, "[%" PRIu64 "]", array->size / element.size);
	return true;
}

static struct ksym_error *choose_type(struct walk *walk, const struct ksym_probe_argument *argument,
				      struct ksym_buf *out)
{
	const char *given = argument->type ? argument->type : "";
	bool is_array = walk->type.kind == KSYM_TYPE_ARRAY;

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
	if (walk->member.is_bit_field)
		return put_bit_field_type(walk, out);
	if (is_array ? walk->value.kind != KSYM_VALUE_DIRECT &&
			       put_array_type(&walk->type, *given, out)
		     : put_number_type(&walk->type, *given, out))
		return NULL;
	return ksym_probe_syntax_error(walk->text, argument->position,
				       "this is too large to fetch; choose a member or an element");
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
	const struct btf *btf = site->prototype.btf;
	struct walk walk = { text };
	struct ksym_error *err;

	if (site->marker)
		return argument->steps.len
			       ? ksym_error_coded(
					 ENODATA,
					 "has no members or elements: a marker has no types")
			       : ksym_sdt_put_fetch(target->elf, site->marker, variable->index,
						    argument->type, out);
	walk.big_endian = btf ? btf__endianness(btf) == BTF_BIG_ENDIAN
			      : ksym_dwarf_elf(site->instance.debug->dwarf)->big_endian;
	if (!ksym_probe_variable_type(site, variable, &walk.type))
		return ksym_error_coded(ENODATA, "has no type");
	err = ksym_probe_locate(target, site, variable, &walk.value);
	if (!err)
		err = walk_argument(&walk, argument, out);
	ksym_buf_free(&walk.value.base);
	return err;
}
