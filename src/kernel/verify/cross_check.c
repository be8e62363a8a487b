// SPDX-License-Identifier: MIT
/* A symbol list has no build id. An unverified one is compared with files that have one. */
#include "kernel/source/sysfs.h"
#include "kernel/verify/compare.h"
#include "kernel/verify/source.h"

/* Leaves `*out` alone unless the file is a whole symbol list. */
static struct ksym_error *read_list(struct ksym_selector *selector, const char *path,
				    struct ksym_core_list *out)
{
	struct ksym_source *source;

	KSYM_TRY(ksym_source_get(selector,
				 &(struct ksym_source_paths){ &ksym_cache_source_ops, NULL, path },
				 &source));
	KSYM_TRY(ksym_source_read(source, true, selector->selection->symbol_opts->log));
	if (source->core && !source->cut_short)
		*out = (struct ksym_core_list){ source->core, source->paths.kallsyms };
	return NULL;
}

static struct ksym_error *read_tree_if_recorded(struct ksym_selector *selector, const char *root,
						struct ksym_core_list *out)
{
	struct ksym_source *tree;

	if (out->symlist || !root)
		return NULL;
	KSYM_TRY(ksym_source_get(
		selector, &(struct ksym_source_paths){ &ksym_cache_source_ops, root }, &tree));
	if (!ksym_build_id_equal(&tree->build_id, &selector->recorded->core.build_id))
		return NULL;
	return read_list(selector, tree->paths.kallsyms, out);
}

/* Finds a list that is known to be of the recorded build; last the slow /proc/kallsyms. */
static struct ksym_error *find_verified(struct ksym_selector *selector, struct ksym_core_list *out)
{
	const struct ksym_selection *selection = selector->selection;
	KSYM_AUTO(ksym_freep) char *path = NULL;
	struct ksym_source *cache;

	if (ksym_has_symbols(&selection->snapshot) &&
	    selection->snapshot.trust == KSYM_TRUST_VERIFIED) {
		*out = ksym_core_list_of(&selection->snapshot);
		return NULL;
	}

	if (selection->facts->kcore_dir) {
		KSYM_TRY_ALLOC(path = ksym_path_under(selection->facts->kcore_dir, "kallsyms"));
		KSYM_TRY(read_list(selector, path, out));
	} else {
		KSYM_TRY(ksym_cache_if_verified(selector, &cache));
		if (cache && !cache->cut_short)
			*out = (struct ksym_core_list){ cache->core, cache->paths.kallsyms };
	}
	if (selection->facts->role != KSYM_KERNEL_HOST)
		return NULL;
	KSYM_TRY(read_tree_if_recorded(selector, selection->symbol_opts->symfs, out));
	return read_tree_if_recorded(selector, selection->facts->running_root, out);
}

/* Rejects a copy of this machine's /proc/kallsyms, if this is not the recorded kernel. */
static struct ksym_error *check_by_running(struct ksym_selector *selector,
					   struct ksym_core_list list,
					   struct ksym_check_result *check)
{
	const struct ksym_expected *expected = &selector->selection->expected;
	const char *ref_reloc_sym = expected->ref_reloc_sym ?: "_stext";
	struct ksym_core_list own = { 0 };
	struct ksym_check_result identity, difference;
	enum ksym_agreement agreement;
	struct ksym_source *running;
	uint64_t address;

	KSYM_TRY(ksym_running_source(selector, &running));
	identity = ksym_check_identity(expected, &running->build_id, running->release);
	if (identity.trust != KSYM_TRUST_REJECTED)
		return NULL;

	KSYM_TRY(ksym_procfs_address(running->paths.root, ref_reloc_sym, &address));
	if (address &&
	    address == ksym_symlist_find(list.symlist, &list.symlist->symbols, ref_reloc_sym))
		KSYM_TRY(read_list(selector, running->paths.kallsyms, &own));
	if (!own.symlist)
		return NULL;

	KSYM_TRY(ksym_compare_symlists(own, list, &agreement, &difference));
	if (agreement == KSYM_AGREEMENT_FULL)
		*check = ksym_check_result_make(
			KSYM_TRUST_REJECTED, "it lists the running kernel: %.280s", identity.why);
	return NULL;
}

