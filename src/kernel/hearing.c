// SPDX-License-Identifier: MIT
#include "kernel/hearing.h"

#include <ctype.h>
#include <fnmatch.h>

#include "kernel/cross_check.h"
#include "kernel/sysfs.h"

enum {
	/* Enough modules to tell one boot from another, where each costs a folder of sysfs. */
	SYSFS_SAMPLES = 4,
};

static bool same_path(const char *given, const char *kept, const char *root)
{
	return given ? kept && ksym_streq(given, kept) : !kept || root;
}

struct ksym_error *ksym_hearing_call(struct ksym_hearing *hearing,
				     const struct ksym_witness_paths *paths,
				     struct ksym_witness **out)
{
	struct ksym_witnesses *witnesses = hearing->witnesses;

	ksym_vec_for_each(known, witnesses) {
		const struct ksym_witness_paths *kept = &(*known)->paths;

		if (kept->kind == paths->kind && kept->kallsyms_named == paths->kallsyms_named &&
		    same_path(paths->root, kept->root, NULL) &&
		    same_path(paths->kallsyms, kept->kallsyms, kept->root) &&
		    same_path(paths->modules, kept->modules, kept->root)) {
			*out = *known;
			return NULL;
		}
	}
	KSYM_TRY_ALLOC(ksym_vec_reserve(witnesses, witnesses->len + 1));
	KSYM_TRY(ksym_witness_new(paths, out));
	witnesses->at[witnesses->len++] = *out;
	return NULL;
}

void ksym_adopt_identity(struct ksym_findings *found, const struct ksym_build_id *id,
			 enum ksym_trust trust, const char *release)
{
	if (trust == KSYM_TRUST_REJECTED)
		return;
	if (!found->expected.build_id.size) {
		found->identity.build_id = found->expected.build_id = *id;
		found->expected.id_trust = trust;
	}
	if (!found->expected.release && release)
		found->identity.release = found->expected.release = release;
}

/* Sets `*code` to where the witness has the module's first code, or 0. */
static struct ksym_error *find_module(const struct ksym_witness *witness, const char *name,
				      size_t *sysfs_budget, uint64_t *base, uint64_t *code)
{
	const struct ksym_unit *unit = ksym_witness_module(witness, name);
	KSYM_AUTO(ksym_unit_freep) struct ksym_unit *sysfs = NULL;

	*base = unit ? unit->base : 0;
	*code = ksym_unit_first_code(unit, *base, UINT64_MAX);
	if (*code || !witness->paths.root || !*sysfs_budget || (witness->modules.len && !unit))
		return NULL;

	KSYM_TRY_ALLOC(sysfs = ksym_unit_new(KSYM_UNIT_MODULE, name));
	KSYM_TRY(ksym_sysfs_module(witness->paths.root, sysfs));
	*code = ksym_unit_first_section(sysfs);
	*sysfs_budget -= *code != 0;
	return NULL;
}

/* Without KASLR the core never moves, but most modules do. A reload moves only one. */
static struct ksym_error *compare_boots(const struct ksym_hearing *hearing,
					struct ksym_testimony *testimony)
{
	const struct ksym_witness *witness = testimony->witness;
	const struct ksym_arch *arch = hearing->found->identity.arch;
	size_t budget = witness->modules.len && !arch->stubs_come_first ? 0 : SYSFS_SAMPLES;
	ptrdiff_t moved = 0;

	ksym_vec_for_each(module, hearing->recorded->modules) {
		uint64_t base, code;

		if (!(*module)->start)
			continue;
		KSYM_TRY(find_module(witness, (*module)->name, &budget, &base, &code));
		if (!base && arch->stub_sections && code - (*module)->start < (*module)->size)
			moved--;
		else if (code || (base && !arch->stubs_come_first))
			moved += ksym_module_shift(arch, base, code, (*module)->start) ? 1 : -1;
	}

	if (witness->paths.kind == KSYM_WITNESS_RUNNING)
		testimony->same_boot = hearing->found->identity.running ||
				       (witness->paths.kallsyms_named &&
					!ksym_has_booted_since(hearing->found->facts->recorded_at));
	else
		testimony->same_boot = witness->paths.kind != KSYM_WITNESS_SYSTEM_MAP && moved <= 0;
	testimony->same_boot &= !testimony->shift;
	return NULL;
}

