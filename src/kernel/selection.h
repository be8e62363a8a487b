/* SPDX-License-Identifier: MIT */
/*
 * Which kernel this is, and which witnesses and trees may speak for it. Findings are made anew
 * when the recording says more about its identity. Images keep those that they were made under.
 */
#ifndef KSYM_KERNEL_SELECTION_H
#define KSYM_KERNEL_SELECTION_H

#include "kernel/file_cache.h"
#include "kernel/kernel.h"
#include "kernel/source/source.h"

/* What a candidate for the core kernel is compared with. Each part may be unknown. */
struct ksym_expected {
	struct ksym_build_id build_id;
	enum ksym_trust id_trust; /* of whatever gave the build id */
	const char *release;
	const char *ref_reloc_sym; /* the symbol whose address is known */
	uint64_t address;
	uint64_t end; /* that of _etext or _edata */
};

static inline bool ksym_expects_proven_id(const struct ksym_expected *expected)
{
	return expected->build_id.size && expected->id_trust == KSYM_TRUST_VERIFIED;
}

/* A witness that was accepted, or with a NULL `witness`, none. */
struct ksym_checked_source {
	struct ksym_source *source;
	const char *label; /* as answers name it */
	enum ksym_trust trust;
	uint64_t delta; /* takes its core addresses to the recorded ones */
	bool same_boot;
	const char *warning; /* the warning that is due when it names something, or NULL */
};

static inline bool ksym_has_symbols(const struct ksym_checked_source *checked)
{
	return checked->source && checked->source->core && checked->source->core->symbols.len;
}

/* Whether it may say what was loaded. The cache's list can be from any time of any boot. */
static inline bool ksym_source_is_same_boot(const struct ksym_checked_source *checked)
{
	return checked->source && checked->same_boot &&
	       checked->source->paths.kind != KSYM_SOURCE_CACHE;
}

/* A copy of a machine's file tree, or the running one's. */
struct ksym_sysroot {
	const char *root;
	bool supplied; /* by the user, and not known to be another kernel's */
	struct ksym_checked_source checked;
};

enum {
	KSYM_MAX_SYSROOTS = 3 /* the one that was named, the one around a kallsyms, and "/" */
};

struct ksym_selection {
	const struct ksym_symbol_opts *symbol_opts;
	const struct ksym_kernel_facts *facts;
	struct ksym_file_cache *file_cache;

	struct ksym_kernel_identity identity;
	struct ksym_expected expected;
	const char *vmlinux_flag;

	struct ksym_checked_source snapshot, kallsyms_source;
	struct ksym_checked_source modules_source; /* a list of modules that came without symbols */
	bool snapshot_rejected;
	struct ksym_sysroot sysroots[KSYM_MAX_SYSROOTS];
	size_t sysroot_count;
	/* For code that nothing names: the core's, and by the witnesses alone, a module's. */
	enum ksym_reason reason, module_reason;

	struct ksym_image *core;
};

static inline bool ksym_is_standalone(const struct ksym_selection *selection)
{
	return selection->facts->role == KSYM_KERNEL_STANDALONE;
}

/* The core kernel's symbol list, or NULL. */
static inline const struct ksym_checked_source *
ksym_best_list(const struct ksym_selection *selection)
{
	if (ksym_has_symbols(&selection->kallsyms_source))
		return &selection->kallsyms_source;
	return ksym_has_symbols(&selection->snapshot) ? &selection->snapshot : NULL;
}

/* Keeps the reason that says more: any other beats NO_SYMBOLS, and the first of those stands. */
static inline void ksym_reason_refine(enum ksym_reason *reason, enum ksym_reason other)
{
	if (*reason == KSYM_REASON_NONE || *reason == KSYM_REASON_NO_SYMBOLS)
		*reason = other;
}

#endif
