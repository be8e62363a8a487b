// SPDX-License-Identifier: MIT
/* Finds the BTF of the core kernel or of a module: in sysfs, or in the ELF file. */
#include "base/path.h"
#include "kernel/data/data.h"
#include "kernel/data/tables.h"
#include "kernel/internal.h"
#include "kernel/source/sysfs.h"

/* The root of a tree that is known to be this kernel's, or NULL. */
static const char *find_root(const struct ksym_selection *selection)
{
	for (size_t i = 0; i < selection->sysroot_count; i++) {
		const struct ksym_checked_source *checked = &selection->sysroots[i].checked;

		if (checked->source && checked->source->build_id.size &&
		    ksym_build_id_equal(&checked->source->build_id, &selection->identity.build_id))
			return selection->sysroots[i].root;
	}
	return selection->identity.running ? selection->facts->running_root ?: "/" : NULL;
}

/* The tree may have a later build of a module. */
static struct ksym_error *has_same_build(const char *root, const struct ksym_image *image,
					 bool *out)
{
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *there = NULL;
	const struct ksym_build_id *id;

	*out = image->kind == KSYM_IMAGE_KERNEL;
	if (*out)
		return NULL;
	id = &ksym_module_image_of(image)->expected.build_id;
	KSYM_TRY_ALLOC(there = ksym_symlist_new(KSYM_SYMLIST_MODULE, image->owner));
	KSYM_TRY(ksym_sysfs_module(root, there));
	*out = id->size && ksym_build_id_equal(id, &there->build_id);
	return NULL;
}

static struct ksym_error *parse(struct ksym_bytes bytes, struct btf *base, struct btf **out)
{
	if (!bytes.size)
		return NULL;
	return base ? ksym_btf_parse_split(bytes, base, out) : ksym_btf_parse(bytes, out);
}

static struct ksym_error *read_sysfs(struct ksym_image *image, struct btf *base, struct btf **out)
{
	const char *root = find_root(ksym_code_image_of(image)->selection);
	KSYM_AUTO(ksym_blob_free) struct ksym_blob blob = { 0 };
	KSYM_AUTO(ksym_freep) char *path = NULL;
	bool is_same = false;

	if (root)
		KSYM_TRY(has_same_build(root, image, &is_same));
	if (!is_same)
		return NULL;
	KSYM_TRY_ALLOC(path = ksym_path_under(root, "sys/kernel/btf/%s", image->owner));
	KSYM_TRY(ksym_error_only_nomem(ksym_file_load(path, 0, &blob)));
	return parse((struct ksym_bytes){ blob.data, blob.size }, base, out);
}

static struct ksym_error *read_btf(struct ksym_image *image, struct btf *base, struct btf **out)
{
	const struct ksym_sections *sections = &ksym_code_image_of(image)->sections;
	struct ksym_object object;
	struct ksym_error *err;

	KSYM_TRY(read_sysfs(image, base, out));
	if (*out || !sections->len)
		return NULL;
	err = ksym_image_object(image, sections->at->start, KSYM_OBJECT_CODE, &object);
	/* BTF with a base of its own does not continue the kernel's. */
	if (err || ksym_elf_section_named(object.elf, ".BTF.base"))
		return ksym_error_only_nomem(err);
	return parse(ksym_elf_section_bytes(object.elf, ksym_elf_section_named(object.elf, ".BTF")),
		     base, out);
}

struct ksym_error *ksym_kernel_read_btf(const struct ksym_kernel *kernel, struct btf **out)
{
	*out = NULL;
	KSYM_TRY(ksym_image_load(kernel->selection->core));
	return read_btf(kernel->selection->core, NULL, out);
}

struct ksym_error *ksym_kernel_open_btf(struct ksym_variables *table)
{
	const struct ksym_selection *selection = ksym_code_image_of(table->image)->selection;
	struct ksym_type_catalog *types = &table->types;

	if (table->image->kind == KSYM_IMAGE_MODULE) {
		KSYM_TRY(read_btf(selection->core, NULL, &types->base_btf));
		if (!types->base_btf)
			return NULL;
	}
	KSYM_TRY(read_btf(table->image, types->base_btf, &types->btf));
	if (types->btf)
		btf__set_pointer_size(types->btf, selection->identity.arch->address_bits / 8);
	return NULL;
}
