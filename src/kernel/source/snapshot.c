// SPDX-License-Identifier: MIT
/* The snapshot of symbols inside a recording. snapshot/format.c has read it already. */
#include "kernel/verify/source.h"

const struct ksym_source_ops ksym_snapshot_source_ops = { "snapshot", KSYM_SOURCE_WITH_SAMPLES };

struct ksym_error *ksym_try_snapshot(struct ksym_selector *selector)
{
	struct ksym_selection *selection = selector->selection;
	struct ksym_checked_source checked = { .source = selector->recorded->snapshot };
	const struct ksym_source *source = checked.source;
	struct ksym_candidate candidate = { "snapshot", NULL, KSYM_ORIGIN_SUPPLIED };
	struct ksym_check_result check, tested = { KSYM_TRUST_UNREFUTED };

	if (!source)
		return NULL;
	check = ksym_check_identity(&selection->expected, &source->build_id, NULL);
	KSYM_TRY_ALLOC(checked.label = ksym_snapshot_source(selection->file_cache, source->core));
	candidate.path = checked.label;
	if (ksym_has_symbols(&checked) && source->core->trust != KSYM_TRUST_REJECTED)
		ksym_source_check_text(selection, &checked, &check);
	/* The list that was copied into it had no build id, and may be of another build or boot. */
	if (ksym_has_symbols(&checked) && source->core->trust == KSYM_TRUST_UNREFUTED)
		KSYM_TRY(ksym_source_check_fit(selection, &checked, &tested));
	if (tested.trust == KSYM_TRUST_REJECTED && check.trust != KSYM_TRUST_REJECTED)
		check = tested;
	selection->snapshot_rejected =
		!ksym_source_is_usable(selection, candidate.origin, check.trust);

	if (selection->snapshot_rejected) {
		ksym_reason_refine(&selection->module_reason, KSYM_REASON_REJECTED);
	} else if (!ksym_has_symbols(&checked)) {
		candidate.origin = KSYM_ORIGIN_FOUND;
		check = ksym_check_result_make(KSYM_TRUST_NONE,
					       "it holds no symbols of the core kernel");
		ksym_reason_refine(&selection->module_reason,
				   source->core->reason ?: KSYM_REASON_NO_SYMBOLS);
	} else if (check.trust != KSYM_TRUST_REJECTED) {
		check = ksym_check_result_make(source->core->trust,
					       "it is part of the recording%s%s",
					       *tested.why ? "; " : "", tested.why);
		check.fit = tested.fit;
	}
	KSYM_TRY(ksym_verdict_record(selection, &selector->verdicts, &candidate, &check,
				     check.trust && !selection->snapshot_rejected));
	if (selection->snapshot_rejected)
		return NULL;

	checked.trust = check.trust ?: source->core->trust;
	checked.same_boot = !checked.delta;
	ksym_adopt_text_address(selection, source->core, 0);
	ksym_adopt_identity(selection, &source->build_id, checked.trust, source->release);
	if (source->machine && !selection->identity.arch->elf_machine)
		selection->identity.arch = ksym_arch_from_uname(source->machine);
	selection->snapshot = checked;
	return NULL;
}