static void judge_symbols(const struct ksym_findings *found, struct ksym_testimony *testimony,
			  struct ksym_ruling *ruling)
{
	const struct ksym_unit *core = testimony->witness->core;
	const char *anchor = found->expected.anchor;
	struct ksym_landmarks marks = { 0 };

	if (!anchor)
		return;
	marks.anchor = ksym_unit_find(core, &core->symbols, anchor);
	if (ruling->trust != KSYM_TRUST_VERIFIED) {
		marks.etext = ksym_unit_find(core, &core->symbols, "_etext");
		marks.edata = ksym_unit_find(core, &core->symbols, "_edata");
	}
	ksym_judge_text(found, &marks, ruling);
	if (marks.anchor)
		testimony->shift = found->expected.address - marks.anchor;
}

/* With no map of the kernel in the recording, a list of the same boot tells where it was. */
static void adopt_place(struct ksym_findings *found, const struct ksym_unit *core)
{
	static const char *const anchors[] = { "_text", "_stext" };
	struct ksym_expected *expected = &found->expected;

	for (size_t i = 0; i < ARRAY_SIZE(anchors) && !expected->anchor; i++) {
		expected->address = ksym_unit_find(core, &core->symbols, anchors[i]);
		if (expected->address) {
			expected->anchor = anchors[i];
			expected->end = ksym_unit_find(core, &core->symbols, "_etext");
		}
	}
}

static struct ksym_error *accept_symbols(struct ksym_hearing *hearing,
					 struct ksym_testimony *testimony)
{
	struct ksym_findings *found = hearing->found;
	const struct ksym_witness *witness = testimony->witness;

	if (witness->cut_short)
		ksym_warn(found->sources->notes,
			  "%s: has no _etext, so it is probably cut short; copy it again",
			  testimony->source);
	if (!found->expected.anchor && !ksym_is_standalone(found) &&
	    witness->paths.kind != KSYM_WITNESS_KCORE_DIR)
		KSYM_TRY_ALLOC(testimony->caveat = ksym_shelf_text(
				       found->shelf,
				       "%s: taken to be of the recorded boot, as the recording "
				       "does not say where the kernel was",
				       testimony->source));
	adopt_place(found, witness->core);
	return NULL;
}

/* As when a copy was appended to that of an earlier boot. */
static bool mixes_boots(const struct ksym_unit *core)
{
	uint64_t first = ksym_unit_find(core, &core->symbols, "_stext");

	for (size_t i = ksym_entries_from(&core->symbols, first + 1);
	     first && i < core->symbols.len; i++) {
		const char *name = ksym_entry_name(core, &core->symbols.at[i]);

		if (name[0] == '_' && name[1] == 's' && ksym_streq(name, "_stext"))
			return true;
	}
	return false;
}

/* The RELEASE of "System.map-RELEASE", if that is neither `recorded` nor short for it. */
static const char *other_release_in_name(const char *path, const char *recorded)
{
	const char *release = strchr(ksym_basename(path), '-');
	size_t same = 0;

	if (!recorded || !release || fnmatch("[1-9].[0-9]*.[0-9]*", ++release, 0))
		return NULL;
	while (release[same] && release[same] == recorded[same])
		same++;
	if (isdigit((unsigned char)recorded[same]))
		return release;
	/* An extension may follow, such as ".gz". */
	return !release[same] || !fnmatch(".[a-z]*", release + same, 0) ? NULL : release;
}

/* Why a list cannot place a kernel that the recording does not place, or NULL. */
static const char *why_unable_to_place(const struct ksym_findings *found,
				       const struct ksym_witness *witness)
{
	if (found->expected.anchor || ksym_is_standalone(found))
		return NULL;
	if (witness->paths.kind == KSYM_WITNESS_SYSTEM_MAP)
		return "it has link-time addresses";
	if (witness->paths.kind == KSYM_WITNESS_RUNNING &&
	    ksym_has_booted_since(found->facts->recorded_at))
		return "it is of a later boot";
	return NULL;
}

