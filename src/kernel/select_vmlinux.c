// SPDX-License-Identifier: MIT
#include "kernel/select_vmlinux.h"

#include "find/sysroot.h"
#include "kernel/verify/cross_check.h"

/* A tree that does not say its release may still hold the modules of only one. */
static struct ksym_error *guess_release(struct ksym_selection *selection, const char *root)
{
	static const char *const folders[] = { "lib/modules", "usr/lib/debug/lib/modules" };

	for (size_t i = 0; i < ARRAY_SIZE(folders) && !selection->identity.release; i++) {
		KSYM_AUTO(ksym_freep) char *path = ksym_path_under(root, "%s", folders[i]);
		KSYM_AUTO(closedirp) DIR *folder = NULL;
		const char *release = NULL;
		size_t count = 0;

		KSYM_TRY_ALLOC(path);
		KSYM_TRY(ksym_folder_open(path, &folder));
		for (struct dirent *entry; folder && count < 2 && (entry = readdir(folder));)
			if (entry->d_name[0] != '.' && !count++)
				KSYM_TRY_ALLOC(release = ksym_file_cache_text(selection->file_cache,
									      "%s", entry->d_name));
		if (count == 1)
			selection->identity.release = release;
	}
	return NULL;
}

static struct ksym_error *try_system_maps(struct ksym_selector *selector, const char *root)
{
	static const char *const places[] = {
		"usr/lib/debug/boot/System.map-%s",
		"boot/System.map-%s",
		"lib/modules/%s/build/System.map",
		"lib/modules/%s/System.map",
	};
	struct ksym_selection *selection = selector->selection;

	for (size_t i = 0; i < ARRAY_SIZE(places) && ksym_release_for_paths(selection) &&
			   !ksym_has_kallsyms(selection);
	     i++) {
		KSYM_AUTO(ksym_freep)
		char *path = ksym_path_under(root, places[i], selection->identity.release);

		KSYM_TRY_ALLOC(path);
		KSYM_TRY(ksym_source_try(selector,
					 &(struct ksym_source_spec){
						 .paths = { KSYM_SOURCE_SYSTEM_MAP, NULL, path },
						 .origin = KSYM_ORIGIN_SUPPLIED,
						 .for_symbols = true,
					 }));
	}
	return NULL;
}

/* A vmlinux of another build shows that the modules beside it are of that build, too. */
static void distrust_trees(struct ksym_selector *selector)
{
	struct ksym_selection *selection = selector->selection;

	for (struct ksym_sysroot *sysroot = selection->sysroots;
	     sysroot < selection->sysroots + selection->sysroot_count; sysroot++)
		ksym_vec_for_each(verdict, &selector->verdicts)
			if (verdict->trust == KSYM_TRUST_REJECTED && !verdict->used &&
			    ksym_streq(verdict->kind, "vmlinux") &&
			    sysroot->checked.trust != KSYM_TRUST_VERIFIED &&
			    ksym_starts_with(verdict->path, sysroot->root))
				sysroot->supplied = false;
}

/* The build id came from a tree, and the vmlinux with that id is not the kernel that ran. */
static void disown_identity(struct ksym_selection *selection)
{
	for (struct ksym_sysroot *sysroot = selection->sysroots;
	     sysroot < selection->sysroots + selection->sysroot_count; sysroot++) {
		const struct ksym_source *source = sysroot->checked.source;

		if (!source ||
		    !ksym_build_id_equal(&source->build_id, &selection->expected.build_id))
			continue;
		if (selection->kallsyms_source.source == source)
			selection->kallsyms_source = (struct ksym_checked_source){ 0 };
		*sysroot = (struct ksym_sysroot){ .root = sysroot->root };
	}
	selection->identity.build_id = selection->expected.build_id = (struct ksym_build_id){ 0 };
	ksym_reason_refine(&selection->module_reason, KSYM_REASON_REJECTED);
}

static void use_vmlinux(struct ksym_selection *selection, const struct ksym_vmlinux_search *vmlinux,
			struct ksym_core_source *source)
{
	const struct ksym_elf *elf = vmlinux->search.elf;

	source->elf = elf;
	source->kaslr_offset = selection->identity.kaslr_offset = vmlinux->kaslr_offset;
	source->trust = vmlinux->search.trust;
	selection->identity.kaslr_offset_known = true;
	ksym_adopt_identity(selection, &elf->build_id, source->trust, vmlinux->release);
	if (selection->facts->role != KSYM_KERNEL_HOST || !selection->identity.arch->elf_machine)
		selection->identity.arch = ksym_arch_from_elf(elf->machine, elf->is_64);
}

static struct ksym_error *set_aside(struct ksym_selector *selector,
				    const struct ksym_search *search, const char *why)
{
	ksym_vec_for_each(verdict, &selector->verdicts)
		if (verdict->used && ksym_streq(verdict->kind, "vmlinux"))
			verdict->used = false;
	return ksym_file_cache_verdict(
		selector->selection->file_cache, &selector->verdicts,
		(struct ksym_verdict){ "vmlinux", search->elf->path, search->trust, false, why });
}

