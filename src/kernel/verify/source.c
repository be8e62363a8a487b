// SPDX-License-Identifier: MIT
#include "kernel/verify/source.h"

#include "kernel/source/sysfs.h"
#include "kernel/verify/placement.h"

enum {
	/* Enough modules to tell one boot from another, where each costs a read of sysfs. */
	SYSFS_SAMPLES = 4,
	/* Any kernel has more functions than this, and about half of them are static. */
	MIN_FUNCTIONS = 1000,
	FUNCTIONS_PER_STATIC = 20,
	MAX_FUNCTION_SIZE = 64 << 10,
	MIN_HOLES = 2, /* one may lie before the init text */
};

static bool same_path(const char *given, const char *kept, const char *root)
{
	return given ? kept && ksym_streq(given, kept) : !kept || root;
}

struct ksym_error *ksym_source_get(struct ksym_selector *selector,
				   const struct ksym_source_paths *paths, struct ksym_source **out)
{
	struct ksym_sources *sources = selector->sources;

	ksym_vec_for_each(known, sources) {
		const struct ksym_source_paths *kept = &(*known)->paths;

		if (kept->ops == paths->ops && kept->kallsyms_named == paths->kallsyms_named &&
		    same_path(paths->root, kept->root, NULL) &&
		    same_path(paths->kallsyms, kept->kallsyms, kept->root) &&
		    same_path(paths->modules, kept->modules, kept->root)) {
			*out = *known;
			return NULL;
		}
	}
	KSYM_TRY_ALLOC(ksym_vec_reserve(sources, sources->len + 1));
	KSYM_TRY(ksym_source_new(paths, out));
	sources->at[sources->len++] = *out;
	return NULL;
}

void ksym_adopt_identity(struct ksym_selection *selection, const struct ksym_build_id *id,
			 enum ksym_trust trust, const char *release)
{
	if (trust == KSYM_TRUST_REJECTED)
		return;
	if (!selection->expected.build_id.size) {
		selection->identity.build_id = selection->expected.build_id = *id;
		selection->expected.id_trust = trust;
	}
	if (!selection->expected.release && release)
		selection->identity.release = selection->expected.release = release;
}

/* Sets `*code` to the address of the module's first code in the source, or 0. */
static struct ksym_error *find_module(const struct ksym_source *source, const char *name,
				      size_t *sysfs_budget, uint64_t *base, uint64_t *code)
{
	const struct ksym_symlist *symlist = ksym_source_module(source, name);
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *sysfs = NULL;

	*base = symlist ? symlist->base : 0;
	*code = ksym_module_first_code(symlist);
	if (*code || !source->paths.root || !*sysfs_budget || (source->modules.len && !symlist))
		return NULL;

	KSYM_TRY_ALLOC(sysfs = ksym_symlist_new(KSYM_SYMLIST_MODULE, name));
	KSYM_TRY(ksym_sysfs_module(source->paths.root, sysfs));
	*code = ksym_symlist_first_section(sysfs);
	*sysfs_budget -= *code != 0;
	return NULL;
}

/* Sets `same_boot`. Even without KASLR a reboot moves most modules; a reload moves only one. */
static struct ksym_error *compare_boots(const struct ksym_selector *selector, bool is_trusted,
					struct ksym_checked_source *checked)
{
	const struct ksym_source *source = checked->source;
	const struct ksym_arch *arch = selector->selection->identity.arch;
	size_t budget = source->modules.len && !arch->stubs_come_first ? 0 : SYSFS_SAMPLES;
	ptrdiff_t moved = 0;

	ksym_vec_for_each(module, selector->recorded->modules) {
		uint64_t base, code;

		if (!(*module)->start)
			continue;
		KSYM_TRY(find_module(source, (*module)->name, &budget, &base, &code));
		if (!base && arch->stub_sections && code - (*module)->start < (*module)->size)
			moved--;
		else if (code || (base && !arch->stubs_come_first))
			moved += ksym_module_delta(arch, base, code, (*module)->start) ? 1 : -1;
	}