/* Rules on the symbols of a witness whose identity has passed. */
static enum ksym_reason rule_on_symbols(const struct ksym_findings *found,
					struct ksym_testimony *testimony,
					struct ksym_ruling *ruling)
{
	const struct ksym_witness *witness = testimony->witness;
	const char *unable = why_unable_to_place(found, witness), *release = NULL;

	if (!witness->core) {
		*ruling = ksym_rule(KSYM_TRUST_NONE, "%s", witness->fault_text);
		return witness->fault;
	}
	if (unable) {
		*ruling = ksym_rule(KSYM_TRUST_REJECTED,
				    "%s, and the recording does not say where the kernel was",
				    unable);
		return KSYM_REASON_UNPLACED;
	}
	if (witness->paths.kallsyms_named && mixes_boots(witness->core)) {
		*ruling = ksym_rule(KSYM_TRUST_REJECTED,
				    "it has _stext at two addresses, so it mixes kernels or boots");
		return KSYM_REASON_UNREADABLE;
	}

	if (witness->paths.kind == KSYM_WITNESS_SYSTEM_MAP)
		release = other_release_in_name(witness->paths.kallsyms, found->expected.release);
	if (release)
		*ruling = ksym_judge_identity(&found->expected, &witness->build_id, release);
	judge_symbols(found, testimony, ruling);
	return KSYM_REASON_REJECTED;
}

static struct ksym_candidate candidate_for(const struct ksym_summons *summons,
					   const struct ksym_witness_paths *paths)
{
	if (!summons->for_symbols)
		return (struct ksym_candidate){ paths->root ? "tree" : "modules",
						paths->root ?: paths->modules, summons->origin };
	return (struct ksym_candidate){ ksym_list_kind(paths), paths->kallsyms, summons->origin };
}

struct ksym_error *ksym_hear(struct ksym_hearing *hearing, const struct ksym_summons *summons,
			     struct ksym_testimony *out)
{
	struct ksym_findings *found = hearing->found;
	enum ksym_origin origin = summons->vouched ? KSYM_ORIGIN_SUPPLIED : summons->origin;
	enum ksym_reason reason = KSYM_REASON_REJECTED;
	struct ksym_testimony testimony = { 0 };
	struct ksym_candidate candidate;
	struct ksym_ruling ruling;
	bool admitted;

	KSYM_TRY(ksym_hearing_call(hearing, &summons->paths, &testimony.witness));
	candidate = candidate_for(summons, &testimony.witness->paths);
	testimony.source = candidate.path;
	ruling = ksym_judge_identity(&found->expected, &testimony.witness->build_id,
				     testimony.witness->release);
	admitted = ksym_judge_admits(found, origin, ruling.trust);
	testimony.trust = ruling.trust;

	if (admitted)
		KSYM_TRY(ksym_witness_read(testimony.witness, summons->for_symbols,
					   found->sources->notes));
	if (admitted && summons->for_symbols) {
		reason = rule_on_symbols(found, &testimony, &ruling);
		if (ruling.trust == KSYM_TRUST_UNREFUTED && !summons->vouched)
			KSYM_TRY(ksym_check_by_lists(hearing, &testimony, &ruling));
		testimony.trust = ruling.trust ?: testimony.trust;
	}
	if (summons->vouched && testimony.trust == KSYM_TRUST_UNREFUTED) {
		testimony.trust = KSYM_TRUST_VERIFIED;
		if (ruling.trust)
			ruling = ksym_rule(KSYM_TRUST_VERIFIED, "%s", summons->vouched);
	}

	admitted = ksym_judge_admits(found, summons->origin, ruling.trust);
	if (reason == KSYM_REASON_NO_SYMBOLS)
		candidate.origin = KSYM_ORIGIN_FOUND;
	if (!admitted && (summons->origin != KSYM_ORIGIN_FOUND || !ruling.trust))
		ksym_reason_refine(&found->module_reason, reason);
	KSYM_TRY(ksym_judge_record(found, &hearing->verdicts, &candidate, &ruling, admitted));

