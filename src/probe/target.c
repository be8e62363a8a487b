// SPDX-License-Identifier: MIT
#include "probe/target.h"

#include "symtab/alias.h"

struct collection {
	struct ksym_probe_symbols *out;
	bool failed;
};

static bool collect(void *context, struct ksym_image *image, const struct ksym_symbol *symbol)
{
	struct collection *collection = context;
	bool is_generated = image->kind == KSYM_IMAGE_BPF || image->kind == KSYM_IMAGE_TRAMPOLINE;

	collection->failed =
		!is_generated &&
		!ksym_vec_push(collection->out, (struct ksym_probe_symbol){ image, *symbol });
	return !collection->failed;
}

static bool take_image(void *context, struct ksym_image *image,
		       const struct ksym_symbol *symbol KSYM_UNUSED)
{
	*(struct ksym_image **)context = image;
	return false;
}

struct ksym_error *ksym_probe_target_kernel(const struct ksym_symbol_opts *symbol_opts,
					    const char *module, bool running,
					    struct ksym_probe_target *out)
{
	const char *file = ksym_basename(module ?: "");
	KSYM_AUTO(ksym_freep) char *name = strndup(file, strcspn(file, "."));
	const struct ksym_kernel_spec spec = { running, .module = module ? name : NULL };

	*out = (struct ksym_probe_target){ symbol_opts };
	KSYM_TRY_ALLOC(name);
	KSYM_TRY(ksym_resolver_for_kernel(symbol_opts, &spec, &out->resolver));
	out->kernel = out->resolver->kernel;
	if (running && !ksym_kernel_identity(out->kernel)->running)
		return ksym_error_new(
			"the symbols are not the running kernel's, so no probe is added; -D prints the definitions");
	if (module)
		return ksym_kernel_module(out->kernel, name, &out->image);

	KSYM_TRY(ksym_kernel_each_symbol(out->kernel, KSYM_TIME_END, "vmlinux", NULL, take_image,
					 &out->image));
	if (out->image)
		return NULL;
	return ksym_error_coded(
		ENOENT,
		"there are no symbols of the kernel; run as root, or name a file with --vmlinux or --kallsyms");
}

static char *find_file(const char *path)
{
	const char *dir = getenv("PATH");
	char *found = realpath(path, NULL);

	while (!found && !strchr(path, '/') && dir && *dir) {
		int len = (int)strcspn(dir, ":");
		KSYM_AUTO(ksym_freep) char *candidate = ksym_format("%.*s/%s", len, dir, path);

		found = candidate ? realpath(candidate, NULL) : NULL;
		dir += len + (dir[len] == ':');
	}
	return found;
}

struct ksym_error *ksym_probe_target_file(const struct ksym_symbol_opts *symbol_opts,
					  const char *path, struct ksym_probe_target *out)
{
	struct ksym_image *has_symbols = NULL;

	*out = (struct ksym_probe_target){ symbol_opts, .path = find_file(path) };
	if (!out->path)
		return ksym_error_os(errno, "%s", path);
	KSYM_TRY(ksym_resolver_for_file(symbol_opts, out->path, &out->resolver));
	out->image = out->resolver->file;
	KSYM_TRY(ksym_image_each_symbol(out->image, NULL, take_image, &has_symbols));
	if (!has_symbols)
		ksym_warn(symbol_opts->log, "%s has no symbols", out->path);
	return NULL;
}

void ksym_probe_target_free(struct ksym_probe_target *target)
{
	ksym_vec_for_each(debug, &target->debugs)
		ksym_probe_debug_free(*debug);
	ksym_vec_free(&target->debugs);
	while (target->btfs.len)
		btf__free(target->btfs.at[--target->btfs.len].btf);
	ksym_vec_free(&target->btfs);
	ksym_vec_free(&target->markers);
	ksym_elf_free(target->elf);
	ksym_vec_free(&target->blacklist);
	ksym_resolver_close(target->resolver);
	free(target->path);
	*target = (struct ksym_probe_target){ 0 };
}

struct ksym_error *ksym_probe_find_symbols(const struct ksym_probe_target *target,
					   struct ksym_image *image, const char *name,
					   struct ksym_probe_symbols *out)
{
	struct collection collection = { out };

	if (!image && target->image->kind == KSYM_IMAGE_KERNEL)
		KSYM_TRY(ksym_kernel_each_symbol(target->kernel, KSYM_TIME_END, NULL, name, collect,
						 &collection));
	else
		KSYM_TRY(ksym_image_each_symbol(image ? image : target->image, name, collect,
						&collection));
	KSYM_TRY_ALLOC(!collection.failed);
	return NULL;
}

struct ksym_error *ksym_probe_count_symbols(const struct ksym_probe_target *target,
					    struct ksym_image *image, const char *name,
					    size_t *count, uint64_t *first)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_symbols symbols = { 0 };

	*count = 0;
	KSYM_TRY(ksym_probe_find_symbols(target, image, name, &symbols));
	ksym_vec_for_each(found, &symbols) {
		if (ksym_streq(found->symbol.name, name) && !(*count)++ && first)
			*first = found->symbol.start;
	}
	return NULL;
}

bool ksym_probe_is_function(const struct ksym_symbol *symbol)
{
	return !(symbol->flags & KSYM_SYMBOL_DATA) && !ksym_name_is_section_bound(symbol->name) &&
	       !ksym_starts_with(symbol->name, "__pfx_") &&
	       !ksym_starts_with(symbol->name, "__cfi_");
}

struct ksym_error *ksym_probe_target_debug(struct ksym_probe_target *target,
					   struct ksym_image *image, struct ksym_probe_debug **out)
{
	ksym_vec_for_each(debug, &target->debugs) {
		*out = *debug;
		if ((*debug)->image == image)
			return NULL;
	}
	KSYM_TRY_ALLOC(ksym_vec_reserve(&target->debugs, target->debugs.len + 1));
	KSYM_TRY(ksym_probe_debug_open(image, out));
	target->debugs.at[target->debugs.len++] = *out;
	return NULL;
}

struct ksym_error *ksym_probe_target_markers(struct ksym_probe_target *target)
{
	if (!target->path)
		return ksym_error_new(
			"SDT markers are in programs and libraries; name one with -x");
	if (!target->elf) {
		KSYM_TRY(ksym_elf_open(target->path, 0, &target->elf));
		KSYM_TRY(ksym_sdt_read(target->elf, &target->markers));
	}
	return target->markers.len
		       ? NULL
		       : ksym_error_coded(ENOENT, "%s has no SDT markers", target->path);
}