	if (ksym_source_has(source, KSYM_SOURCE_LIVE))
		checked->same_boot =
			is_trusted || (source->paths.kallsyms_named &&
				       !ksym_has_booted_since(selector->selection->facts));
	else
		checked->same_boot =
			!ksym_source_has(source, KSYM_SOURCE_LINK_ADDRESSES) && moved <= 0;
	checked->same_boot &= !checked->delta;
	return NULL;
}

void ksym_source_check_text(const struct ksym_selection *selection,
			    struct ksym_checked_source *checked, struct ksym_check_result *check)
{
	const struct ksym_symlist *core = checked->source->core;
	const char *ref_reloc_sym = selection->expected.ref_reloc_sym;
	struct ksym_text_bounds marks = { 0 };

	if (!ref_reloc_sym)
		return;
	marks.ref_reloc_sym = ksym_symlist_find(core, &core->symbols, ref_reloc_sym);
	if (check->trust != KSYM_TRUST_VERIFIED) {
		marks.etext = ksym_symlist_find(core, &core->symbols, "_etext");
		marks.edata = ksym_symlist_find(core, &core->symbols, "_edata");
	}
	ksym_check_text(selection, &marks, check);
	if (marks.ref_reloc_sym)
		checked->delta = selection->expected.address - marks.ref_reloc_sym;
}

struct ksym_error *ksym_source_check_fit(const struct ksym_selection *selection,
					 struct ksym_checked_source *checked,
					 struct ksym_check_result *check)
{
	struct ksym_fit_subject subject = { selection->facts, selection->identity.arch,
					    checked->source->core, checked->delta };
	struct ksym_check_result tested = { KSYM_TRUST_UNREFUTED };

	/* A build id proves the build, but not a KASLR offset that is only assumed. */
	if (!selection->facts->samples || check->trust < KSYM_TRUST_UNREFUTED ||
	    (check->trust == KSYM_TRUST_VERIFIED && selection->expected.ref_reloc_sym))
		return NULL;
	KSYM_TRY(ksym_kernel_samples_need(selection->facts, KSYM_SAMPLES_SOME));
	ksym_fit_cover_core(&subject);
	KSYM_TRY(ksym_check_fit(&subject, &tested));
	checked->fit = tested.fit.outcome;
	if (check->trust == KSYM_TRUST_UNREFUTED || tested.trust == KSYM_TRUST_REJECTED)
		*check = tested;
	check->fit = tested.fit;
	return NULL;
}

void ksym_adopt_text_address(struct ksym_selection *selection, const struct ksym_symlist *core,
			     uint64_t delta)
{
	static const char *const names[] = { "_text", "_stext" };
	struct ksym_expected *expected = &selection->expected;

	for (size_t i = 0; i < ARRAY_SIZE(names) && !expected->ref_reloc_sym; i++) {
		expected->address = ksym_symlist_find(core, &core->symbols, names[i]);
		if (expected->address) {
			expected->ref_reloc_sym = names[i];
			expected->end = ksym_symlist_find(core, &core->symbols, "_etext");
			expected->address += delta;
			expected->end += expected->end ? delta : 0;
		}
	}
}

static struct ksym_error *accept_symbols(struct ksym_selector *selector,
					 struct ksym_checked_source *checked)
{
	struct ksym_selection *selection = selector->selection;
	const struct ksym_source *source = checked->source;

	if (source->cut_short)
		ksym_warn(selection->symbol_opts->log,
			  "%s: has no _etext, so it is probably cut short; copy it again",
			  checked->label);
	if (!selection->expected.ref_reloc_sym && !ksym_is_standalone(selection) &&
	    checked->fit != KSYM_FIT_PASSED && !checked->has_given_offset &&
	    !ksym_source_has(source, KSYM_SOURCE_WITH_SAMPLES))
		KSYM_TRY_ALLOC(checked->warning = ksym_file_cache_text(
				       selection->file_cache,
				       "%s: taken to be of the recorded boot, as the recording "
				       "does not say where the kernel was",
				       checked->label));
	ksym_adopt_text_address(selection, source->core, checked->delta);
	if (source->machine &&
	    (selection->facts->role != KSYM_KERNEL_HOST || !selection->identity.arch->elf_machine))
		selection->identity.arch = ksym_arch_from_uname(source->machine);
	return NULL;
}

