// SPDX-License-Identifier: MIT
#include "type/path.h"

#include <inttypes.h>

struct search {
	uint64_t offset;
	bool big_endian;
	bool ends_at_start; /* at the first named part that starts at `offset` */
	unsigned int members_seen;
	struct ksym_buf *path;
	struct ksym_part found;
	const char *const *types; /* optional, with `ends_at_start`: the part has one of these */
};

static struct ksym_part part_of(const struct ksym_member *member, uint64_t base, bool big_endian)
{
	struct ksym_part part = { member->type, base + member->offset, member->type.size };
	uint64_t bit = member->bit_offset;

	if (!member->is_bit_field)
		return part;
	if (member->counts_from_top && !big_endian)
		bit = 8 * member->word_size - bit - member->bit_size;
	part.offset += bit / 8;
	part.size = (bit % 8 + member->bit_size + 7) / 8;
	return part;
}

static bool descend(struct search *search, struct ksym_part part, int depth);

static bool has_wanted_type(const struct search *search, struct ksym_part *part)
{
	size_t length = search->path->len;
	const char *const *type = search->types;

	if (!type)
		return true;
	part->type.ops->put_declared(&part->type, search->path);
	while (*type && !search->path->failed &&
	       !ksym_streq(*type, ksym_buf_string(search->path) + length))
		type++;
	search->path->len = length;
	return *type;
}

/* For a part that the path names, which an anonymous member is not. */
static bool descend_named(struct search *search, struct ksym_part part, int depth)
{
	if (!search->ends_at_start || part.offset != search->offset ||
	    !has_wanted_type(search, &part))
		return descend(search, part, depth);
	search->found = part;
	return true;
}

/* The search among the members of one structure. */
struct level {
	struct search *search;
	struct ksym_part structure;
	int depth;
	unsigned int members, named;
	bool in_leaf;
	/* The first member that has the byte only in its padding. */
	struct ksym_part padded;
	const char *padded_name;
	/* The last member so far. */
	struct ksym_part last;
	const char *last_name;
};

static bool count_member(void *context, const char *name, const struct ksym_member *member)
{
	struct level *level = context;

	level->named += name || !member->type.is_union;
	return ++level->members < 2 && !level->named;
}

static void put_member_name(struct ksym_buf *path, const char *name)
{
	if (name) {
		ksym_buf_putc(path, '.');
		ksym_buf_puts(path, name);
	}
}

static bool try_member(void *context, const char *name, const struct ksym_member *member)
{
	struct level *level = context;
	struct search *search = level->search;
	struct ksym_part part = part_of(member, level->structure.offset, search->big_endian);
	size_t length = search->path->len;

	if (++search->members_seen > KSYM_MAX_MEMBERS_SEARCHED)
		return false;
	level->last = part;
	level->last_name = name;
	if (search->offset < part.offset || search->offset - part.offset >= part.size ||
	    (!name && part.type.kind != KSYM_TYPE_STRUCTURE))
		return true;

	put_member_name(search->path, name);
	level->in_leaf = (name ? descend_named : descend)(search, part, level->depth + 1);
	if (level->in_leaf)
		return false;
	search->path->len = length;
	if (!level->padded.type.ops) {
		level->padded = part;
		level->padded_name = name;
	}
	return true;
}

/* An empty array is a flexible one if it is the last member. Any other only marks a place. */
static bool is_in_flexible_array(const struct level *level)
{
	const struct search *search = level->search;

	return search->offset - level->structure.offset >= level->structure.size &&
	       search->members_seen <= KSYM_MAX_MEMBERS_SEARCHED && level->last_name &&
	       level->last.type.kind == KSYM_TYPE_ARRAY && !level->last.size &&
	       search->offset >= level->last.offset;
}

