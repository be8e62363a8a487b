// SPDX-License-Identifier: MIT
#include "probe/prototype.h"

#include "elf/file.h"

enum {
	/* A clone farther from the function than this is taken to come from another source file. */
	MAX_CLONE_DISTANCE = 128 << 10
};

static struct ksym_error *keep(struct ksym_probe_target *target, struct ksym_image *image,
			       const char *path, struct ksym_bytes bytes, struct btf *base,
			       struct btf **out)
{
	KSYM_TRY_ALLOC(ksym_vec_reserve(&target->btfs, target->btfs.len + 1));
	KSYM_TRY(base ? ksym_btf_parse_split(bytes, base, out) : ksym_btf_parse(bytes, out));
	if (!*out)
		return ksym_error_new("%s: its BTF is damaged%s, or too new for this libbpf", path,
				      base ? ", made for another build of the kernel" : "");
	btf__set_pointer_size(*out, ksym_kernel_identity(target->kernel)->arch->address_bits / 8);
	target->btfs.at[target->btfs.len++] = (struct ksym_probe_btf){ image, *out };
	return NULL;
}

static struct ksym_error *find_btf(struct ksym_probe_target *target, struct ksym_location place,
				   struct btf **out);

/* What a module's BTF continues; NULL for the core kernel. */
static struct ksym_error *find_base(struct ksym_probe_target *target,
				    const struct ksym_image *image, struct btf **out)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_symbols symbols = { 0 };
	size_t count;
	struct ksym_image *core = ksym_kernel_images(target->kernel, &count)[0];

	*out = NULL;
	if (image->kind != KSYM_IMAGE_MODULE)
		return NULL;
	KSYM_TRY(ksym_probe_find_symbols(target, core, "_stext", &symbols));
	return find_btf(target,
			(struct ksym_location){ core, symbols.len ? symbols.at->symbol.start : 0 },
			out);
}

static struct ksym_error *read_from_sysfs(struct ksym_probe_target *target,
					  struct ksym_image *image, struct btf **out)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_format("/sys/kernel/btf/%s", image->owner);
	KSYM_AUTO(ksym_blob_free) struct ksym_blob blob = { 0 };
	struct btf *base;

	KSYM_TRY_ALLOC(path);
	if (access(path, R_OK))
		return NULL;
	KSYM_TRY(ksym_file_load(path, 0, &blob));
	KSYM_TRY(find_base(target, image, &base));
	return keep(target, image, path, (struct ksym_bytes){ blob.data, blob.size }, base, out);
}

static struct ksym_bytes section_bytes(const struct ksym_elf *elf, const char *name)
{
	const struct ksym_elf_section *section = ksym_elf_section_named(elf, name);

	return section ? ksym_elf_section_bytes(elf, section) : (struct ksym_bytes){ 0 };
}

static struct ksym_error *read_from_file(struct ksym_probe_target *target,
					 struct ksym_location place, struct btf **out)
{
	struct ksym_bytes bytes, own_base;
	struct ksym_object object;
	struct btf *base;

	KSYM_TRY(ksym_image_object(place.image, place.offset, KSYM_OBJECT_CODE, &object));
	bytes = section_bytes(object.elf, ".BTF");
	if (!bytes.size)
		return ksym_error_coded(ENOENT, "%s has no BTF", object.elf->path);
	/* Since Linux 6.11, an external module brings the few types of the kernel that it uses. */
	own_base = section_bytes(object.elf, ".BTF.base");
	KSYM_TRY(own_base.size ? keep(target, NULL, object.elf->path, own_base, NULL, &base)
			       : find_base(target, place.image, &base));
	return keep(target, place.image, object.elf->path, bytes, base, out);
}

static struct ksym_error *find_btf(struct ksym_probe_target *target, struct ksym_location place,
				   struct btf **out)
{
	ksym_vec_for_each(known, &target->btfs) {
		*out = known->btf;
		if (known->image == place.image)
			return NULL;
	}
	*out = NULL;
	if (ksym_kernel_identity(target->kernel)->running &&
	    (place.image->kind == KSYM_IMAGE_KERNEL ||
	     ksym_resolver_locate(target->resolver, place.offset).image == place.image))
		KSYM_TRY(read_from_sysfs(target, place.image, out));
	return *out ? NULL : read_from_file(target, place, out);
}

/* BTF knows a function only by its name, so it may describe any of those that share one. */
static struct ksym_error *has_namesake(const struct ksym_probe_target *target,
				       struct ksym_location place, const char *name, bool *out)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_symbols symbols = { 0 };

	*out = false;
	KSYM_TRY(ksym_probe_find_symbols(target, place.image, name, &symbols));
	ksym_vec_for_each(found, &symbols) {
		const struct ksym_symbol *other = &found->symbol;
		uint64_t distance =
			KSYM_MAX(other->start, place.offset) - KSYM_MIN(other->start, place.offset);

		if (ksym_probe_is_function(other) && distance && !strstr(other->name, ".cold"))
			*out |= ksym_streq(other->name, name) || distance > MAX_CLONE_DISTANCE;
	}
	return NULL;
}

/* Searches a module's own types, and not the kernel's. Gives the number of different prototypes. */
static size_t find_function(const struct btf *btf, const char *name, const struct btf_type **out)
{
	const struct btf *base = btf__base_btf(btf);
	size_t count = 0;

	*out = NULL;
	for (uint32_t id = base ? btf__type_cnt(base) : 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (!btf_is_func(type) ||
		    !ksym_streq(btf__name_by_offset(btf, type->name_off) ?: "", name))
			continue;
		type = btf__type_by_id(btf, type->type);
		if (type && btf_is_func_proto(type) && type != *out) {
			*out = type;
			count++;
		}
	}
	return count;
}

struct ksym_error *ksym_probe_find_prototype(struct ksym_probe_target *target,
					     struct ksym_location place,
					     struct ksym_probe_prototype *out)
{
	const struct btf_type *type;
	struct ksym_answer answer;
	struct btf *btf;
	bool is_shared;
	size_t count;

	KSYM_TRY(find_btf(target, place, &btf));
	KSYM_TRY(ksym_image_name(place.image, place.offset, &answer));
	*out = (struct ksym_probe_prototype){ btf };
	if (!answer.symbol || answer.offset) {
		out->why_not =
			"needs DWARF: BTF tells where arguments are only at a function's entry";
		return NULL;
	}
	if (strchr(answer.symbol, '.')) {
		out->why_not =
			"needs DWARF: the compiler may have changed the arguments of this clone";
		return NULL;
	}

	KSYM_TRY(has_namesake(target, place, answer.symbol, &is_shared));
	count = find_function(btf, answer.symbol, &type);
	if (!count)
		out->why_not = "needs DWARF: BTF does not describe this function";
	else if (is_shared || count > 1)
		out->why_not =
			"needs DWARF: several functions have this name, and BTF does not tell them apart";
	else
		out->type = type;
	return NULL;
}
