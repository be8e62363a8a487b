/* SPDX-License-Identifier: MIT */
/*
 * Which kernel this is, and which witnesses and trees may speak for it. Findings are made anew
 * when the recording says more about its identity. Images keep those that they were made under.
 */
#ifndef KSYM_KERNEL_FINDINGS_H
#define KSYM_KERNEL_FINDINGS_H

#include "kernel/kernel.h"
#include "kernel/shelf.h"
#include "kernel/witness.h"

/* What a candidate for the core kernel is compared with. Each part may be unknown. */
struct ksym_expected {
	struct ksym_build_id build_id;
	enum ksym_trust id_trust; /* of whatever gave the build id */
	const char *release;
	const char *anchor; /* the symbol whose address is known */
	uint64_t address;
	uint64_t end; /* that of _etext or _edata */
};

static inline bool ksym_expects_proven_id(const struct ksym_expected *expected)
{
	return expected->build_id.size && expected->id_trust == KSYM_TRUST_VERIFIED;
}

/* A witness that was accepted, or with a NULL `witness`, none. */
struct ksym_testimony {
	struct ksym_witness *witness;
	const char *source; /* as answers name it */
	enum ksym_trust trust;
	uint64_t shift; /* takes its core addresses to the recorded ones */
	bool same_boot;
	const char *caveat; /* the warning that is due when it names something, or NULL */
};

static inline bool ksym_has_symbols(const struct ksym_testimony *testimony)
{
	return testimony->witness && testimony->witness->core &&
	       testimony->witness->core->symbols.len;
}

/* Whether it may say what was loaded. The cache's list can be from any time of any boot. */
static inline bool ksym_saw_the_boot(const struct ksym_testimony *testimony)
{
	return testimony->witness && testimony->same_boot &&
	       testimony->witness->paths.kind != KSYM_WITNESS_CACHE;
}

/* A copy of a machine's file tree, or the running one's. */
struct ksym_tree {
	const char *root;
	bool supplied; /* by the user, and not known to be another kernel's */
	struct ksym_testimony testimony;
};

enum {
	KSYM_MAX_TREES = 3 /* the one that was named, the one around a kallsyms, and "/" */
};

struct ksym_findings {
	const struct ksym_sources *sources;
	const struct ksym_kernel_facts *facts;
	struct ksym_shelf *shelf;

	struct ksym_kernel_identity identity;
	struct ksym_expected expected;
	const char *vmlinux_flag;

	struct ksym_testimony snapshot, listing;
	struct ksym_testimony roster; /* a list of modules that came without symbols */
	bool snapshot_rejected;
	struct ksym_tree trees[KSYM_MAX_TREES];
	size_t tree_count;
	/* For code that nothing names: the core's, and by the witnesses alone, a module's. */
	enum ksym_reason reason, module_reason;

	struct ksym_image *core;
};

static inline bool ksym_is_standalone(const struct ksym_findings *found)
{
	return found->facts->role == KSYM_KERNEL_STANDALONE;
}

/* The core kernel's symbol list, or NULL. */
static inline const struct ksym_testimony *ksym_best_list(const struct ksym_findings *found)
{
	if (ksym_has_symbols(&found->listing))
		return &found->listing;
	return ksym_has_symbols(&found->snapshot) ? &found->snapshot : NULL;
}

/* Keeps the reason that says more: any other beats NO_SYMBOLS, and the first of those stands. */
static inline void ksym_reason_refine(enum ksym_reason *reason, enum ksym_reason other)
{
	if (*reason == KSYM_REASON_NONE || *reason == KSYM_REASON_NO_SYMBOLS)
		*reason = other;
}

#endif
