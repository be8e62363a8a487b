// SPDX-License-Identifier: MIT
#include "dump/layout.h"

enum {
	FIRST_HEADER_SIZE = 24,
	MAX_HEADER_SIZE = 64,
	MAX_DEPTH = 8,	       /* of typedefs, and of anonymous members */
	MAX_VISITED = 1 << 16, /* members, in one search */
};

/* The size of the BTF that starts here, or 0. Its types come first, and its strings last. */
static uint64_t btf_size(struct ksym_cursor in)
{
	size_t room = in.left;
	uint64_t header, types_at, types, strings_at, strings;

	ksym_cursor_u32(&in);
	header = ksym_cursor_u32(&in);
	types_at = ksym_cursor_u32(&in);
	types = ksym_cursor_u32(&in);
	strings_at = ksym_cursor_u32(&in);
	strings = ksym_cursor_u32(&in);
	if (in.failed || header < FIRST_HEADER_SIZE || header > MAX_HEADER_SIZE || types_at ||
	    strings_at < types || strings_at - types > KSYM_DUMP_PAGE ||
	    header + strings_at + strings > room)
		return 0;
	return header + strings_at + strings;
}

/* The largest BTF after the text: built-in BPF programs have small ones. */
struct ksym_error *ksym_dump_btf(const struct ksym_dump_memory *memory, struct ksym_dump *dump,
				 struct btf **out)
{
	static const uint8_t magics[2][4] = { { 0x9f, 0xeb, 1 }, { 0xeb, 0x9f, 1 } };
	uint8_t *at = (uint8_t *)dump->image.data, *end = at + dump->image.len, *best = NULL;
	uint64_t best_size = 0;

	*out = NULL;
	at += dump->kallsyms.token_index_end;
	for (; (at = memmem(at, end - at, magics[dump->kallsyms.big_endian], 4)); at++) {
		uint64_t size = btf_size(ksym_cursor_make(at, end - at, memory->swap));

		if (size > best_size) {
			best = at;
			best_size = size;
		}
	}
	if (!best)
		return NULL;
	/* libbpf refuses a header with fields that it does not know. None of them is needed. */
	memset(best + FIRST_HEADER_SIZE, 0,
	       ksym_load_u32(best + 4, memory->swap) - FIRST_HEADER_SIZE);
	return ksym_btf_parse((struct ksym_bytes){ best, best_size }, out);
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
