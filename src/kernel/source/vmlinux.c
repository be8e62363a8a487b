// SPDX-License-Identifier: MIT
#include "kernel/source/vmlinux.h"

#include "kernel/verify/compare.h"
#include "kernel/verify/fit.h"
#include "symtab/banner.h"

/* Where distributions and builds put it. "%s" is the release. */
static const char *const places[] = {
	"vmlinux",
	"boot/vmlinux-%s",
	"boot/vmlinux",
	"usr/lib/debug/boot/vmlinux-%s",
	"usr/lib/debug/boot/vmlinux-%s.debug",
	"usr/lib/debug/lib/modules/%s/vmlinux",
	"usr/lib/debug/usr/lib/modules/%s/vmlinux.debug",
	"lib/modules/%s/build/vmlinux",
	"lib/modules/%s/vmlinux",
	"lib/modules/%s/vmlinux.xz",
	"boot/vmlinux-%s.gz",
	"boot/vmlinux-%s.xz",
};

/* A boot image must be unpacked and has no sizes, so these come after all of those. */
static const char *const boot_image_places[] = {
	"boot/vmlinuz-%s",	  "usr/lib/modules/%s/vmlinuz",
	"lib/modules/%s/vmlinuz", "boot/Image-%s",
	"boot/image-%s",	  "boot/kernel-%s",
	"boot/vmlinuz",		  "boot/Image",
};

struct scan {
	const char *ref_reloc_sym;
	struct ksym_text_bounds marks;
	struct ksym_elf_symbol banner;
	bool has_stext;
};

static void note_mark(uint64_t *mark, const struct ksym_elf_symbol *symbol, const char *name)
{
	if (!*mark && symbol->name[0] == name[0] && ksym_streq(symbol->name, name))
		*mark = symbol->value;
}

static void scan_symbol(struct scan *scan, const struct ksym_elf_symbol *symbol)
{
	const char *name = symbol->name;

	if (scan->ref_reloc_sym)
		note_mark(&scan->marks.ref_reloc_sym, symbol, scan->ref_reloc_sym);
	if (!scan->banner.name && name[0] == 'l' && ksym_streq(name, "linux_banner"))
		scan->banner = *symbol;
	if (name[0] != '_' || name[1] == '_')
		return;

	note_mark(&scan->marks.etext, symbol, "_etext");
	note_mark(&scan->marks.edata, symbol, "_edata");
	scan->has_stext |= ksym_streq(name, "_stext") || ksym_streq(name, "_text");
}

static bool is_complete(const struct scan *scan)
{
	return scan->has_stext && scan->marks.etext && scan->marks.edata && scan->banner.name &&
	       (!scan->ref_reloc_sym || scan->marks.ref_reloc_sym);
}

/* Scans from the end, where the global symbols are, and functions last: a marker rarely is one. */
static struct ksym_error *scan_symbols(const struct ksym_elf *elf, struct scan *scan)
{
	struct ksym_elf_symbols symbols;

	KSYM_TRY(ksym_elf_symbols_open(elf, SHT_SYMTAB, &symbols));
	for (int functions = 0; functions <= 1; functions++) {
		for (size_t i = symbols.count; i-- && !is_complete(scan);) {
			struct ksym_elf_symbol symbol = ksym_elf_symbol_at(&symbols, i);

			if ((symbol.type == STT_FUNC) == functions)
				scan_symbol(scan, &symbol);
		}
	}
	return NULL;
}

static struct ksym_error *read_release(struct ksym_vmlinux_search *vmlinux,
				       const struct ksym_elf *elf,
				       const struct ksym_elf_symbol *banner)
{
	struct ksym_cursor in = { 0 };
	const char *start;
	size_t len;

	vmlinux->release = NULL;
	if (banner->section) {
		const struct ksym_elf_section *section = &elf->sections.at[banner->section];

		in = ksym_elf_section_cursor(elf, section);
		ksym_cursor_take(&in, banner->value - section->address);
		in.left = KSYM_MIN(in.left, 256U);
	} else if (elf->is_boot_image) {
		/* Without CONFIG_KALLSYMS_ALL, no variable has a symbol. */
		in = ksym_cursor_make(elf->blob.data, elf->blob.size, false);
	}

	len = ksym_banner_release((const char *)in.at, in.left, &start);
	if (len)
		KSYM_TRY_ALLOC(vmlinux->release =
				       ksym_file_cache_text(vmlinux->search.selection->file_cache,
							    "%.*s", (int)len, start));
	return NULL;
}