/* Without a recording, a copy of this boot's /proc/kallsyms can be held against the original. */
static struct ksym_error *check_by_original(struct ksym_selector *selector,
					    struct ksym_core_list list,
					    struct ksym_check_result *check)
{
	struct ksym_core_list original = { 0 };
	struct ksym_check_result difference;
	enum ksym_agreement agreement;
	struct ksym_source *running;
	uint64_t address;

	KSYM_TRY(ksym_running_source(selector, &running));
	KSYM_TRY(ksym_procfs_address(running->paths.root, "_stext", &address));
	if (address && !ksym_streq(list.source, running->paths.kallsyms) &&
	    address == ksym_symlist_find(list.symlist, &list.symlist->symbols, "_stext"))
		KSYM_TRY(read_list(selector, running->paths.kallsyms, &original));
	if (!original.symlist ||
	    ksym_symlist_find(list.symlist, &list.symlist->symbols, "_etext") !=
		    ksym_symlist_find(original.symlist, &original.symlist->symbols, "_etext"))
		return NULL;
	KSYM_TRY(ksym_compare_symlists(list, original, &agreement, &difference));
	if (agreement == KSYM_AGREEMENT_FULL)
		ksym_check_is_whole(list, original, check);
	return NULL;
}

struct ksym_error *ksym_check_by_lists(struct ksym_selector *selector,
				       const struct ksym_checked_source *list,
				       struct ksym_check_result *check)
{
	struct ksym_core_list own = ksym_core_list_of(list), verified = { 0 };
	enum ksym_agreement agreement;

	KSYM_TRY(find_verified(selector, &verified));
	if (!verified.symlist)
		return ksym_is_standalone(selector->selection)
			       ? check_by_original(selector, own, check)
			       : check_by_running(selector, own, check);

	/* Both ways: a function that the list lacks would get the name of the one before it. */
	KSYM_TRY(ksym_compare_symlists(own, verified, &agreement, check));
	if (check->trust != KSYM_TRUST_REJECTED)
		KSYM_TRY(ksym_compare_symlists(verified, own, &agreement, check));
	/* A snapshot may be of a vmlinux, which has a few symbols that kallsyms leaves out. */
	if (check->trust != KSYM_TRUST_REJECTED && !list->source->cut_short &&
	    !ksym_has_symbols(&selector->selection->snapshot))
		ksym_check_is_whole(own, verified, check);
	return NULL;
}

struct ksym_error *ksym_check_by_vmlinux(const struct ksym_checked_source *list,
					 const struct ksym_vmlinux_search *vmlinux,
					 struct ksym_check_result *check)
{
	const struct ksym_search *search = &vmlinux->search;
	const struct ksym_elf *elf = search->elf ?: vmlinux->other_build;
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *symlist = NULL;
	struct ksym_check_result difference;
	enum ksym_agreement agreement;

	/* A kallsyms with the recorded addresses outweighs any unverified vmlinux. */
	if (search->elf
		    ? search->trust != KSYM_TRUST_VERIFIED
		    : !list->delta && !ksym_source_has(list->source, KSYM_SOURCE_LINK_ADDRESSES))
		return NULL;
	if (!search->elf && vmlinux->mismatch.trust)
		*check = vmlinux->mismatch;
	if (!elf || check->trust == KSYM_TRUST_REJECTED)
		return NULL;

	KSYM_TRY(ksym_symlist_of_elf(elf, NULL, &symlist));
	KSYM_TRY(ksym_compare_symlists((struct ksym_core_list){ symlist, elf->path },
				       ksym_core_list_of(list), &agreement, &difference));
	/* A vmlinux that passed names the core, so a list that only lacks some of it does no harm.
	 */
	if (search->elf && agreement == KSYM_AGREEMENT_NONE)
		*check = difference;
	if (!search->elf && agreement == KSYM_AGREEMENT_FULL)
		*check = ksym_check_result_make(
			KSYM_TRUST_REJECTED, "it lists %.200s, which is another build", elf->path);
	return NULL;
}
