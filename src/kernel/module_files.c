// SPDX-License-Identifier: MIT
#include "kernel/module_files.h"

#include "kernel/module_layout.h"
#include "locate/path.h"

struct hunt {
	struct ksym_search search;
	const struct ksym_module_image *image;
	struct ksym_module_file file; /* the one that was judged last */
};

static void free_hunt(struct hunt *hunt)
{
	ksym_vec_free(&hunt->file.sections);
}

/* If the file fits once the listed symbols are left out, those are at fault. */
static struct ksym_error *lay_out_without_list(struct hunt *hunt, const struct ksym_elf *elf)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_sections sections = { 0 };
	struct ksym_sections with_list = hunt->file.sections;
	struct ksym_ruling fit = { KSYM_TRUST_VERIFIED };

	KSYM_TRY(ksym_module_layout(hunt->image, (struct ksym_shifted){ 0 }, elf, &sections, &fit));
	if (fit.trust == KSYM_TRUST_REJECTED)
		return NULL;
	hunt->file.refutes_list = true;
	hunt->file.sections = sections;
	sections = with_list;
	return NULL;
}

/* A file that contradicts what is known of the module is rejected, unless it is proven. */
static struct ksym_error *lay_out(struct hunt *hunt, const struct ksym_elf *elf,
				  struct ksym_ruling *ruling)
{
	const struct ksym_module_image *image = hunt->image;
	bool is_proven = ruling->trust == KSYM_TRUST_VERIFIED;
	struct ksym_ruling fit = { KSYM_TRUST_UNREFUTED };

	if (is_proven && image->code.trust == KSYM_TRUST_VERIFIED)
		fit.trust = KSYM_TRUST_VERIFIED;
	hunt->file.refutes_list = false;
	KSYM_TRY(ksym_module_layout(image, image->symbols, elf, &hunt->file.sections, &fit));
	if (fit.trust != KSYM_TRUST_REJECTED)
		return NULL;

	if (ruling->trust == KSYM_TRUST_UNREFUTED)
		*ruling = fit;
	return is_proven && image->symbols.unit ? lay_out_without_list(hunt, elf) : NULL;
}

static struct ksym_error *judge(struct ksym_search *search, const struct ksym_elf *elf,
				struct ksym_ruling *ruling)
{
	struct hunt *hunt = container_of(search, struct hunt, search);
	const char *vermagic = ksym_modinfo(elf, "vermagic");
	char release[128] = "";

	if (vermagic)
		snprintf(release, sizeof(release), "%.*s", (int)strcspn(vermagic, " "), vermagic);
	*ruling = ksym_judge_identity(&hunt->image->expected, &elf->build_id,
				      *release ? release : NULL);
	ksym_judge_elf(search->found, elf, true, ruling);
	return lay_out(hunt, elf, ruling);
}

struct ksym_error *ksym_module_file_name(const struct ksym_findings *found, const char *path,
					 struct ksym_module_name *out)
{
	const struct ksym_elf *elf = NULL;
	const char *name;

	KSYM_TRY(ksym_error_only_nomem(
		ksym_shelf_elf(found->shelf, found->sources, path, KSYM_FILE_ANY_KIND, &elf)));
	name = elf ? ksym_modinfo(elf, "name") : NULL;
	*out = ksym_module_name(name ?: path);
	return NULL;
}

struct ksym_error *ksym_named_module_release(const struct ksym_sources *sources, char **out)
{
	*out = NULL;
	ksym_vec_for_each(path, &sources->module_paths) {
		KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
		const char *vermagic;

		KSYM_TRY(ksym_error_only_nomem(ksym_elf_open(*path, 0, &elf)));
		vermagic = elf ? ksym_modinfo(elf, "vermagic") : NULL;
		if (vermagic) {
			KSYM_TRY_ALLOC(*out = strndup(vermagic, strcspn(vermagic, " /")));
			break;
		}
	}
	return NULL;
}

static struct ksym_error *find_below(struct ksym_search *search, const char *folder,
				     enum ksym_origin origin)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_paths paths = { 0 };

	if (search->elf)
		return NULL;
	KSYM_TRY_ALLOC(folder);
	KSYM_TRY(ksym_shelf_modules(search->found->shelf, folder, search->owner, &paths));
	ksym_vec_for_each(path, &paths)
		KSYM_TRY(ksym_search_file(search, *path, origin));
	return NULL;
}

static struct ksym_error *find_in_module_paths(struct ksym_search *search)
{
	const struct ksym_findings *found = search->found;