/* For a file without a matching build id: compares it with the symbol list and the samples. */
static struct ksym_error *check_symbols(struct ksym_vmlinux_search *vmlinux,
					const struct ksym_elf *elf, struct ksym_check_result *check)
{
	const struct ksym_selection *selection = vmlinux->search.selection;
	const struct ksym_checked_source *list = ksym_best_list(selection);
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *symlist = NULL;
	bool testable = selection->expected.ref_reloc_sym && selection->facts->samples;
	enum ksym_agreement agreement;

	if (list && list->trust == KSYM_TRUST_REJECTED)
		list = NULL;
	if (!list && !testable)
		return NULL;
	if (!list || list->trust != KSYM_TRUST_VERIFIED)
		KSYM_TRY(ksym_kernel_samples_need(selection->facts, KSYM_SAMPLES_SOME));
	KSYM_TRY(ksym_symlist_of_elf(elf, NULL, &symlist));
	if (testable)
		KSYM_TRY(ksym_fit_elf(
			elf, NULL,
			(struct ksym_fit_subject){ selection->facts,
						   ksym_arch_from_elf(elf->machine, elf->is_64),
						   symlist, vmlinux->kaslr_offset },
			check));
	if (!list || check->trust == KSYM_TRUST_REJECTED)
		return NULL;

	KSYM_TRY(ksym_compare_symlists(ksym_core_list_of(list),
				       (struct ksym_core_list){ symlist, elf->path }, &agreement,
				       check));
	if (agreement == KSYM_AGREEMENT_NONE && list->fit != KSYM_FIT_PASSED)
		vmlinux->mismatch = *check;
	return NULL;
}

/* A build id proves the build, but not an offset. So the fit test decides for any file. */
static struct ksym_error *place_guest(struct ksym_vmlinux_search *vmlinux,
				      const struct ksym_elf *elf, struct ksym_check_result *check)
{
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *symlist = NULL;
	struct ksym_placement *placement = &vmlinux->placement;
	enum ksym_trust trust = check->trust;

	KSYM_TRY(ksym_symlist_of_elf(elf, NULL, &symlist));
	vmlinux->linked_stext = ksym_symlist_find(symlist, &symlist->symbols, "_stext");
	if (!vmlinux->linked_stext)
		return NULL;
	KSYM_TRY(ksym_place_guest(vmlinux->search.selection,
				  ksym_arch_from_elf(elf->machine, elf->is_64), symlist,
				  placement));
	vmlinux->kaslr_offset = placement->kaslr_offset;
	if ((placement->found || placement->check.trust == KSYM_TRUST_REJECTED) &&
	    trust >= KSYM_TRUST_UNREFUTED) {
		*check = placement->check;
		if (check->trust != KSYM_TRUST_REJECTED)
			check->trust = trust;
	}
	return NULL;
}

static struct ksym_error *verify(struct ksym_search *search, const struct ksym_elf *elf,
				 struct ksym_check_result *check)
{
	struct ksym_vmlinux_search *vmlinux = container_of(search, typeof(*vmlinux), search);
	const struct ksym_selection *selection = search->selection;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *damage = NULL;
	struct scan scan = { .ref_reloc_sym = selection->expected.ref_reloc_sym };

	vmlinux->placement = (struct ksym_placement){ 0 };
	*check = ksym_check_identity(&selection->expected, &elf->build_id, NULL);
	if (check->trust == KSYM_TRUST_REJECTED && !selection->symbol_opts->trust_symbols) {
		vmlinux->other_build = vmlinux->other_build ?: elf;
		return NULL;
	}

	damage = scan_symbols(elf, &scan);
	if (damage) {
		KSYM_TRY_ALLOC(ksym_error_code(damage) != ENOMEM);
		*check = ksym_check_result_make(KSYM_TRUST_NONE, "%s",
						ksym_error_clause(damage, elf->path));
		return NULL;
	}
	if (elf->type == ET_CORE) {
		*check = ksym_check_result_make(
			KSYM_TRUST_NONE, "it is a memory dump, not a vmlinux or a boot image");
		return NULL;
	}
	if (!scan.has_stext || (scan.ref_reloc_sym && !scan.marks.ref_reloc_sym)) {
		if (check->trust != KSYM_TRUST_REJECTED || scan.ref_reloc_sym)
			*check = ksym_check_result_make(
				KSYM_TRUST_NONE,
				"it lacks the symbol %s: it is stripped, or no kernel",
				scan.ref_reloc_sym ?: "_stext");
		return NULL;
	}

	KSYM_TRY(read_release(vmlinux, elf, &scan.banner));
	*check = ksym_check_identity(&selection->expected, &elf->build_id, vmlinux->release);
	ksym_check_elf(selection, elf, false, check);
	ksym_check_text(selection, &scan.marks, check);
	vmlinux->refutes_id |= check->trust == KSYM_TRUST_REJECTED &&
			       ksym_build_id_equal(&elf->build_id, &selection->expected.build_id);
	vmlinux->kaslr_offset = selection->expected.address - scan.marks.ref_reloc_sym;
	if (ksym_is_unplaced_guest(selection))
		return place_guest(vmlinux, elf, check);
	if (check->trust != KSYM_TRUST_UNREFUTED ||
	    ksym_was_rejected(search->verdicts, elf->path, check))
		return NULL;
	KSYM_TRY(check_symbols(vmlinux, elf, check));
	vmlinux->refutes_id |= check->fit.outcome == KSYM_FIT_FAILED &&
			       ksym_build_id_equal(&elf->build_id, &selection->expected.build_id);
	if (check->fit.outcome == KSYM_FIT_FAILED)
		vmlinux->other_build = vmlinux->other_build ?: elf;
	return NULL;
}

