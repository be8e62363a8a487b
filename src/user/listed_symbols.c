// SPDX-License-Identifier: MIT
/* The sampled functions of a user file, as another recorder such as simpleperf lists them. */
#include "user/image.h"

#define SOURCE "the recording"

enum {
	PAGE_MASK = 0xfff,
};

struct ksym_error *ksym_user_images_add_list(struct ksym_user_images *images,
					     const struct ksym_user_list *list)
{
	struct ksym_user_list *copy = ksym_arena_copy(&images->arena, list, sizeof(*list));

	KSYM_TRY_ALLOC(copy);
	copy->symbols = ksym_arena_copy(&images->arena, list->symbols,
					list->count * sizeof(*list->symbols));
	KSYM_TRY_ALLOC(copy->symbols);
	if (!ksym_user_find_list(images, list->path))
		KSYM_TRY_ALLOC(ksym_index_add(
			&images->lists, ksym_hash_foreign(list->path, strlen(list->path)), copy));
	return NULL;
}

const struct ksym_user_list *ksym_user_find_list(const struct ksym_user_images *images,
						 const char *path)
{
	const struct ksym_user_list *list;
	uint64_t hash;

	if (!images->lists.count)
		return NULL;
	hash = ksym_hash_foreign(path, strlen(path));
	ksym_index_for_each(list, &images->lists, hash) {
		if (ksym_streq(list->path, path))
			break;
	}
	return list;
}

/* A list without the file offset of its code means the first executable mapping. */
static struct ksym_code_range code_range(const struct ksym_user_image *user,
					 const struct ksym_user_list *list)
{
	uint64_t offset = list->has_code_offset
				  ? list->code_offset
				  : user->maps[0].pgoff + (list->code_address & PAGE_MASK);

	return (struct ksym_code_range){ offset, list->code_address,
					 UINT64_MAX - KSYM_MAX(offset, list->code_address) };
}

struct ksym_error *ksym_user_read_list(struct ksym_user_image *user, struct ksym_user_names *names)
{
	const struct ksym_user_list *list = ksym_user_find_list(user->images, user->key.path);
	KSYM_AUTO(ksym_symtab_builder_freep) struct ksym_symtab_builder *builder = NULL;
	struct ksym_code_range range = { 0 };

	/* A list goes by path alone, so it says nothing if several files had that path. */
	if (!list || names->table || user->path->files > 1)
		return NULL;
	if (user->image.ops == &ksym_user_elf_ops) {
		range = code_range(user, list);
		KSYM_TRY_ALLOC(ksym_vec_push(&names->ranges, range));
	}
	KSYM_TRY_ALLOC(builder = ksym_symtab_builder_new(list->count));
	for (const struct ksym_symbol *symbol = list->symbols; symbol < list->symbols + list->count;
	     symbol++) {
		if (symbol->start >= range.address)
			KSYM_TRY(ksym_symtab_add(builder, symbol->name, strlen(symbol->name),
						 symbol->start - range.address + range.offset,
						 symbol->size, symbol->flags));
	}
	KSYM_TRY(ksym_symtab_build(builder, &names->table));

	/* An unstripped copy of an ELF file may name more. For other code there is only the list.
	 */
	names->complete = user->image.ops != &ksym_user_elf_ops;
	names->source = SOURCE;
	names->trust = KSYM_TRUST_VERIFIED;
	return ksym_user_add_verdict(user,
				     (struct ksym_verdict){ "snapshot", SOURCE, names->trust, true,
							    "stored with the samples" });
}

static struct ksym_error *load(struct ksym_image *image)
{
	struct ksym_user_image *user = ksym_user_image_of(image);

	ksym_user_names_free(&user->names);
	return ksym_user_read_list(user, &user->names);
}

const struct ksym_image_ops ksym_user_listed_ops = {
	.load = load,
	.name = ksym_user_image_name,
	.each_symbol = ksym_user_image_each_symbol,
};
