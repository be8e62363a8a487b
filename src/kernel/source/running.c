// SPDX-License-Identifier: MIT
/* The running kernel's own /proc and /sys. */
#include "kernel/source/sysfs.h"
#include "kernel/verify/source.h"

const struct ksym_source_ops ksym_running_source_ops = { "kallsyms", KSYM_SOURCE_LIVE,
							 KSYM_PROCFS_OPS };

/* What the running kernel has in common with the recorded one. Each implies those before it. */
enum match {
	DIFFERENT,
	SAME_ADDRESS,
	SAME_RELEASE,
	SAME_BOOT
};

struct ksym_error *ksym_running_source(struct ksym_selector *selector, struct ksym_source **out)
{
	struct ksym_source_paths paths = { &ksym_running_source_ops,
					   selector->selection->facts->running_root };

	return ksym_source_get(selector, &paths, out);
}

static struct ksym_error *compare(struct ksym_selector *selector, struct ksym_source **running,
				  enum match *match)
{
	const struct ksym_selection *selection = selector->selection;
	const struct ksym_expected *expected = &selection->expected;
	enum ksym_trust trust;
	uint64_t address;

	*match = DIFFERENT;
	if (selection->facts->role != KSYM_KERNEL_HOST || !expected->ref_reloc_sym)
		return NULL;
	KSYM_TRY(ksym_running_source(selector, running));
	trust = ksym_check_identity(expected, &(*running)->build_id, (*running)->release).trust;
	if (trust == KSYM_TRUST_REJECTED)
		return NULL;
	KSYM_TRY(ksym_procfs_address((*running)->paths.root, expected->ref_reloc_sym, &address));
	if (address != expected->address)
		return NULL;

	/* perf writes the release and the build id last, so a killed one leaves neither. */
	if (trust != KSYM_TRUST_VERIFIED && !(expected->release && (*running)->release))
		*match = SAME_ADDRESS;
	else /* Without KASLR, a kernel that was rebuilt and booted since has the same of both. */
		*match = ksym_has_booted_since(selection->facts) ? SAME_RELEASE : SAME_BOOT;
	return NULL;
}

struct ksym_error *ksym_running_if_recorded(struct ksym_selector *selector,
					    struct ksym_source **out)
{
	enum match match;

	KSYM_TRY(compare(selector, out, &match));
	if (match != SAME_BOOT)
		*out = NULL;
	return NULL;
}

struct ksym_error *ksym_try_running(struct ksym_selector *selector)
{
	struct ksym_selection *selection = selector->selection;
	struct ksym_source_spec spec = { { &ksym_running_source_ops,
					   selection->facts->running_root },
					 .for_symbols = !ksym_best_list(selection) };
	struct ksym_check_result rejection;
	struct ksym_source *running;
	enum match match;

	KSYM_TRY(compare(selector, &running, &match));
	/* Without KASLR, only a build id or the samples tell it from a rebuilt kernel. */
	spec.must_fit =
		match == SAME_RELEASE || (match == SAME_BOOT && !ksym_is_randomized(selection));
	if (match == SAME_BOOT)
		spec.trusted_because = "it has the recorded release and address";
	else if (match == SAME_ADDRESS && spec.for_symbols && !selection->given.vmlinux)
		ksym_warn(selection->symbol_opts->log,
			  "the recording does not say which kernel it is from; "
			  "if it is the running one, add %s /proc/kallsyms",
			  ksym_option_names(selection->symbol_opts)->kallsyms);

	if (!ksym_find_sysroot(selection, spec.paths.root)) {
		/* Without the kernel's map, nothing shows that the recording is of this boot. */
		if (!selection->expected.ref_reloc_sym)
			ksym_reason_refine(&selection->module_reason, KSYM_REASON_HIDDEN);
		else if (spec.for_symbols || match == SAME_BOOT)
			KSYM_TRY(ksym_source_try(selector, &spec));
	}
	selection->identity.running =
		match == SAME_BOOT &&
		!ksym_was_rejected(&selector->verdicts, running->paths.kallsyms, &rejection);
	return NULL;
}

struct ksym_error *ksym_try_running_alone(struct ksym_selector *selector)
{
	struct ksym_selection *selection = selector->selection;
	const struct ksym_given_paths *given = &selection->given;
	const char *wanted = selection->facts->release;
	struct ksym_source_spec spec = { { &ksym_running_source_ops,
					   selection->facts->running_root },
					 KSYM_ORIGIN_NAMED,
					 true,
					 "it is the running kernel's" };
	struct ksym_source *running;

	if (ksym_is_given_list(given) || given->modules || given->vmlinux)
		return NULL;
	KSYM_TRY(ksym_running_source(selector, &running));
	selection->identity.running = !wanted || ksym_streq(wanted, running->release ?: "");
	return selection->identity.running ? ksym_source_try(selector, &spec) : NULL;
}
