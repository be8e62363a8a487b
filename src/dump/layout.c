// SPDX-License-Identifier: MIT
#include "dump/layout.h"

#include "boot/raw.h"

enum {
	MAX_DEPTH = 8,	       /* of typedefs, and of anonymous members */
	MAX_VISITED = 1 << 16, /* members, in one search */
};

struct ksym_error *ksym_dump_btf(const struct ksym_dump *dump, struct btf **out)
{
	struct ksym_bytes image = { (const uint8_t *)dump->image.data, dump->image.len };
	struct ksym_bytes bytes = ksym_raw_kernel_btf(&dump->kallsyms, image);

	*out = NULL;
	return bytes.size ? ksym_btf_parse(bytes, out) : NULL;
}

static const struct btf_type *composite(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	for (int i = 0; type && i < MAX_DEPTH && (btf_is_mod(type) || btf_is_typedef(type)); i++)
		type = btf__type_by_id(btf, type->type);
	return type && btf_is_composite(type) ? type : NULL;
}

struct search {
	const struct btf *btf;
	char name[64];
	unsigned int visited;
	uint64_t offset;
};

/* The type of the member, whose offset is added to that of the search; 0 if there is none. */
static uint32_t find_member(struct search *search, uint32_t id, int depth)
{
	const struct btf_type *type = composite(search->btf, id);

	for (size_t i = 0; type && i < btf_vlen(type) && search->visited++ < MAX_VISITED; i++) {
		const struct btf_member *member = &btf_members(type)[i];
		const char *name = btf__name_by_offset(search->btf, member->name_off);
		uint32_t found = 0;

		if (name && ksym_streq(name, search->name))
			found = member->type;
		else if (!member->name_off && depth < MAX_DEPTH)
			found = find_member(search, member->type, depth + 1);
		if (found) {
			search->offset += btf_member_bit_offset(type, i) / 8;
			return found;
		}
	}
	return 0;
}

struct ksym_dump_member ksym_dump_member_find(const struct btf *btf, const char *path)
{
	struct search search = { btf };
	int64_t size;
	int32_t id = 0;

	do {
		int len = (int)strcspn(path, ".");

		snprintf(search.name, sizeof(search.name), "%.*s", len, path);
		id = id ? (int32_t)find_member(&search, id, 0)
			: btf__find_by_name_kind(btf, search.name, BTF_KIND_STRUCT);
		if (id <= 0 || !btf__type_by_id(btf, id))
			return (struct ksym_dump_member){ 0 };
		path += len;
	} while (*path++);
	size = btf__resolve_size(btf, id);
	return (struct ksym_dump_member){ search.offset, KSYM_MAX(size, 0) };
}