	/* Its symbols may be unfit while the rest of its tree still speaks. */
	*out = (struct ksym_testimony){ 0 };
	if (!ksym_judge_admits(found, summons->origin, testimony.trust))
		return NULL;
	KSYM_TRY(compare_boots(hearing, &testimony));
	if (summons->for_symbols && testimony.witness->core)
		KSYM_TRY(accept_symbols(hearing, &testimony));
	ksym_adopt_identity(found, &testimony.witness->build_id, testimony.trust,
			    testimony.witness->release);
	*out = testimony;
	return NULL;
}

const struct ksym_tree *ksym_find_tree(const struct ksym_findings *found, const char *root)
{
	struct stat wanted, info;

	if (!root || stat(root, &wanted))
		return NULL;
	for (size_t i = 0; i < found->tree_count; i++)
		if (!stat(found->trees[i].root, &info) && info.st_dev == wanted.st_dev &&
		    info.st_ino == wanted.st_ino)
			return &found->trees[i];
	return NULL;
}

struct ksym_error *ksym_summon(struct ksym_hearing *hearing, const struct ksym_summons *summons)
{
	struct ksym_findings *found = hearing->found;
	const char *root = summons->paths.root;
	struct ksym_testimony testimony;

	KSYM_TRY(ksym_hear(hearing, summons, &testimony));
	if (testimony.witness && summons->for_symbols &&
	    (testimony.witness->core ||
	     (testimony.witness->modules.len && !found->listing.witness)))
		found->listing = testimony;
	if (!root || ksym_find_tree(found, root))
		return NULL;

	KSYM_TRY_ALLOC(root = ksym_shelf_text(found->shelf, "%s", root));
	found->trees[found->tree_count++] = (struct ksym_tree){
		.root = root,
		.supplied = testimony.witness && summons->paths.kind == KSYM_WITNESS_SUPPLIED,
		.testimony = testimony,
	};
	return NULL;
}

struct ksym_error *ksym_hear_snapshot(struct ksym_hearing *hearing)
{
	struct ksym_findings *found = hearing->found;
	struct ksym_testimony testimony = { .witness = hearing->recorded->snapshot };
	const struct ksym_witness *witness = testimony.witness;
	struct ksym_ruling ruling = ksym_judge_identity(&found->expected, &witness->build_id, NULL);
	struct ksym_candidate candidate = { "snapshot", NULL, KSYM_ORIGIN_SUPPLIED };

	KSYM_TRY_ALLOC(testimony.source = ksym_snapshot_source(found->shelf, witness->core));
	candidate.path = testimony.source;
	if (ksym_has_symbols(&testimony) && witness->core->trust != KSYM_TRUST_REJECTED)
		judge_symbols(found, &testimony, &ruling);
	found->snapshot_rejected = !ksym_judge_admits(found, candidate.origin, ruling.trust);

	if (found->snapshot_rejected) {
		ksym_reason_refine(&found->module_reason, KSYM_REASON_REJECTED);
	} else if (!ksym_has_symbols(&testimony)) {
		candidate.origin = KSYM_ORIGIN_FOUND;
		ruling = ksym_rule(KSYM_TRUST_NONE, "it holds no symbols of the core kernel");
		ksym_reason_refine(&found->module_reason,
				   witness->core->reason ?: KSYM_REASON_NO_SYMBOLS);
	} else if (ruling.trust != KSYM_TRUST_REJECTED) {
		ruling = ksym_rule(witness->core->trust, "it is part of the recording");
	}
	KSYM_TRY(ksym_judge_record(found, &hearing->verdicts, &candidate, &ruling,
				   ruling.trust && !found->snapshot_rejected));
	if (found->snapshot_rejected)
		return NULL;

	testimony.trust = ruling.trust ?: witness->core->trust;
	testimony.same_boot = !testimony.shift;
	adopt_place(found, witness->core);
	ksym_adopt_identity(found, &witness->build_id, testimony.trust, witness->release);
	if (witness->machine && !found->identity.arch->elf_machine)
		found->identity.arch = ksym_arch_from_uname(witness->machine);
	found->snapshot = testimony;
	return NULL;
}
