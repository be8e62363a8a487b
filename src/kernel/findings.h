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

/* A witness that was accepted, or with a NULL `witness`, none. */
struct ksym_testimony {
	struct ksym_witness *witness;
	const char *source; /* as answers name it */
	enum ksym_trust trust;
	uint64_t shift; /* takes its core addresses to the recorded ones */
	bool same_boot;
	const char *caveat; /* the warning that is due when it names something, or NULL */
};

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

/* Keeps the reason that says more: any other beats NO_SYMBOLS, and the first of those stands. */
static inline void ksym_reason_refine(enum ksym_reason *reason, enum ksym_reason other)
{
	if (*reason == KSYM_REASON_NONE || *reason == KSYM_REASON_NO_SYMBOLS)
		*reason = other;
}

#endif
