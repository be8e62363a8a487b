// SPDX-License-Identifier: MIT
#include "btf/enum.h"

#include "base/text.h"

const struct btf_type *ksym_btf_enum_named(const struct btf *btf, const char *name)
{
	const struct btf_type *found = NULL;

	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		/* One without enumerators is only a declaration. */
		if (!btf_is_any_enum(type) || !btf_vlen(type) ||
		    !ksym_streq(btf__name_by_offset(btf, type->name_off) ?: "", name))
			continue;
		if (found)
			return NULL;
		found = type;
	}
	return found;
}

const char *ksym_btf_enumerator(const struct btf *btf, const struct btf_type *type, uint64_t value)
{
	bool is_64 = btf_is_enum64(type);
	uint64_t mask;

	/* Before Linux 6.0, BTF has only the lower half of a 64-bit enum's values. */
	if (!type->size || type->size > (is_64 ? sizeof(uint64_t) : sizeof(uint32_t)))
		return NULL;
	mask = UINT64_MAX >> (64 - 8 * type->size);
	for (uint32_t i = 0; i < btf_vlen(type); i++) {
		uint64_t own = is_64 ? btf_enum64_value(&btf_enum64(type)[i])
				     : (uint32_t)btf_enum(type)[i].val;

		if (!((own ^ value) & mask))
			return btf__name_by_offset(btf, is_64 ? btf_enum64(type)[i].name_off
							      : btf_enum(type)[i].name_off);
	}
	return NULL;
}