void ksym_vmlinux_search_init(struct ksym_vmlinux_search *vmlinux,
			      const struct ksym_selection *selection, enum ksym_need need,
			      struct ksym_verdicts *verdicts)
{
	*vmlinux = (struct ksym_vmlinux_search){
		.search = {
			.selection = selection,
			.kind = "vmlinux",
			.owner = "vmlinux",
			.need = need,
			.id = &selection->expected.build_id,
			.verify = verify,
			.verdicts = verdicts,
		},
	};
}

static struct ksym_error *find_in_tree(struct ksym_search *search, const char *root,
				       enum ksym_origin origin)
{
	const char *release = ksym_release_for_paths(search->selection);
	bool is_system = !root || ksym_streq(root, "/");

	for (size_t i = 0; i < ARRAY_SIZE(places) && !search->elf; i++) {
		bool has_release = strchr(places[i], '%');

		if (release || !has_release)
			KSYM_TRY(ksym_search_made(search, ksym_path_under(root, places[i], release),
						  is_system && !has_release ? KSYM_ORIGIN_FOUND
									    : origin));
	}
	return NULL;
}

/* On this machine, a name without the release leads to the newest kernel, not the recorded one. */
static struct ksym_error *find_boot_image(struct ksym_search *search, const char *root,
					  enum ksym_origin origin)
{
	const char *release = ksym_release_for_paths(search->selection);
	bool is_system = !root || ksym_streq(root, "/");

	if (search->need == KSYM_NEED_DEBUG)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(boot_image_places) && !search->elf; i++)
		if (strchr(boot_image_places[i], '%') ? release != NULL : !is_system)
			KSYM_TRY(ksym_search_made(
				search, ksym_path_under(root, boot_image_places[i], release),
				origin));
	return NULL;
}

static enum ksym_origin tree_origin(const struct ksym_sysroot *sysroot)
{
	return ksym_source_is_supplied(&sysroot->checked) ? KSYM_ORIGIN_SUPPLIED
							  : KSYM_ORIGIN_FOUND;
}

struct ksym_error *ksym_vmlinux_find_given(struct ksym_vmlinux_search *vmlinux,
					   const struct ksym_sysroot *sysroot)
{
	struct ksym_search *search = &vmlinux->search;
	const struct ksym_selection *selection = search->selection;

	if (selection->given.vmlinux)
		KSYM_TRY(ksym_search_file(search, selection->given.vmlinux, KSYM_ORIGIN_NAMED));
	return sysroot ? find_in_tree(search, sysroot->root, tree_origin(sysroot)) : NULL;
}

struct ksym_error *ksym_vmlinux_find_local(struct ksym_vmlinux_search *vmlinux)
{
	struct ksym_search *search = &vmlinux->search;
	const struct ksym_selection *selection = search->selection;
	bool on_system =
		search->id->size || (ksym_is_standalone(selection) && !selection->given.vmlinux);

	KSYM_TRY(ksym_vmlinux_find_given(vmlinux, NULL));
	for (size_t i = 0; i < selection->sysroot_count; i++)
		KSYM_TRY(find_in_tree(search, selection->sysroots[i].root,
				      tree_origin(&selection->sysroots[i])));

	/* Without a build id, nothing could verify a file in the other places. */
	if (search->id->size) {
		ksym_vec_for_each(path, &selection->symbol_opts->module_paths)
			if (!ksym_module_suffix(*path))
				KSYM_TRY(ksym_search_made(search, ksym_path_under(*path, "vmlinux"),
							  KSYM_ORIGIN_FOUND));
		KSYM_TRY(ksym_search_file(search, "vmlinux", KSYM_ORIGIN_FOUND));
		KSYM_TRY(ksym_search_by_id(search));
	}
	if (on_system)
		KSYM_TRY(find_in_tree(search, NULL, ksym_search_system_origin(search)));

	for (size_t i = 0; i < selection->sysroot_count; i++)
		KSYM_TRY(find_boot_image(search, selection->sysroots[i].root,
					 tree_origin(&selection->sysroots[i])));
	return on_system ? find_boot_image(search, NULL, ksym_search_system_origin(search)) : NULL;
}

struct ksym_error *ksym_vmlinux_find(struct ksym_vmlinux_search *vmlinux)
{
	KSYM_TRY(ksym_vmlinux_find_local(vmlinux));
	return ksym_search_servers(&vmlinux->search);
}
