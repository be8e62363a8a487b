// SPDX-License-Identifier: MIT
#include "kernel/verify/identity.h"

#include <inttypes.h>

struct ksym_check_result ksym_check_identity(const struct ksym_expected *expected,
					     const struct ksym_build_id *id, const char *release)
{
	struct ksym_check_result check = ksym_identity_check(
		&(struct ksym_identity){ expected->build_id, expected->release },
		&(struct ksym_identity){ *id, release });

	if (check.trust == KSYM_TRUST_VERIFIED)
		check.trust = expected->id_trust;
	return check;
}

/* perf's map of the kernel ends at _etext or, in newer versions, _edata; perhaps rounded up. */
static bool ends_at(uint64_t length, uint64_t start, uint64_t end)
{
	return end && (length == end - start || length == ksym_align_up(end, KSYM_PAGE) - start);
}

void ksym_check_text(const struct ksym_selection *selection, const struct ksym_text_bounds *marks,
		     struct ksym_check_result *check)
{
	const struct ksym_expected *expected = &selection->expected;
	uint64_t length = expected->end - expected->address;

	if (check->trust == KSYM_TRUST_REJECTED || !expected->ref_reloc_sym)
		return;
	if (!marks->ref_reloc_sym)
		*check = ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"it lacks %.100s, the symbol whose address was recorded",
			expected->ref_reloc_sym);
	else if (check->trust == KSYM_TRUST_VERIFIED)
		return;
	else if ((expected->address - marks->ref_reloc_sym) %
		 selection->identity.arch->kaslr_alignment)
		*check = ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"%.100s is at %#" PRIx64 " in the file and at %#" PRIx64
			" in the recording; the difference is not a valid KASLR offset",
			expected->ref_reloc_sym, marks->ref_reloc_sym, expected->address);
	else if (expected->end && marks->etext &&
		 !ends_at(length, marks->ref_reloc_sym, marks->etext) &&
		 !ends_at(length, marks->ref_reloc_sym, marks->edata))
		*check = ksym_check_result_make(KSYM_TRUST_REJECTED,
						"its text is %#" PRIx64
						" bytes long, but the map of the kernel "
						"that ran is %#" PRIx64,
						marks->etext - marks->ref_reloc_sym, length);
}

void ksym_check_elf(const struct ksym_selection *selection, const struct ksym_elf *elf,
		    bool is_module, struct ksym_check_result *check)
{
	struct ksym_check_result arch = ksym_identity_check(
		&(struct ksym_identity){ .arch = selection->identity.arch },
		&(struct ksym_identity){ .arch = ksym_arch_from_elf(elf->machine, elf->is_64) });

	if (check->trust != KSYM_TRUST_UNREFUTED)
		return;
	if (is_module != (elf->type == ET_REL))
		*check = ksym_check_result_make(KSYM_TRUST_REJECTED, "it is not a %s",
						is_module ? "kernel module" : "linked kernel");
	/* A guest is only presumed to have its host's architecture. */
	else if (selection->facts->role == KSYM_KERNEL_HOST && arch.trust == KSYM_TRUST_REJECTED)
		*check = arch;
}

bool ksym_was_rejected(const struct ksym_verdicts *verdicts, const char *path,
		       struct ksym_check_result *check)
{
	ksym_vec_for_each(verdict, verdicts) {
		if (verdict->trust == KSYM_TRUST_REJECTED && ksym_streq(verdict->path, path)) {
			*check = ksym_check_result_make(verdict->trust, "%s", verdict->why);
			check->fit = verdict->fit;
			return true;
		}
	}
	return false;
}

struct ksym_error *ksym_verdict_record(const struct ksym_selection *selection,
				       struct ksym_verdicts *verdicts,
				       const struct ksym_candidate *candidate,
				       const struct ksym_check_result *check, bool used)
{
	bool is_fault = check->trust < KSYM_TRUST_UNREFUTED;
	enum ksym_log_level level = is_fault && candidate->origin != KSYM_ORIGIN_FOUND
					    ? KSYM_LOG_WARNING
					    : KSYM_LOG_DETAIL;
	const char *forced_by =
		used && is_fault ? ksym_option_names(selection->symbol_opts)->trust_symbols : NULL;

	ksym_log_add(selection->symbol_opts->log, level, "%s: %s%s: %s", candidate->path,
		     forced_by ? "used by "
		     : used    ? "used"
			       : "not used",
		     forced_by ?: "", check->why);
	return ksym_file_cache_verdict(selection->file_cache, verdicts,
				       (struct ksym_verdict){ candidate->kind, candidate->path,
							      check->trust, used, check->why,
							      check->fit });
}

static void warn_unverified(const struct ksym_selection *selection, const char *label,
			    const char *why)
{
	/* Without a recording there is nothing that a file could have been checked against. */
	if (!ksym_is_standalone(selection))
		ksym_warn(selection->symbol_opts->log, "%s: used unverified: %s", label,
			  why ?: "no build id to compare, and nothing else disagrees");
}

void ksym_warn_unrefuted(const struct ksym_selection *selection, const char *label)
{
	warn_unverified(selection, label, NULL);
}

void ksym_warn_unless_fit(const struct ksym_selection *selection,
			  const struct ksym_verdicts *verdicts, const char *path)
{
	ksym_vec_for_each(verdict, verdicts)
		if (ksym_streq(verdict->path, path) && verdict->fit.outcome != KSYM_FIT_PASSED)
			warn_unverified(selection, path, verdict->why);
}

void ksym_checked_source_warn(const struct ksym_selection *selection,
			      const struct ksym_checked_source *checked, enum ksym_trust trust)
{
	if (checked->warning)
		ksym_warn(selection->symbol_opts->log, "%s", checked->warning);
	else if (trust == KSYM_TRUST_UNREFUTED && checked->fit != KSYM_FIT_PASSED)
		warn_unverified(selection, checked->label,
				checked->trust == trust ? checked->why : NULL);
}
