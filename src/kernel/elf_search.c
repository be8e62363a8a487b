// SPDX-License-Identifier: MIT
#include "kernel/elf_search.h"

#include "find/cache.h"
#include "find/debug_file.h"

static const char *const need_names[] = {
	[KSYM_NEED_SYMBOLS] = "symbol table",
	[KSYM_NEED_CODE] = "code",
	[KSYM_NEED_DEBUG] = "debug information",
};

static bool holds(const struct ksym_elf *elf, enum ksym_need need)
{
	ksym_vec_for_each(section, &elf->sections) {
		if (!ksym_elf_section_bytes(elf, section).size)
			continue;
		if (need == KSYM_NEED_SYMBOLS && section->type == SHT_SYMTAB)
			return true;
		if (need == KSYM_NEED_CODE && (section->flags & SHF_EXECINSTR))
			return true;
		if (need == KSYM_NEED_DEBUG && ksym_ends_with(section->name, "debug_info"))
			return true;
	}
	return false;
}

static struct ksym_error *consider(struct ksym_search *search, const struct ksym_elf *elf,
				   struct ksym_candidate candidate)
{
	struct ksym_check_result check;
	const char *unwanted;
	bool usable;

	KSYM_TRY(search->verify(search, elf, &check));
	/* A match with an unverified build id gives no verification, but ties the file to its tree.
	 */
	usable = ksym_source_is_usable(search->selection, candidate.origin, check.trust) ||
		 (check.trust == KSYM_TRUST_UNREFUTED &&
		  ksym_build_id_equal(&elf->build_id, search->id));

	if (!usable) {
		if (check.trust == KSYM_TRUST_UNREFUTED)
			check = ksym_check_result_make(check.trust,
						       "no build id to compare; name it to use it");
		else if (check.trust == KSYM_TRUST_NONE)
			ksym_reason_refine(&search->reason, holds(elf, KSYM_NEED_SYMBOLS)
								    ? KSYM_REASON_UNREADABLE
								    : KSYM_REASON_STRIPPED);
		else
			ksym_reason_refine(&search->reason, KSYM_REASON_REJECTED);
	} else if (!holds(elf, search->need)) {
		usable = false;
		check = ksym_check_result_make(check.trust, "it holds no %s",
					       need_names[search->need]);
		ksym_reason_refine(&search->reason, KSYM_REASON_STRIPPED);
	} else if (search->why_unwanted && (unwanted = search->why_unwanted(search, check.trust))) {
		usable = false;
		check = ksym_check_result_make(check.trust, "%s", unwanted);
	}

	KSYM_TRY(ksym_verdict_record(search->selection, search->verdicts, &candidate, &check,
				     usable));
	if (usable) {
		search->elf = elf;
		search->trust = check.trust;
	}
	return NULL;
}

static struct ksym_error *note_failure(struct ksym_search *search, struct ksym_candidate candidate,
				       const struct ksym_error *failure)
{
	bool missing = ksym_error_code(failure) == ENOENT;
	struct ksym_check_result check = ksym_check_result_make(
		KSYM_TRUST_NONE, "%s",
		missing ? "not found" : ksym_error_clause(failure, candidate.path));

	KSYM_TRY_ALLOC(ksym_error_code(failure) != ENOMEM);
	if (missing)
		candidate.origin = KSYM_ORIGIN_FOUND;
	else
		ksym_reason_refine(&search->reason, KSYM_REASON_UNREADABLE);
	return ksym_verdict_record(search->selection, search->verdicts, &candidate, &check, false);
}

struct ksym_error *ksym_search_file(struct ksym_search *search, const char *path,
				    enum ksym_origin origin)
{
	struct ksym_candidate candidate = { search->kind, path, origin };
	unsigned int flags = origin == KSYM_ORIGIN_NAMED ? KSYM_FILE_ANY_KIND : 0;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *failure = NULL;
	const struct ksym_elf *elf;

	if (search->elf)
		return NULL;
	failure = ksym_file_cache_elf(search->selection->file_cache, search->selection->symbol_opts,
				      path, flags, &elf);
	return failure ? note_failure(search, candidate, failure)
		       : consider(search, elf, candidate);
}

