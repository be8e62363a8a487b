// SPDX-License-Identifier: MIT
#include "kernel/judge.h"

#include <inttypes.h>

struct ksym_ruling ksym_rule(enum ksym_trust trust, const char *format, ...)
{
	struct ksym_ruling ruling = { .trust = trust };
	va_list args;

	va_start(args, format);
	vsnprintf(ruling.why, sizeof(ruling.why), format, args);
	va_end(args);
	return ruling;
}

struct ksym_ruling ksym_judge_identity(const struct ksym_expected *expected,
				       const struct ksym_build_id *id, const char *release)
{
	if (ksym_build_id_equal(id, &expected->build_id))
		return ksym_rule(expected->id_trust, "build id %s matches",
				 ksym_build_id_format(id).hex);
	if (id->size && expected->build_id.size)
		return ksym_rule(KSYM_TRUST_REJECTED,
				 "it has build id %s, but the code that ran has %s",
				 ksym_build_id_format(id).hex,
				 ksym_build_id_format(&expected->build_id).hex);
	if (release && expected->release && !ksym_streq(release, expected->release))
		return ksym_rule(KSYM_TRUST_REJECTED,
				 "it is for release %.100s, but the kernel that ran is %.100s",
				 release, expected->release);
	return ksym_rule(KSYM_TRUST_UNREFUTED,
			 "no build id to compare, and nothing else disagrees");
}

/* perf's map of the kernel ends at _etext or, in newer versions, _edata; perhaps rounded up. */
static bool ends_at(uint64_t length, uint64_t start, uint64_t end)
{
	return end && (length == end - start || length == ksym_align_up(end, KSYM_PAGE) - start);
}

void ksym_judge_text(const struct ksym_findings *found, const struct ksym_landmarks *marks,
		     struct ksym_ruling *ruling)
{
	const struct ksym_expected *expected = &found->expected;
	uint64_t length = expected->end - expected->address;

	if (ruling->trust == KSYM_TRUST_REJECTED || !expected->anchor)
		return;
	if (!marks->anchor)
		*ruling = ksym_rule(KSYM_TRUST_REJECTED,
				    "it lacks %.100s, by which the kernel is placed",
				    expected->anchor);
	else if (ruling->trust == KSYM_TRUST_VERIFIED)
		return;
	else if ((expected->address - marks->anchor) % found->identity.arch->slide_alignment)
		*ruling = ksym_rule(KSYM_TRUST_REJECTED,
				    "it has %.100s at %#" PRIx64
				    ", and no slide moves that to %#" PRIx64,
				    expected->anchor, marks->anchor, expected->address);
	else if (expected->end && marks->etext && !ends_at(length, marks->anchor, marks->etext) &&
		 !ends_at(length, marks->anchor, marks->edata))
		*ruling =
			ksym_rule(KSYM_TRUST_REJECTED,
				  "its text is %#" PRIx64 " bytes long, but the map of the kernel "
				  "that ran is %#" PRIx64,
				  marks->etext - marks->anchor, length);
}

void ksym_judge_elf(const struct ksym_findings *found, const struct ksym_elf *elf, bool is_module,
		    struct ksym_ruling *ruling)
{
	const struct ksym_arch *wanted = found->identity.arch;
	const struct ksym_arch *arch = ksym_arch_from_elf(elf->machine, elf->is_64);

	if (ruling->trust != KSYM_TRUST_UNREFUTED)
		return;
	if (is_module != (elf->type == ET_REL))
		*ruling = ksym_rule(KSYM_TRUST_REJECTED, "it is not a %s",
				    is_module ? "kernel module" : "linked kernel");
	/* A guest is only presumed to have its host's architecture. */
	else if (found->facts->role == KSYM_KERNEL_HOST && wanted->elf_machine && arch != wanted)
		*ruling = ksym_rule(KSYM_TRUST_REJECTED, "it is for %s, but the kernel ran on %s",
				    arch->name, wanted->name);
}

bool ksym_judge_admits(const struct ksym_findings *found, enum ksym_origin origin,
		       enum ksym_trust trust)
{
	if (trust == KSYM_TRUST_VERIFIED)
		return true;
	if (origin == KSYM_ORIGIN_FOUND || trust == KSYM_TRUST_NONE)
		return false;
	return trust == KSYM_TRUST_UNREFUTED || found->sources->trust_symbols;
}

struct ksym_error *ksym_judge_record(const struct ksym_findings *found,
				     struct ksym_verdicts *verdicts,
				     const struct ksym_candidate *candidate,
				     const struct ksym_ruling *ruling, bool used)
{
	bool is_fault = ruling->trust < KSYM_TRUST_UNREFUTED;
	enum ksym_note_level level = is_fault && candidate->origin != KSYM_ORIGIN_FOUND
					     ? KSYM_NOTE_WARNING
					     : KSYM_NOTE_DETAIL;
	const char *outcome = !used ? "not used" : is_fault ? "used by --trust-symbols" : "used";

	ksym_notes_add(found->sources->notes, level, "%s: %s: %s", candidate->path, outcome,
		       ruling->why);
	return ksym_shelf_verdict(found->shelf, verdicts,
				  (struct ksym_verdict){ candidate->kind, candidate->path,
							 ruling->trust, used, ruling->why });
}

void ksym_warn_unrefuted(const struct ksym_findings *found, const char *source)
{
	/* Without a recording there is nothing that a file could have been checked against. */
	if (!ksym_is_standalone(found))
		ksym_warn(
			found->sources->notes,
			"%s: used unverified, with no build id to compare; nothing else disagrees",
			source);
}

void ksym_testimony_warn(const struct ksym_findings *found, const struct ksym_testimony *testimony,
			 enum ksym_trust trust)
{
	if (testimony->caveat)
		ksym_warn(found->sources->notes, "%s", testimony->caveat);
	else if (trust == KSYM_TRUST_UNREFUTED && testimony->shift && !ksym_is_standalone(found))
		ksym_warn(
			found->sources->notes,
			"%s: used unverified, and its addresses are not those of the recorded boot; "
			"if it is of another build, the names are wrong",
			testimony->source);
	else if (trust == KSYM_TRUST_UNREFUTED)
		ksym_warn_unrefuted(found, testimony->source);
}
