/* SPDX-License-Identifier: MIT */
/* Reads a witness, as far as it deserves, and decides what it may speak for. */
#ifndef KSYM_KERNEL_HEARING_H
#define KSYM_KERNEL_HEARING_H

#include "kernel/gather.h"

struct ksym_hearing {
	struct ksym_findings *found;
	const struct ksym_recorded *recorded;
	struct ksym_witnesses *witnesses;
	struct ksym_verdicts verdicts; /* for the core kernel's image */
};

/* The witness with these paths, of which at least the identity has been read. */
struct ksym_error *ksym_hearing_call(struct ksym_hearing *hearing,
				     const struct ksym_witness_paths *paths,
				     struct ksym_witness **out);

struct ksym_summons {
	struct ksym_witness_paths paths;
	enum ksym_origin origin;
	bool for_symbols;    /* else only for its modules */
	const char *vouched; /* why it counts as verified without a build id, or NULL */
};

/* As verdicts call its symbol list. */
static inline const char *ksym_list_kind(const struct ksym_witness_paths *paths)
{
	return paths->kind == KSYM_WITNESS_SYSTEM_MAP ? "System.map" : "kallsyms";
}

/* `out->witness` is NULL if it is another kernel's. Its symbols count if it has a `core`. */
struct ksym_error *ksym_hear(struct ksym_hearing *hearing, const struct ksym_summons *summons,
			     struct ksym_testimony *out);
/* The same, but keeps its symbols and its tree among the findings, as far as they count. */
struct ksym_error *ksym_summon(struct ksym_hearing *hearing, const struct ksym_summons *summons);
struct ksym_error *ksym_hear_snapshot(struct ksym_hearing *hearing);

static inline bool ksym_has_listing(const struct ksym_findings *found)
{
	return ksym_best_list(found);
}

/* The tree at `root`, however that is spelt, or NULL. `root` may be NULL. */
const struct ksym_tree *ksym_find_tree(const struct ksym_findings *found, const char *root);

/* What the recording left open about the kernel's identity is taken from a source in use. */
void ksym_adopt_identity(struct ksym_findings *found, const struct ksym_build_id *id,
			 enum ksym_trust trust, const char *release);

#endif