struct ksym_error *ksym_search_made(struct ksym_search *search, char *path, enum ksym_origin origin)
{
	KSYM_AUTO(ksym_freep) char *owned = path;

	KSYM_TRY_ALLOC(owned);
	return ksym_search_file(search, owned, origin);
}

struct ksym_error *ksym_search_by_id(struct ksym_search *search)
{
	static const enum ksym_cache_kind kinds[] = { KSYM_CACHE_ELF, KSYM_CACHE_DEBUG };
	const struct ksym_selection *selection = search->selection;

	if (search->elf || !search->id->size)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		char *path;

		KSYM_TRY(ksym_cache_find(selection->symbol_opts->buildid_dir, search->id, kinds[i],
					 &path));
		if (path)
			KSYM_TRY(ksym_search_made(search, path, KSYM_ORIGIN_FOUND));
	}
	for (size_t i = 0; i <= selection->sysroot_count; i++) {
		const char *root =
			i < selection->sysroot_count ? selection->sysroots[i].root : NULL;

		KSYM_TRY(ksym_search_made(search, ksym_debug_path_by_id(root, search->id),
					  KSYM_ORIGIN_FOUND));
	}
	return NULL;
}

static struct ksym_error *ask_servers(struct ksym_search *search, enum ksym_fetch_kind kind)
{
	const struct ksym_selection *selection = search->selection;
	struct ksym_candidate candidate = { search->kind, "debuginfod", KSYM_ORIGIN_FOUND };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *failure = NULL;
	enum ksym_reason reason = search->reason;
	const struct ksym_elf *elf;

	if (search->elf || !ksym_debuginfod_can_fetch(selection->symbol_opts, search->id))
		return NULL;
	failure = ksym_file_cache_fetch(selection->file_cache, selection->symbol_opts, search->id,
					kind, search->owner, &elf);
	if (!failure) {
		candidate.path = elf->path;
		return consider(search, elf, candidate);
	}

	/* A server that is down is no reason to call the file unreadable. */
	KSYM_TRY(note_failure(search, candidate, failure));
	search->reason = reason;
	return NULL;
}

/* To debuginfod a module is no executable, but an unstripped one is debug information. */
struct ksym_error *ksym_search_servers(struct ksym_search *search)
{
	if (search->need == KSYM_NEED_CODE)
		KSYM_TRY(ask_servers(search, KSYM_FETCH_CODE));
	return ask_servers(search, KSYM_FETCH_DEBUG);
}

const char *ksym_release_for_paths(const struct ksym_selection *selection)
{
	const char *release = selection->identity.release;

	return release && release[0] != '.' && !strchr(release, '/') ? release : NULL;
}

enum ksym_origin ksym_search_system_origin(const struct ksym_search *search)
{
	return ksym_is_standalone(search->selection) && !search->id->size ? KSYM_ORIGIN_SUPPLIED
									  : KSYM_ORIGIN_FOUND;
}

struct ksym_error *ksym_search_failure(const struct ksym_search *search)
{
	bool is_core = ksym_streq(search->kind, "vmlinux");
	bool is_guest = search->selection->facts->role == KSYM_KERNEL_GUEST;
	const struct ksym_option_names *names = ksym_option_names(search->selection->symbol_opts);
	const char *option = !is_core	? names->module_paths
			     : is_guest ? names->guest_vmlinux
					: names->vmlinux;
	const char *suffix = is_core ? "" : ".ko", *need = need_names[search->need];

	ksym_vec_for_each(verdict, search->verdicts)
		if (verdict->trust == KSYM_TRUST_REJECTED && !verdict->used)
			return ksym_error_coded(
				ENOENT, "no %s%s with %s fits (%s: %s); name one with %s",
				search->owner, suffix, need, verdict->path, verdict->why, option);
	if (is_core && search->need != KSYM_NEED_DEBUG)
		return ksym_error_coded(
			ENOENT,
			"no vmlinux with %s was found; name one, or the boot image, with %s", need,
			option);
	return ksym_error_coded(
		ENOENT, "no %s%s with %s was found; name one with %s, or install the debug package",
		search->owner, suffix, need, option);
}