	ksym_vec_for_each(path, &found->sources->module_paths) {
		/* A guest's module may be among them, but only its build id could show that. */
		bool is_guest = found->facts->role == KSYM_KERNEL_GUEST;
		struct ksym_module_name name;

		if (ksym_is_folder(*path)) {
			KSYM_TRY(find_below(search, *path,
					    is_guest ? KSYM_ORIGIN_FOUND : KSYM_ORIGIN_SUPPLIED));
			continue;
		}
		KSYM_TRY(ksym_module_file_name(found, *path, &name));
		if (ksym_streq(name.text, search->owner))
			KSYM_TRY(ksym_search_file(
				search, *path, is_guest ? KSYM_ORIGIN_FOUND : KSYM_ORIGIN_NAMED));
	}
	return NULL;
}

/* The file may have been packed or unpacked since. Trying its twins spares the walk of a tree. */
static struct ksym_error *find_at_recorded_path(struct ksym_search *search, const char *root,
						const char *path, enum ksym_origin origin)
{
	static const char *const suffixes[] = { NULL, ".ko", ".ko.xz", ".ko.zst", ".ko.gz" };
	int stem = (int)(strlen(path) - ksym_module_suffix(path));

	for (size_t i = 0; i < ARRAY_SIZE(suffixes) && !search->elf; i++) {
		KSYM_AUTO(ksym_freep)
		char *twin =
			ksym_path_under(root, "%.*s%s", stem, path, suffixes[i] ?: path + stem);

		KSYM_TRY_ALLOC(twin);
		if (!i || !access(twin, F_OK))
			KSYM_TRY(ksym_search_file(search, twin, origin));
	}
	return NULL;
}

static struct ksym_error *find_in_tree(struct hunt *hunt, const char *root, enum ksym_origin origin)
{
	static const char *const folders[] = {
		"lib/modules/%s",
		"usr/lib/modules/%s",
		"usr/lib/debug/lib/modules/%s",
		"usr/lib/debug/usr/lib/modules/%s",
	};
	struct ksym_search *search = &hunt->search;
	const char *release = ksym_release_for_paths(search->found);
	const char *path = hunt->image->stay.module->path;

	if (origin == KSYM_ORIGIN_FOUND && !search->id->size)
		return NULL;
	if (path)
		KSYM_TRY(find_at_recorded_path(search, root, path, origin));
	for (size_t i = 0; i < ARRAY_SIZE(folders) && (release || root); i++) {
		KSYM_AUTO(ksym_freep)
		char *folder = ksym_path_under(root, folders[i], release ?: "");

		KSYM_TRY(find_below(search, folder, origin));
	}
	return NULL;
}

static struct ksym_error *find_in_system(struct hunt *hunt)
{
	struct ksym_search *search = &hunt->search;
	const char *release = ksym_release_for_paths(search->found);
	KSYM_AUTO(ksym_freep) char *build_tree = NULL;

	KSYM_TRY(ksym_search_by_id(search));
	KSYM_TRY(find_in_tree(hunt, NULL, ksym_search_system_origin(search)));
	if (release && search->id->size) {
		build_tree = ksym_path_under(NULL, "lib/modules/%s/build", release);
		KSYM_TRY(find_below(search, build_tree, KSYM_ORIGIN_FOUND));
	}
	return NULL;
}

struct ksym_error *ksym_module_find_file(struct ksym_module_image *image, enum ksym_need need,
					 enum ksym_scope scope, struct ksym_search *search,
					 struct ksym_module_file *out)
{
	const struct ksym_findings *found = image->code.found;
	KSYM_AUTO(free_hunt) struct hunt hunt = {
		.image = image,
		.search = {
			.found = found,
			.kind = "module",
			.owner = image->stay.module->name,
			.need = need,
			.id = &image->expected.build_id,
			.judge = judge,
			.verdicts = &image->code.image.verdicts,
		},
	};

	KSYM_TRY(find_in_module_paths(&hunt.search));
	for (const struct ksym_tree *tree = found->trees; tree < found->trees + found->tree_count;
	     tree++)
		if (tree->supplied || (scope >= KSYM_SCOPE_LOCAL && !ksym_streq(tree->root, "/")))
			KSYM_TRY(find_in_tree(&hunt, tree->root, ksym_tree_origin(tree)));
	if (scope >= KSYM_SCOPE_LOCAL)
		KSYM_TRY(find_in_system(&hunt));
	if (scope == KSYM_SCOPE_ALL)
		KSYM_TRY(ksym_search_servers(&hunt.search));

	*search = hunt.search;
	if (search->elf) {
		*out = hunt.file;
		out->elf = search->elf;
		out->trust = search->trust;
		hunt.file.sections = (struct ksym_sections){ 0 };
	}
	return NULL;
}