/* Whether it has two _stext, as when a copy was appended to that of an earlier boot. */
static bool mixes_boots(const struct ksym_symlist *core)
{
	uint64_t first = ksym_symlist_find(core, &core->symbols, "_stext");

	for (size_t i = ksym_entries_from(&core->symbols, first + 1);
	     first && i < core->symbols.len; i++) {
		const char *name = ksym_symlist_name(core, &core->symbols.at[i]);

		if (name[0] == '_' && name[1] == 's' && ksym_streq(name, "_stext"))
			return true;
	}
	return false;
}

/* As after `grep " T "`. Each static function would get the name of the global one before it. */
static bool lacks_static_functions(const struct ksym_symlist *core)
{
	size_t functions = 0, statics = 0;

	ksym_vec_for_each(symbol, &core->symbols) {
		functions += ksym_entry_is_code(symbol);
		statics += !(symbol->flags &
			     (KSYM_SYMBOL_DATA | KSYM_SYMBOL_GLOBAL | KSYM_SYMBOL_WEAK));
		if (statics > core->symbols.len / FUNCTIONS_PER_STATIC)
			return false;
	}
	return functions >= MIN_FUNCTIONS && statics < functions / FUNCTIONS_PER_STATIC &&
	       ksym_symlist_find(core, &core->symbols, "start_kernel");
}

/*
 * As after `grep vfs_`: the bounds of the text are gone, and there are holes between the functions.
 * Symbols for padding, or holes that no function could fill, tell it from a short list that is
 * whole.
 */
static bool is_excerpt(const struct ksym_symlist *core)
{
	uint64_t last = 0;
	size_t holes = 0;

	if (ksym_symlist_text_start(core) || ksym_symlist_find(core, &core->symbols, "_etext"))
		return false;
	ksym_vec_for_each(symbol, &core->symbols) {
		const char *name = ksym_symlist_name(core, symbol);

		if (ksym_starts_with(name, "__pfx_") || ksym_starts_with(name, "__cfi_") ||
		    ksym_starts_with(name, "__ksymtab_"))
			return true;
		if (!ksym_entry_is_code(symbol))
			continue;
		holes += last && symbol->address - last > MAX_FUNCTION_SIZE;
		last = symbol->address;
	}
	return holes >= MIN_HOLES;
}

/* For a recording without a kernel map: why the source's addresses cannot stand in, or NULL. */
static const char *why_unable_to_place(const struct ksym_selection *selection,
				       const struct ksym_source *source)
{
	if (selection->expected.ref_reloc_sym || ksym_is_standalone(selection))
		return NULL;
	if (ksym_source_has(source, KSYM_SOURCE_LINK_ADDRESSES) &&
	    !ksym_is_unplaced_guest(selection))
		return "it has link-time addresses";
	if (ksym_source_has(source, KSYM_SOURCE_LIVE) && ksym_has_booted_since(selection->facts))
		return "it is of a later boot";
	return NULL;
}

/* Checks the symbols of a source whose identity passed. Returns the reason, should they fail. */
static enum ksym_reason check_symbols(const struct ksym_selection *selection, const char *release,
				      struct ksym_checked_source *checked,
				      struct ksym_check_result *check)
{
	const struct ksym_source *source = checked->source;
	const char *unable = why_unable_to_place(selection, source);

	if (!source->core) {
		*check = ksym_check_result_make(KSYM_TRUST_NONE, "%s", source->fault_text);
		return source->fault;
	}
	if (unable) {
		*check = ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"%s, and the recording does not say where the kernel was", unable);
		return KSYM_REASON_UNPLACED;
	}
	if (source->paths.kallsyms_named && mixes_boots(source->core)) {
		*check = ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"it has _stext at two addresses, so it mixes kernels or boots");
		return KSYM_REASON_UNREADABLE;
	}

	if (lacks_static_functions(source->core)) {
		*check = ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"it lacks the kernel's static functions, so it was filtered");
		return KSYM_REASON_UNREADABLE;
	}
	if (source->paths.kallsyms_named && is_excerpt(source->core)) {
		*check = ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"it lacks _stext, _etext and functions between its own, so it was filtered");
		return KSYM_REASON_UNREADABLE;
	}
	if (release)
		*check = ksym_check_identity(&selection->expected, &source->build_id, release);
	ksym_source_check_text(selection, checked, check);
	return KSYM_REASON_REJECTED;
}

