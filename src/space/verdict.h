/* SPDX-License-Identifier: MIT */
/* The result of checking each file that might name an image, as `ksym explain` shows it. */
#ifndef KSYM_SPACE_VERDICT_H
#define KSYM_SPACE_VERDICT_H

#include "base/vec.h"
#include "ksym.h"
#include "symtab/fit.h"

struct ksym_verdict {
	const char *kind; /* "kallsyms", "vmlinux", "module", "elf", "snapshot", ... */
	const char *path;
	enum ksym_trust trust; /* KSYM_TRUST_NONE: missing or unreadable */
	bool used;
	const char *why; /* one clause, with both sides' values where they differ */
	struct ksym_fit fit;
};

KSYM_DEFINE_VEC(ksym_verdicts, struct ksym_verdict);

static inline const char *ksym_trust_name(enum ksym_trust trust)
{
	static const char *const names[] = { "unusable", "rejected", "unrefuted", "verified" };

	return names[trust];
}

#endif
