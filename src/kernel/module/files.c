// SPDX-License-Identifier: MIT
#include "kernel/module/files.h"

struct ko_search {
	struct ksym_search search;
	const struct ksym_module_image *image;
	struct ksym_module_file file; /* the one that was checked last */

	/* Files for another release that the kernel would have loaded. Used only if there is just
	 * one. */
	bool is_other_release, takes_other_release;
	const struct ksym_elf *other_release;
	bool several_other_releases;
};

static void free_ko_search(struct ko_search *ko_search)
{
	ksym_vec_free(&ko_search->file.sections);
}

/* If a verified file fits once the symbol list is left out, the list is of another build. */
static struct ksym_error *lay_out_without_list(struct ko_search *ko_search,
					       const struct ksym_elf *elf)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_sections sections = { 0 };
	struct ksym_sections with_list = ko_search->file.sections;
	struct ksym_check_result fit = { KSYM_TRUST_VERIFIED };

	KSYM_TRY(ksym_module_layout(ko_search->image, (struct ksym_relocated_symlist){ 0 }, elf,
				    &sections, &fit));
	if (fit.trust == KSYM_TRUST_REJECTED)
		return NULL;
	ko_search->file.refutes_list = true;
	ko_search->file.sections = sections;
	sections = with_list;
	return NULL;
}

/* Rejects an unverified file that contradicts the module's map, sections or symbols. */
static struct ksym_error *lay_out(struct ko_search *ko_search, const struct ksym_elf *elf,
				  struct ksym_check_result *check)
{
	const struct ksym_module_image *image = ko_search->image;
	bool is_verified = check->trust == KSYM_TRUST_VERIFIED;
	struct ksym_check_result fit = { KSYM_TRUST_UNREFUTED };

	if (is_verified && image->code.trust == KSYM_TRUST_VERIFIED)
		fit.trust = KSYM_TRUST_VERIFIED;
	ko_search->file.refutes_list = false;
	KSYM_TRY(ksym_module_layout(image, image->symbols, elf, &ko_search->file.sections, &fit));
	if (fit.trust != KSYM_TRUST_REJECTED)
		return NULL;

	if (check->trust == KSYM_TRUST_UNREFUTED)
		*check = fit;
	return is_verified && image->symbols.symlist ? lay_out_without_list(ko_search, elf) : NULL;
}

/*
 * The kernel loads a module with symbol versions into any release, and vendors rely on that. A
 * distribution's own modules have versions too, but are rebuilt for each release.
 */
static bool suits_any_release(const struct ksym_elf *elf, const char *vermagic)
{
	return strstr(vermagic, " modversions") && !ksym_modinfo(elf, "intree");
}

static struct ksym_error *verify(struct ksym_search *search, const struct ksym_elf *elf,
				 struct ksym_check_result *check)
{
	struct ko_search *ko_search = container_of(search, struct ko_search, search);
	const struct ksym_expected *expected = &ko_search->image->expected;
	const char *vermagic = ksym_modinfo(elf, "vermagic") ?: "";
	const char *name = ksym_modinfo(elf, "name");
	char release[128];

	snprintf(release, sizeof(release), "%.*s", (int)strcspn(vermagic, " "), vermagic);
	*check = ksym_check_identity(expected, &elf->build_id, *release ? release : NULL);
	ko_search->is_other_release =
		check->trust == KSYM_TRUST_REJECTED && suits_any_release(elf, vermagic);
	if (ko_search->is_other_release)
		*check = ksym_check_identity(expected, &elf->build_id, NULL);

	/* Some versions of perf record a module with the build id of another. */
	if (check->trust == KSYM_TRUST_VERIFIED && name &&
	    !ksym_streq(ksym_module_name(name).text, search->owner))
		*check = ksym_check_result_make(KSYM_TRUST_REJECTED,
						"it is the module %.100s, not %s", name,
						search->owner);
	ksym_check_elf(search->selection, elf, true, check);
	ko_search->file.elf = elf;
	KSYM_TRY(lay_out(ko_search, elf, check));
	/* A file that matches the list has been tested with it. */
	if (ko_search->image->symbols.symlist || !ko_search->image->instance.address)
		return NULL;
	return ksym_module_check_fit(ko_search->image, ko_search->image->symbols, elf,
				     &ko_search->file.sections, check);
}