/* The fit test, at the offset that the recording gives, or else the user or the samples. */
static struct ksym_error *place_and_test(struct ksym_selection *selection,
					 struct ksym_checked_source *checked,
					 struct ksym_check_result *check, enum ksym_reason *reason)
{
	const struct ksym_source *source = checked->source;
	bool is_linked = ksym_source_has(source, KSYM_SOURCE_LINK_ADDRESSES);
	bool is_unplaced =
		ksym_is_unplaced_guest(selection) && check->trust >= KSYM_TRUST_UNREFUTED;
	struct ksym_placement placement;
	uint64_t given;

	if (is_unplaced && (is_linked || source->has_kaslr_offset) &&
	    ksym_guest_kaslr_offset(selection->symbol_opts, &given)) {
		selection->tried_given_offset = checked->has_given_offset = true;
		checked->delta = given - source->kaslr_offset;
	}
	if (!is_unplaced || !is_linked) {
		KSYM_TRY(ksym_source_check_fit(selection, checked, check));
		return ksym_source_has(source, KSYM_SOURCE_MOMENT)
			       ? ksym_check_dump_boot(selection, checked, check)
			       : NULL;
	}

	KSYM_TRY(ksym_place_guest(selection, selection->identity.arch, source->core, &placement));
	*check = placement.check;
	checked->delta = placement.kaslr_offset;
	checked->fit = check->fit.outcome;
	if (!placement.found && check->trust != KSYM_TRUST_REJECTED) {
		check->trust = KSYM_TRUST_REJECTED;
		*reason = KSYM_REASON_UNPLACED;
	}
	return NULL;
}

static struct ksym_candidate candidate_for(const struct ksym_source_spec *spec,
					   const struct ksym_source_paths *paths)
{
	if (!spec->for_symbols)
		return (struct ksym_candidate){ paths->root ? "tree" : "modules",
						paths->root ?: paths->modules, spec->origin };
	return (struct ksym_candidate){ paths->ops->name, paths->kallsyms, spec->origin };
}

static void set_verified(struct ksym_check_result *check, const char *why)
{
	struct ksym_check_result verified =
		ksym_check_result_make(KSYM_TRUST_VERIFIED, "%s%s%s", why,
				       check->fit.outcome == KSYM_FIT_PASSED ? ", and " : "",
				       check->fit.outcome == KSYM_FIT_PASSED ? check->why : "");

	verified.fit = check->fit;
	*check = verified;
}

struct ksym_error *ksym_source_check(struct ksym_selector *selector,
				     const struct ksym_source_spec *spec,
				     struct ksym_checked_source *out)
{
	struct ksym_selection *selection = selector->selection;
	enum ksym_origin origin =
		spec->trusted_because || spec->must_fit ? KSYM_ORIGIN_SUPPLIED : spec->origin;
	enum ksym_reason reason = KSYM_REASON_REJECTED;
	struct ksym_checked_source checked = { 0 };
	struct ksym_candidate candidate;
	struct ksym_check_result check;
	bool usable;

	KSYM_TRY(ksym_source_get(selector, &spec->paths, &checked.source));
	candidate = candidate_for(spec, &checked.source->paths);
	checked.label = candidate.path;
	check = ksym_check_identity(&selection->expected, &checked.source->build_id,
				    checked.source->release);
	usable = ksym_source_is_usable(selection, origin, check.trust);
	checked.trust = check.trust;

