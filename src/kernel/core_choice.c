// SPDX-License-Identifier: MIT
#include "kernel/core_choice.h"

#include "kernel/cross_check.h"
#include "locate/path.h"

/* A tree that does not say its release may still hold the modules of only one. */
static struct ksym_error *guess_release(struct ksym_findings *found, const char *root)
{
	static const char *const folders[] = { "lib/modules", "usr/lib/debug/lib/modules" };

	for (size_t i = 0; i < ARRAY_SIZE(folders) && !found->identity.release; i++) {
		KSYM_AUTO(ksym_freep) char *path = ksym_path_under(root, "%s", folders[i]);
		KSYM_AUTO(closedirp) DIR *folder = NULL;
		const char *release = NULL;
		size_t count = 0;

		KSYM_TRY_ALLOC(path);
		KSYM_TRY(ksym_folder_open(path, &folder));
		for (struct dirent *entry; folder && count < 2 && (entry = readdir(folder));)
			if (entry->d_name[0] != '.' && !count++)
				KSYM_TRY_ALLOC(release = ksym_shelf_text(found->shelf, "%s",
									 entry->d_name));
		if (count == 1)
			found->identity.release = release;
	}
	return NULL;
}

static struct ksym_error *hear_system_maps(struct ksym_hearing *hearing, const char *root)
{
	static const char *const places[] = {
		"usr/lib/debug/boot/System.map-%s",
		"boot/System.map-%s",
		"lib/modules/%s/build/System.map",
		"lib/modules/%s/System.map",
	};
	struct ksym_findings *found = hearing->found;

	for (size_t i = 0;
	     i < ARRAY_SIZE(places) && ksym_release_for_paths(found) && !ksym_has_listing(found);
	     i++) {
		KSYM_AUTO(ksym_freep)
		char *path = ksym_path_under(root, places[i], found->identity.release);

		KSYM_TRY_ALLOC(path);
		KSYM_TRY(ksym_summon(hearing,
				     &(struct ksym_summons){
					     .paths = { KSYM_WITNESS_SYSTEM_MAP, NULL, path },
					     .origin = KSYM_ORIGIN_SUPPLIED,
					     .for_symbols = true,
				     }));
	}
	return NULL;
}

/* A vmlinux of another build shows that the modules beside it are of that build, too. */
static void distrust_trees(struct ksym_hearing *hearing)
{
	struct ksym_findings *found = hearing->found;

	for (struct ksym_tree *tree = found->trees; tree < found->trees + found->tree_count; tree++)
		ksym_vec_for_each(verdict, &hearing->verdicts)
			if (verdict->trust == KSYM_TRUST_REJECTED && !verdict->used &&
			    ksym_streq(verdict->kind, "vmlinux") &&
			    tree->testimony.trust != KSYM_TRUST_VERIFIED &&
			    ksym_starts_with(verdict->path, tree->root))
				tree->supplied = false;
}

/* The build id came from a tree, and the vmlinux with that id is not the kernel that ran. */
static void disown_identity(struct ksym_findings *found)
{
	for (struct ksym_tree *tree = found->trees; tree < found->trees + found->tree_count;
	     tree++) {
		const struct ksym_witness *witness = tree->testimony.witness;

		if (!witness || !ksym_build_id_equal(&witness->build_id, &found->expected.build_id))
			continue;
		if (found->listing.witness == witness)
			found->listing = (struct ksym_testimony){ 0 };
		*tree = (struct ksym_tree){ .root = tree->root };
	}
	found->identity.build_id = found->expected.build_id = (struct ksym_build_id){ 0 };
	ksym_reason_refine(&found->module_reason, KSYM_REASON_REJECTED);
}

static void use_vmlinux(struct ksym_findings *found, const struct ksym_vmlinux_search *vmlinux,
			struct ksym_core_source *source)
{
	const struct ksym_elf *elf = vmlinux->search.elf;

	source->elf = elf;
	source->slide = found->identity.slide = vmlinux->slide;
	source->trust = vmlinux->search.trust;
	found->identity.slide_known = true;
	ksym_adopt_identity(found, &elf->build_id, source->trust, vmlinux->release);
	if (found->facts->role != KSYM_KERNEL_HOST || !found->identity.arch->elf_machine)
		found->identity.arch = ksym_arch_from_elf(elf->machine, elf->is_64);
}

static struct ksym_error *set_aside(struct ksym_hearing *hearing, const struct ksym_search *search,
				    const char *why)
{
	ksym_vec_for_each(verdict, &hearing->verdicts)
		if (verdict->used && ksym_streq(verdict->kind, "vmlinux"))
			verdict->used = false;
	return ksym_shelf_verdict(
		hearing->found->shelf, &hearing->verdicts,
		(struct ksym_verdict){ "vmlinux", search->elf->path, search->trust, false, why });
}