/* Puts off a file for another release until no better one has turned up. */
static const char *why_unwanted(struct ksym_search *search, enum ksym_trust trust)
{
	struct ko_search *ko_search = container_of(search, struct ko_search, search);
	const struct ksym_elf *first = ko_search->other_release, *elf = ko_search->file.elf;

	if (!ko_search->is_other_release || trust != KSYM_TRUST_UNREFUTED ||
	    ko_search->takes_other_release)
		return NULL;
	if (first && first != elf && !ksym_build_id_equal(&first->build_id, &elf->build_id))
		ko_search->several_other_releases = true;
	ko_search->other_release = first ?: elf;
	return "it was built for another release";
}

struct ksym_error *ksym_module_file_name(const struct ksym_selection *selection, const char *path,
					 struct ksym_module_name *out)
{
	const struct ksym_elf *elf = NULL;
	const char *name;

	KSYM_TRY(ksym_error_only_nomem(ksym_file_cache_elf(
		selection->file_cache, selection->symbol_opts, path, KSYM_FILE_ANY_KIND, &elf)));
	name = elf ? ksym_modinfo(elf, "name") : NULL;
	*out = ksym_module_name(name ?: path);
	return NULL;
}

struct ksym_error *ksym_named_module_release(const struct ksym_symbol_opts *symbol_opts,
					     const char *module, char **out)
{
	*out = NULL;
	ksym_vec_for_each(path, &symbol_opts->module_paths) {
		KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
		KSYM_AUTO(ksym_module_index_free) struct ksym_module_index index = { 0 };
		const struct ksym_module_path *found;
		const char *vermagic, *file = *path;

		if (*module && ksym_is_folder(file)) {
			KSYM_TRY(ksym_module_index_read(&index, file));
			if (ksym_module_index_find(&index, ksym_module_name(module).text, &found))
				file = found->path;
		}
		KSYM_TRY(ksym_error_only_nomem(ksym_elf_open(file, 0, &elf)));
		vermagic = elf ? ksym_modinfo(elf, "vermagic") : NULL;
		if (vermagic) {
			KSYM_TRY_ALLOC(*out = strndup(vermagic, strcspn(vermagic, " /")));
			break;
		}
	}
	return NULL;
}

static struct ksym_error *find_below(struct ksym_search *search, const char *dir,
				     enum ksym_origin origin)
{
	const struct ksym_module_index *index;
	const struct ksym_module_path *file;

	if (search->elf)
		return NULL;
	KSYM_TRY_ALLOC(dir);
	KSYM_TRY(ksym_file_cache_modules(search->selection->file_cache, dir, &index));
	for (size_t left = ksym_module_index_find(index, search->owner, &file); left--; file++)
		KSYM_TRY(ksym_search_file(search, file->path, origin));
	return NULL;
}

static struct ksym_error *find_in_module_paths(struct ksym_search *search)
{
	const struct ksym_selection *selection = search->selection;

	ksym_vec_for_each(path, &selection->symbol_opts->module_paths) {
		/* A guest's module may be among them, but only its build id could show that. */
		bool is_guest = selection->facts->role == KSYM_KERNEL_GUEST;
		struct ksym_module_name name;

		if (ksym_is_folder(*path)) {
			KSYM_TRY(find_below(search, *path,
					    is_guest ? KSYM_ORIGIN_FOUND : KSYM_ORIGIN_SUPPLIED));
			continue;
		}
		KSYM_TRY(ksym_module_file_name(selection, *path, &name));
		if (ksym_streq(name.text, search->owner))
			KSYM_TRY(ksym_search_file(
				search, *path, is_guest ? KSYM_ORIGIN_FOUND : KSYM_ORIGIN_NAMED));
	}
	return NULL;
}

/* The file may have been compressed or unpacked since. Trying each suffix saves a directory walk.
 */