	if (usable)
		KSYM_TRY(ksym_source_read(checked.source, spec->for_symbols,
					  selection->symbol_opts->log));
	if (usable && spec->for_symbols) {
		reason = check_symbols(selection, spec->release, &checked, &check);
		if (!spec->trusted_because || spec->must_fit)
			KSYM_TRY(place_and_test(selection, &checked, &check, &reason));
		if (check.trust == KSYM_TRUST_UNREFUTED && !spec->trusted_because &&
		    !spec->must_fit)
			KSYM_TRY(ksym_check_by_lists(selector, &checked, &check));
		checked.trust = check.trust ?: checked.trust;
	}
	if (spec->trusted_because && checked.trust == KSYM_TRUST_UNREFUTED) {
		checked.trust = KSYM_TRUST_VERIFIED;
		if (check.trust)
			set_verified(&check, spec->trusted_because);
	}
	if (checked.trust != KSYM_TRUST_REJECTED &&
	    ksym_was_rejected(&selector->verdicts, checked.label, &check)) {
		checked.trust = check.trust;
		reason = KSYM_REASON_REJECTED;
	}

	origin = checked.fit == KSYM_FIT_PASSED ? KSYM_MAX(spec->origin, KSYM_ORIGIN_SUPPLIED)
						: spec->origin;
	usable = ksym_source_is_usable(selection, origin, check.trust);
	if (reason == KSYM_REASON_NO_SYMBOLS)
		candidate.origin = KSYM_ORIGIN_FOUND;
	if (!usable &&
	    (origin != KSYM_ORIGIN_FOUND || !check.trust || checked.fit == KSYM_FIT_FAILED))
		ksym_reason_refine(&selection->module_reason, reason);
	KSYM_TRY(ksym_verdict_record(selection, &selector->verdicts, &candidate, &check, usable));

	/* A tree with an unusable kallsyms may still give the identity and the modules. */
	*out = (struct ksym_checked_source){ 0 };
	if (!ksym_source_is_usable(selection, origin, checked.trust))
		return NULL;
	KSYM_TRY_ALLOC(checked.why = ksym_file_cache_text(selection->file_cache, "%s", check.why));
	KSYM_TRY(compare_boots(selector, spec->trusted_because, &checked));
	if (spec->for_symbols && checked.source->core)
		KSYM_TRY(accept_symbols(selector, &checked));
	ksym_adopt_identity(selection, &checked.source->build_id, checked.trust,
			    checked.source->release);
	*out = checked;
	return NULL;
}

struct ksym_error *ksym_source_refute(struct ksym_selector *selector,
				      const struct ksym_checked_source *checked,
				      const struct ksym_check_result *check)
{
	selector->start_over = true;
	return ksym_file_cache_verdict(selector->selection->file_cache, &selector->verdicts,
				       (struct ksym_verdict){ checked->source->paths.ops->name,
							      checked->label, check->trust, false,
							      check->why, check->fit });
}

const struct ksym_sysroot *ksym_find_sysroot(const struct ksym_selection *selection,
					     const char *root)
{
	struct stat wanted, info;

	if (!root || stat(root, &wanted))
		return NULL;
	for (size_t i = 0; i < selection->sysroot_count; i++)
		if (!stat(selection->sysroots[i].root, &info) && info.st_dev == wanted.st_dev &&
		    info.st_ino == wanted.st_ino)
			return &selection->sysroots[i];
	return NULL;
}

struct ksym_error *ksym_source_try(struct ksym_selector *selector,
				   const struct ksym_source_spec *spec)
{
	struct ksym_selection *selection = selector->selection;
	const char *root = spec->paths.root;
	struct ksym_checked_source checked;

	KSYM_TRY(ksym_source_check(selector, spec, &checked));
	if (checked.source && spec->for_symbols &&
	    (checked.source->core ||
	     (checked.source->modules.len && !selection->kallsyms_source.source)))
		selection->kallsyms_source = checked;
	if (!root || ksym_find_sysroot(selection, root))
		return NULL;

	KSYM_TRY_ALLOC(root = ksym_file_cache_text(selection->file_cache, "%s", root));
	selection->sysroots[selection->sysroot_count++] =
		(struct ksym_sysroot){ root, .checked = checked };
	return NULL;
}