/* Its tree goes with it, and so does the kernel's place if nothing else gave that. */
static void dismiss_listing(struct ksym_hearing *hearing)
{
	struct ksym_findings *found = hearing->found;

	for (struct ksym_tree *tree = found->trees; tree < found->trees + found->tree_count; tree++)
		if (tree->testimony.witness == found->listing.witness)
			*tree = (struct ksym_tree){ .root = tree->root };
	found->listing = (struct ksym_testimony){ 0 };
	ksym_reason_refine(&found->module_reason, KSYM_REASON_REJECTED);

	if (!hearing->recorded->core.anchor && !ksym_has_symbols(&found->snapshot)) {
		found->expected.anchor = NULL;
		found->expected.address = found->expected.end = 0;
	}
}

static struct ksym_error *review_listing(struct ksym_hearing *hearing,
					 struct ksym_vmlinux_search *vmlinux)
{
	struct ksym_findings *found = hearing->found;
	struct ksym_testimony *list = &found->listing;
	struct ksym_candidate candidate = { ksym_list_kind(&list->witness->paths), list->source,
					    KSYM_ORIGIN_SUPPLIED };
	struct ksym_ruling ruling = { list->trust };
	bool admitted;

	if (ksym_expects_proven_id(&found->expected))
		KSYM_TRY(ksym_vmlinux_find_local(vmlinux));
	KSYM_TRY(ksym_check_by_vmlinux(list, vmlinux, &ruling));
	if (ruling.trust != KSYM_TRUST_REJECTED)
		return NULL;

	list->trust = ruling.trust;
	admitted = ksym_judge_admits(found, candidate.origin, ruling.trust);
	if (!admitted)
		dismiss_listing(hearing);
	return ksym_judge_record(found, &hearing->verdicts, &candidate, &ruling, admitted);
}

/* Whether it is known where a vmlinux would lie. */
static bool is_placed(const struct ksym_findings *found)
{
	if (found->expected.anchor)
		return true;
	return ksym_is_standalone(found) ? !found->identity.running && !ksym_has_listing(found)
					 : found->sources->trust_symbols;
}

static struct ksym_error *seek_vmlinux(struct ksym_hearing *hearing, const struct ksym_tree *tree,
				       struct ksym_vmlinux_search *vmlinux)
{
	struct ksym_findings *found = hearing->found;

	if (tree)
		KSYM_TRY(guess_release(found, tree->root));
	ksym_vmlinux_search_init(vmlinux, found, KSYM_NEED_SYMBOLS, &hearing->verdicts);
	KSYM_TRY(ksym_vmlinux_find_given(vmlinux, tree));
	if (!ksym_has_listing(found) && is_placed(found))
		KSYM_TRY(ksym_vmlinux_find(vmlinux));
	if (ksym_has_symbols(&found->listing) && found->listing.trust == KSYM_TRUST_UNREFUTED)
		KSYM_TRY(review_listing(hearing, vmlinux));

	if (!vmlinux->search.elf)
		distrust_trees(hearing);
	if (!vmlinux->search.elf && vmlinux->refutes_id && !found->snapshot.witness)
		disown_identity(found);
	return NULL;
}

struct ksym_error *ksym_choose_core(struct ksym_hearing *hearing, const struct ksym_tree *tree,
				    struct ksym_core_source *source)
{
	struct ksym_findings *found = hearing->found;
	struct ksym_vmlinux_search vmlinux;
	struct ksym_search *search = &vmlinux.search;
	const struct ksym_testimony *list;

	KSYM_TRY(seek_vmlinux(hearing, tree, &vmlinux));
	list = ksym_best_list(found);
	if (search->elf && !is_placed(found)) {
		search->reason = KSYM_REASON_UNPLACED;
		KSYM_TRY(set_aside(hearing, search, "nothing says where the kernel was loaded"));
	} else if (search->elf && list && search->trust < list->trust &&
		   search->trust != KSYM_TRUST_REJECTED) {
		KSYM_TRY(set_aside(hearing, search,
				   "a symbol list with a surer identity is at hand"));
	} else if (search->elf) {
		use_vmlinux(found, &vmlinux, source);
	}
	found->reason = search->reason;

	if (!source->elf && !list && tree && tree->supplied)
		KSYM_TRY(hear_system_maps(hearing, tree->root));
	source->testimony = ksym_best_list(found);
	if (source->testimony && !source->elf)
		source->trust = source->testimony->trust;
	return NULL;
}