static struct ksym_error *find_at_recorded_path(struct ksym_search *search, const char *root,
						const char *path, enum ksym_origin origin)
{
	static const char *const suffixes[] = { NULL, ".ko", ".ko.xz", ".ko.zst", ".ko.gz" };
	int stem = (int)(strlen(path) - ksym_module_suffix(path));

	for (size_t i = 0; i < ARRAY_SIZE(suffixes) && !search->elf; i++) {
		KSYM_AUTO(ksym_freep)
		char *variant =
			ksym_path_under(root, "%.*s%s", stem, path, suffixes[i] ?: path + stem);

		KSYM_TRY_ALLOC(variant);
		if (!i || !access(variant, F_OK))
			KSYM_TRY(ksym_search_file(search, variant, origin));
	}
	return NULL;
}

static struct ksym_error *find_in_tree(struct ko_search *ko_search, const char *root,
				       enum ksym_origin origin)
{
	static const char *const dirs[] = {
		"lib/modules/%s",
		"usr/lib/modules/%s",
		"usr/lib/debug/lib/modules/%s",
		"usr/lib/debug/usr/lib/modules/%s",
	};
	struct ksym_search *search = &ko_search->search;
	const char *release = ksym_release_for_paths(search->selection);
	const char *path = ko_search->image->instance.module->path;

	if (origin == KSYM_ORIGIN_FOUND && !search->id->size)
		return NULL;
	if (path)
		KSYM_TRY(find_at_recorded_path(search, root, path, origin));
	for (size_t i = 0; i < ARRAY_SIZE(dirs) && (release || root); i++) {
		KSYM_AUTO(ksym_freep)
		char *dir = ksym_path_under(root, dirs[i], release ?: "");

		KSYM_TRY(find_below(search, dir, origin));
	}
	return NULL;
}

static struct ksym_error *find_in_system(struct ko_search *ko_search)
{
	struct ksym_search *search = &ko_search->search;
	const char *release = ksym_release_for_paths(search->selection);
	KSYM_AUTO(ksym_freep) char *build_tree = NULL;

	KSYM_TRY(ksym_search_by_id(search));
	KSYM_TRY(find_in_tree(ko_search, NULL, ksym_search_system_origin(search)));
	if (release && search->id->size) {
		build_tree = ksym_path_under(NULL, "lib/modules/%s/build", release);
		KSYM_TRY(find_below(search, build_tree, KSYM_ORIGIN_FOUND));
	}
	return NULL;
}

struct ksym_error *ksym_module_find_file(struct ksym_module_image *image, enum ksym_need need,
					 enum ksym_search_depth depth, struct ksym_search *search,
					 struct ksym_module_file *out)
{
	const struct ksym_selection *selection = image->code.selection;
	KSYM_AUTO(free_ko_search) struct ko_search ko_search = {
		.image = image,
		.search = {
			.selection = selection,
			.kind = "module",
			.owner = image->instance.module->name,
			.need = need,
			.id = &image->expected.build_id,
			.verify = verify,
			.why_unwanted = why_unwanted,
			.verdicts = &image->code.image.verdicts,
		},
	};

	KSYM_TRY(find_in_module_paths(&ko_search.search));
	for (const struct ksym_sysroot *sysroot = selection->sysroots;
	     sysroot < selection->sysroots + selection->sysroot_count; sysroot++)
		if (sysroot->supplied ||
		    (depth >= KSYM_SEARCH_LOCAL && !ksym_streq(sysroot->root, "/")))
			KSYM_TRY(find_in_tree(&ko_search, sysroot->root,
					      ksym_sysroot_origin(sysroot)));
	if (depth >= KSYM_SEARCH_LOCAL)
		KSYM_TRY(find_in_system(&ko_search));
	if (depth == KSYM_SEARCH_ALL)
		KSYM_TRY(ksym_search_servers(&ko_search.search));
	ko_search.takes_other_release =
		ko_search.other_release && !ko_search.several_other_releases;
	if (ko_search.takes_other_release)
		KSYM_TRY(ksym_search_file(&ko_search.search, ko_search.other_release->path,
					  KSYM_ORIGIN_SUPPLIED));

	*search = ko_search.search;
	if (search->elf) {
		*out = ko_search.file;
		out->trust = search->trust;
		ko_search.file.sections = (struct ksym_sections){ 0 };
	}
	return NULL;
}
