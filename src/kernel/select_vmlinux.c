// SPDX-License-Identifier: MIT
/*
 * Whether a vmlinux names the core kernel. One that the user supplied has sizes, so it is preferred
 * to kallsyms, unless only kallsyms is verified. Others are searched for only without a verified
 * list.
 */
#include "kernel/verify/source.h"

/* For a tree without proc/version: the release, if it holds the modules of only one. */
static struct ksym_error *guess_release(struct ksym_selection *selection, const char *root)
{
	static const char *const dirs[] = { "lib/modules", "usr/lib/modules",
					    "usr/lib/debug/lib/modules" };

	for (size_t i = 0; i < ARRAY_SIZE(dirs) && !selection->identity.release; i++) {
		KSYM_AUTO(ksym_freep) char *path = ksym_path_under(root, "%s", dirs[i]);
		KSYM_AUTO(closedirp) DIR *dir = NULL;
		const char *release = NULL;
		size_t count = 0;

		KSYM_TRY_ALLOC(path);
		KSYM_TRY(ksym_folder_open(path, &dir));
		for (struct dirent *entry; dir && count < 2 && (entry = readdir(dir));)
			if (entry->d_name[0] != '.' && !count++)
				KSYM_TRY_ALLOC(release = ksym_file_cache_text(selection->file_cache,
									      "%s", entry->d_name));
		if (count == 1)
			selection->identity.release = release;
	}
	return NULL;
}

/* A vmlinux of another build suggests that the modules in its tree are of that build too. */
static bool holds_rejected_vmlinux(const struct ksym_selector *selector, const char *root)
{
	ksym_vec_for_each(verdict, &selector->verdicts)
		if (verdict->trust == KSYM_TRUST_REJECTED && !verdict->used &&
		    ksym_streq(verdict->kind, "vmlinux") && ksym_starts_with(verdict->path, root))
			return true;
	return false;
}

/* Whether it is known where a vmlinux was loaded. */
static bool is_placed(const struct ksym_selection *selection)
{
	if (selection->expected.ref_reloc_sym)
		return true;
	return ksym_is_standalone(selection)
		       ? !selection->identity.running && !ksym_best_list(selection)
		       : selection->symbol_opts->trust_symbols;
}

/* A guest's samples are collected only if some file was named for guests. */
static bool may_be_placed(const struct ksym_selection *selection)
{
	return ksym_is_unplaced_guest(selection) &&
	       (selection->given.root || selection->symbol_opts->guest_kaslr_offset);
}

static const char *why_unwanted(struct ksym_search *search, enum ksym_trust trust)
{
	const struct ksym_checked_source *list = ksym_best_list(search->selection);
	const struct ksym_placement *placement =
		&container_of(search, struct ksym_vmlinux_search, search)->placement;

	if (!is_placed(search->selection) && !placement->found) {
		search->reason = KSYM_REASON_UNPLACED;
		return *placement->check.why ? placement->check.why
					     : "nothing says where the kernel was loaded";
	}
	if (list && trust < list->trust && trust != KSYM_TRUST_REJECTED)
		return "not verified; a verified kallsyms is used instead";
	return NULL;
}

/* The files that the search has opened may disprove a source that was accepted before it. */
static struct ksym_error *recheck_sources(struct ksym_selector *selector,
					  struct ksym_vmlinux_search *vmlinux)
{
	const struct ksym_selection *selection = selector->selection;
	const struct ksym_checked_source *list = &selection->kallsyms_source;
	struct ksym_check_result check = { 0 };

	if (ksym_has_symbols(list) && list->trust != KSYM_TRUST_VERIFIED &&
	    ksym_expects_proven_id(&selection->expected))
		KSYM_TRY(ksym_vmlinux_find_local(vmlinux));
	if (ksym_has_symbols(list) && list->trust == KSYM_TRUST_UNREFUTED) {
		KSYM_TRY(ksym_check_by_vmlinux(list, vmlinux, &check));
		if (check.trust == KSYM_TRUST_REJECTED)
			return ksym_source_refute(selector, list, &check);
	}
	if (vmlinux->search.elf || !vmlinux->refutes_id || selection->snapshot.source)
		return NULL;

	check = ksym_check_result_make(KSYM_TRUST_REJECTED,
				       "its tree has the build id of a vmlinux that does not fit");
	for (size_t i = 0; i < selection->sysroot_count; i++) {
		const struct ksym_checked_source *tree = &selection->sysroots[i].checked;

		if (tree->source && tree->trust != KSYM_TRUST_REJECTED &&
		    ksym_build_id_equal(&tree->source->build_id, &selection->expected.build_id))
			KSYM_TRY(ksym_source_refute(selector, tree, &check));
	}
	return NULL;
}

struct ksym_error *ksym_try_vmlinux(struct ksym_selector *selector)
{
	struct ksym_selection *selection = selector->selection;
	const struct ksym_sysroot *given = ksym_find_sysroot(selection, selection->given.root);
	struct ksym_vmlinux_search vmlinux;
	const struct ksym_elf *elf;

	if (given)
		KSYM_TRY(guess_release(selection, given->root));
	ksym_vmlinux_search_init(&vmlinux, selection, KSYM_NEED_SYMBOLS, &selector->verdicts);
	vmlinux.search.why_unwanted = why_unwanted;
	KSYM_TRY(ksym_vmlinux_find_given(&vmlinux, given));
	if (!ksym_best_list(selection) && (is_placed(selection) || may_be_placed(selection)))
		KSYM_TRY(ksym_vmlinux_find(&vmlinux));
	KSYM_TRY(recheck_sources(selector, &vmlinux));

	elf = vmlinux.search.elf;
	selection->reason = vmlinux.search.reason;
	selection->tried_given_offset |= vmlinux.linked_stext != 0;
	for (struct ksym_sysroot *tree = selection->sysroots;
	     tree < selection->sysroots + selection->sysroot_count; tree++)
		tree->supplied = ksym_source_is_supplied(&tree->checked) &&
				 (elf || tree->checked.trust == KSYM_TRUST_VERIFIED ||
				  !holds_rejected_vmlinux(selector, tree->root));
	if (!elf)
		return NULL;

	selector->core =
		(struct ksym_core_source){ elf, vmlinux.kaslr_offset, vmlinux.search.trust };
	if (vmlinux.placement.found) {
		selection->expected.ref_reloc_sym = "_stext";
		selection->expected.address = vmlinux.linked_stext + vmlinux.kaslr_offset;
	}
	selection->identity.kaslr_offset = vmlinux.kaslr_offset;
	selection->identity.kaslr_offset_known = true;
	ksym_adopt_identity(selection, &elf->build_id, vmlinux.search.trust, vmlinux.release);
	if (selection->facts->role != KSYM_KERNEL_HOST || !selection->identity.arch->elf_machine)
		selection->identity.arch = ksym_arch_from_elf(elf->machine, elf->is_64);
	return NULL;
}
