/* SPDX-License-Identifier: MIT */
/* Two builds can agree in release and length, but not in where each of their functions starts. */
#ifndef KSYM_KERNEL_COLLATE_H
#define KSYM_KERNEL_COLLATE_H

#include "kernel/judge.h"

/* The core kernel's symbols, at any slide. */
struct ksym_core_list {
	const struct ksym_unit *unit;
	const char *source;
};

static inline struct ksym_core_list ksym_core_list_of(const struct ksym_testimony *testimony)
{
	return (struct ksym_core_list){ testimony->witness->core, testimony->source };
}

enum ksym_agreement {
	KSYM_AGREEMENT_UNKNOWN, /* they do not mark the start of the text alike */
	KSYM_AGREEMENT_FULL,
	KSYM_AGREEMENT_PARTIAL, /* many are missing: another build, or a filtered list */
	KSYM_AGREEMENT_NONE,	/* one of them lies elsewhere */
};

struct ksym_collation {
	enum ksym_agreement agreement;
	struct ksym_ruling objection; /* a rejection, if the agreement is partial or none */
};

static inline bool ksym_collation_objects(const struct ksym_collation *collation)
{
	return collation->agreement >= KSYM_AGREEMENT_PARTIAL;
}

/* Whether the functions of `these` start where those of `others` do. Their names may differ. */
struct ksym_error *ksym_collate(struct ksym_core_list these, struct ksym_core_list others,
				struct ksym_collation *out);

/* A vmlinux's code symbols. Those of a damaged file are none. */
struct ksym_error *ksym_unit_of_vmlinux(const struct ksym_elf *elf, struct ksym_unit **out);

#endif