/* Its tree goes with it, and so does the kernel's place if nothing else gave that. */
static void drop_kallsyms_source(struct ksym_selector *selector)
{
	struct ksym_selection *selection = selector->selection;

	for (struct ksym_sysroot *sysroot = selection->sysroots;
	     sysroot < selection->sysroots + selection->sysroot_count; sysroot++)
		if (sysroot->checked.source == selection->kallsyms_source.source)
			*sysroot = (struct ksym_sysroot){ .root = sysroot->root };
	selection->kallsyms_source = (struct ksym_checked_source){ 0 };
	ksym_reason_refine(&selection->module_reason, KSYM_REASON_REJECTED);

	if (!selector->recorded->core.ref_reloc_sym && !ksym_has_symbols(&selection->snapshot)) {
		selection->expected.ref_reloc_sym = NULL;
		selection->expected.address = selection->expected.end = 0;
	}
}

static struct ksym_error *recheck_kallsyms_source(struct ksym_selector *selector,
						  struct ksym_vmlinux_search *vmlinux)
{
	struct ksym_selection *selection = selector->selection;
	struct ksym_checked_source *list = &selection->kallsyms_source;
	struct ksym_candidate candidate = { ksym_list_kind(&list->source->paths), list->label,
					    KSYM_ORIGIN_SUPPLIED };
	struct ksym_check_result check = { list->trust };
	bool admitted;

	if (ksym_expects_proven_id(&selection->expected))
		KSYM_TRY(ksym_vmlinux_find_local(vmlinux));
	KSYM_TRY(ksym_check_by_vmlinux(list, vmlinux, &check));
	if (check.trust != KSYM_TRUST_REJECTED)
		return NULL;

	list->trust = check.trust;
	admitted = ksym_source_is_usable(selection, candidate.origin, check.trust);
	if (!admitted)
		drop_kallsyms_source(selector);
	return ksym_verdict_record(selection, &selector->verdicts, &candidate, &check, admitted);
}

/* Whether it is known where a vmlinux would lie. */
static bool is_placed(const struct ksym_selection *selection)
{
	if (selection->expected.ref_reloc_sym)
		return true;
	return ksym_is_standalone(selection)
		       ? !selection->identity.running && !ksym_has_kallsyms(selection)
		       : selection->symbol_opts->trust_symbols;
}

static struct ksym_error *seek_vmlinux(struct ksym_selector *selector,
				       const struct ksym_sysroot *sysroot,
				       struct ksym_vmlinux_search *vmlinux)
{
	struct ksym_selection *selection = selector->selection;

	if (sysroot)
		KSYM_TRY(guess_release(selection, sysroot->root));
	ksym_vmlinux_search_init(vmlinux, selection, KSYM_NEED_SYMBOLS, &selector->verdicts);
	KSYM_TRY(ksym_vmlinux_find_given(vmlinux, sysroot));
	if (!ksym_has_kallsyms(selection) && is_placed(selection))
		KSYM_TRY(ksym_vmlinux_find(vmlinux));
	if (ksym_has_symbols(&selection->kallsyms_source) &&
	    selection->kallsyms_source.trust == KSYM_TRUST_UNREFUTED)
		KSYM_TRY(recheck_kallsyms_source(selector, vmlinux));

	if (!vmlinux->search.elf)
		distrust_trees(selector);
	if (!vmlinux->search.elf && vmlinux->refutes_id && !selection->snapshot.source)
		disown_identity(selection);
	return NULL;
}

struct ksym_error *ksym_select_vmlinux(struct ksym_selector *selector,
				       const struct ksym_sysroot *sysroot,
				       struct ksym_core_source *source)
{
	struct ksym_selection *selection = selector->selection;
	struct ksym_vmlinux_search vmlinux;
	struct ksym_search *search = &vmlinux.search;
	const struct ksym_checked_source *list;

	KSYM_TRY(seek_vmlinux(selector, sysroot, &vmlinux));
	list = ksym_best_list(selection);
	if (search->elf && !is_placed(selection)) {
		search->reason = KSYM_REASON_UNPLACED;
		KSYM_TRY(set_aside(selector, search, "nothing says where the kernel was loaded"));
	} else if (search->elf && list && search->trust < list->trust &&
		   search->trust != KSYM_TRUST_REJECTED) {
		KSYM_TRY(set_aside(selector, search,
				   "a symbol list with a surer identity is at hand"));
	} else if (search->elf) {
		use_vmlinux(selection, &vmlinux, source);
	}
	selection->reason = search->reason;

	if (!source->elf && !list && sysroot && sysroot->supplied)
		KSYM_TRY(try_system_maps(selector, sysroot->root));
	source->checked = ksym_best_list(selection);
	if (source->checked && !source->elf)
		source->trust = source->checked->trust;
	return NULL;
}