static bool descend_structure(struct search *search, struct ksym_part part, int depth)
{
	struct level level = { search, part, depth };
	size_t length = search->path->len;

	part.type.ops->each_member(&part.type, count_member, &level);
	if (depth && level.members == 1 && !level.named && search->path->len)
		return true;
	part.type.ops->each_member(&part.type, try_member, &level);
	if (level.in_leaf)
		return true;

	if (is_in_flexible_array(&level)) {
		put_member_name(search->path, level.last_name);
		return descend_named(search, level.last, depth + 1);
	}
	if (level.padded.type.ops) {
		put_member_name(search->path, level.padded_name);
		descend(search, level.padded, depth + 1);
	}
	if (search->path->len == length)
		search->found = part;
	return false;
}

/* Sets `found`, and returns false if the byte is padding. */
static bool descend(struct search *search, struct ksym_part part, int depth)
{
	struct ksym_type element;
	uint64_t index;

	search->found = part;
	if (depth == KSYM_MAX_TYPE_DEPTH)
		return true;
	if (part.type.kind == KSYM_TYPE_STRUCTURE && !part.type.is_only_declared)
		return descend_structure(search, part, depth);
	if (part.type.kind != KSYM_TYPE_ARRAY || !part.type.ops->inner(&part.type, &element) ||
	    !element.size)
		return true;

	index = (search->offset - part.offset) / element.size;
	ksym_buf_printf(search->path, "[%" PRIu64 "]", index);
	return descend_named(
		search,
		(struct ksym_part){ element, part.offset + index * element.size, element.size },
		depth + 1);
}

struct ksym_part ksym_type_path_at(const struct ksym_type *type, uint64_t offset, bool big_endian,
				   struct ksym_buf *path)
{
	struct search search = { offset, big_endian, .path = path };

	descend(&search, (struct ksym_part){ *type, 0, type->size }, 0);
	return search.found;
}

struct ksym_part ksym_type_path_to_pointee(const struct ksym_type *type, uint64_t offset,
					   const char *const *types, bool big_endian,
					   struct ksym_buf *path)
{
	struct search search = { offset, big_endian, .ends_at_start = true, .path = path,
				 .types = types };

	descend_named(&search, (struct ksym_part){ *type, 0, type->size }, 0);
	return search.found;
}

static struct ksym_error *type_error(struct ksym_type *type, const char *fault, const char *step,
				     size_t len)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf name = { 0 };

	type->ops->put_declared(type, &name);
	KSYM_TRY_ALLOC(!name.failed);
	return ksym_error_new("%s %s %.*s", ksym_buf_string(&name), fault, (int)len, step);
}

static struct ksym_error *follow_index(struct ksym_part *part, const char *step, size_t len)
{
	struct ksym_type element;
	char *end;
	uint64_t index = strtoull(step + 1, &end, 0);

	if (step[1] < '0' || step[1] > '9' || *end != ']' || end + 1 != step + len ||
	    part->type.kind != KSYM_TYPE_ARRAY || !part->type.ops->inner(&part->type, &element) ||
	    !element.size || index >= (part->size ?: UINT32_MAX) / element.size)
		return type_error(&part->type, "has no element", step, len);
	*part = (struct ksym_part){ element, part->offset + index * element.size, element.size };
	return NULL;
}

static struct ksym_error *follow_member(struct ksym_part *part, const char *step, size_t len,
					bool big_endian)
{
	KSYM_AUTO(ksym_freep) char *name = strndup(step + 1, len - 1);
	struct ksym_member member = { 0 };

	KSYM_TRY_ALLOC(name);
	if (*step != '.' || !*name || part->type.kind != KSYM_TYPE_STRUCTURE ||
	    !part->type.ops->member(&part->type, name, &member))
		return type_error(&part->type, "has no member", step + 1, len - 1);
	*part = part_of(&member, part->offset, big_endian);
	return NULL;
}

struct ksym_error *ksym_type_follow(const struct ksym_type *type, const char *path, bool big_endian,
				    struct ksym_part *out)
{
	*out = (struct ksym_part){ *type, 0, type->size };
	for (size_t len; *path; path += len) {
		len = 1 + strcspn(path + 1, ".[");
		KSYM_TRY(*path == '[' ? follow_index(out, path, len)
				      : follow_member(out, path, len, big_endian));
	}
	return NULL;
}
