// SPDX-License-Identifier: MIT
/* The types of BTF. */
#include "base/escape.h"
#include "type/type.h"

static const char *name_at(const struct btf *btf, uint32_t offset)
{
	return btf__name_by_offset(btf, offset) ?: "";
}

static bool inner(struct ksym_type *type, struct ksym_type *out)
{
	const struct btf_type *own = btf__type_by_id(type->btf, type->id);

	return ksym_type_from_btf(type->btf, btf_is_array(own) ? btf_array(own)->type : own->type,
				  out);
}

/* Without the structure's kind flag, a bit field's width and offset are in its integer type. */
static void place_member(const struct btf_type *structure, uint32_t index, struct ksym_member *out)
{
	const struct btf_type *type = btf__type_by_id(out->type.btf, out->type.id);
	uint64_t bits = btf_member_bit_offset(structure, index);

	out->bit_size = btf_member_bitfield_size(structure, index);
	if (!btf_kflag(structure) && btf_is_int(type) &&
	    (btf_int_bits(type) != 8 * type->size || btf_int_offset(type) || bits % 8)) {
		out->bit_size = btf_int_bits(type);
		bits += btf_int_offset(type);
	}
	out->is_bit_field = out->bit_size;
	out->word_size = out->type.size;
	if (out->is_bit_field)
		out->bit_offset = bits;
	else
		out->offset = bits / 8;
}

static bool find_member(const struct ksym_type *type, const char *name, int depth,
			unsigned int *searched, struct ksym_member *out)
{
	const struct btf_type *structure = btf__type_by_id(type->btf, type->id);

	if (!btf_is_composite(structure) || depth > KSYM_MAX_TYPE_DEPTH)
		return false;
	for (uint32_t i = 0; i < btf_vlen(structure) && ++*searched <= KSYM_MAX_MEMBERS_SEARCHED;
	     i++) {
		const struct btf_member *member = &btf_members(structure)[i];
		struct ksym_type anonymous;

		if (ksym_streq(name_at(type->btf, member->name_off), name)) {
			if (!ksym_type_from_btf(type->btf, member->type, &out->type))
				return false;
			place_member(structure, i, out);
			return true;
		}
		if (!member->name_off && ksym_type_from_btf(type->btf, member->type, &anonymous) &&
		    find_member(&anonymous, name, depth + 1, searched, out)) {
			out->offset += btf_member_bit_offset(structure, i) / 8;
			return true;
		}
	}
	return false;
}

static bool member(struct ksym_type *type, const char *name, struct ksym_member *out)
{
	return find_member(type, name, 0, &(unsigned int){ 0 }, out);
}

static void put_name(struct ksym_type *type, struct ksym_buf *out)
{
	ksym_put_btf_type(type->btf, type->id, out);
}

static void put_declared(struct ksym_type *type, struct ksym_buf *out)
{
	ksym_put_btf_type(type->btf, type->declared_id, out);
}

static void each_member(struct ksym_type *type, ksym_member_fn *visit, void *context)
{
	const struct btf_type *structure = btf__type_by_id(type->btf, type->id);

	for (uint32_t i = 0; btf_is_composite(structure) && i < btf_vlen(structure); i++) {
		const struct btf_member *own = &btf_members(structure)[i];
		const char *name = name_at(type->btf, own->name_off);
		struct ksym_member member = { 0 };

		if (!ksym_type_from_btf(type->btf, own->type, &member.type))
			continue;
		place_member(structure, i, &member);
		if (!visit(context, *name ? name : NULL, &member))
			break;
	}
}

bool ksym_type_from_btf(const struct btf *btf, uint32_t id, struct ksym_type *out)
{
	static const struct ksym_type_ops ops = { inner, member, put_name, put_declared,
						  each_member };
	uint32_t declared_id = id;
	const struct btf_type *type = btf__type_by_id(btf, id);

	for (int depth = 0; type && (btf_is_mod(type) || btf_is_typedef(type)); depth++)
		type = depth < KSYM_MAX_TYPE_DEPTH ? btf__type_by_id(btf, id = type->type) : NULL;
	if (!type || !id)
		return false;

	*out = (struct ksym_type){ &ops, .btf = btf, .id = id, .declared_id = declared_id };
	out->is_union = btf_is_union(type);
	out->size = ksym_btf_size(btf, id);
	if (btf_is_ptr(type))
		out->kind = KSYM_TYPE_POINTER;
	else if (btf_is_array(type))
		out->kind = KSYM_TYPE_ARRAY;
	else if (btf_is_composite(type) || btf_is_fwd(type))
		out->kind = KSYM_TYPE_STRUCTURE;
	/* A module's .BTF.base has the kernel's structures with their sizes, but without members.
	 */
	out->is_only_declared =
		btf_is_fwd(type) || (btf_is_composite(type) && type->size && !btf_vlen(type));
	out->is_signed = btf_is_int(type) ? btf_int_encoding(type) & BTF_INT_SIGNED
					  : btf_is_any_enum(type) && btf_kflag(type);
	return true;
}

static void put_named_type(const struct btf *btf, const struct btf_type *type, struct ksym_buf *out)
{
	const char *name = name_at(btf, type->name_off);

	if (btf_is_union(type) || (btf_is_fwd(type) && btf_kflag(type)))
		ksym_buf_puts(out, "union ");
	else if (btf_is_struct(type) || btf_is_fwd(type))
		ksym_buf_puts(out, "struct ");
	else if (btf_is_any_enum(type))
		ksym_buf_puts(out, "enum ");
	ksym_buf_put_printable(out, *name		      ? name
				    : btf_is_func_proto(type) ? "(function_type)"
							      : "{...}");
}

void ksym_put_btf_type(const struct btf *btf, uint32_t id, struct ksym_buf *out)
{
	const char *suffixes[KSYM_MAX_TYPE_DEPTH];
	const struct btf_type *type = btf__type_by_id(btf, id);
	size_t count = 0;

	while (type && count < ARRAY_SIZE(suffixes) &&
	       (btf_is_ptr(type) || btf_is_array(type) || btf_is_mod(type))) {
		suffixes[count++] = btf_is_ptr(type) ? "*" : btf_is_array(type) ? "[]" : "";
		id = btf_is_array(type) ? btf_array(type)->type : type->type;
		type = btf__type_by_id(btf, id);
	}
	if (type && id)
		put_named_type(btf, type, out);
	else
		ksym_buf_puts(out, "void");
	while (count)
		ksym_buf_puts(out, suffixes[--count]);
}
