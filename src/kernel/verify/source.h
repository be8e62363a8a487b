/* SPDX-License-Identifier: MIT */
/* Reads a witness, as far as it deserves, and decides what it may speak for. */
#ifndef KSYM_KERNEL_VERIFY_SOURCE_H
#define KSYM_KERNEL_VERIFY_SOURCE_H

#include "kernel/select.h"

struct ksym_selector {
	struct ksym_selection *selection;
	const struct ksym_recorded *recorded;
	struct ksym_sources *sources;
	struct ksym_verdicts verdicts; /* for the core kernel's image */
};

/* The witness with these paths, of which at least the identity has been read. */
struct ksym_error *ksym_source_get(struct ksym_selector *selector,
				   const struct ksym_source_paths *paths, struct ksym_source **out);

struct ksym_source_spec {
	struct ksym_source_paths paths;
	enum ksym_origin origin;
	bool for_symbols;	     /* else only for its modules */
	const char *trusted_because; /* why it counts as verified without a build id, or NULL */
};

/* As verdicts call its symbol list. */
static inline const char *ksym_list_kind(const struct ksym_source_paths *paths)
{
	return paths->kind == KSYM_SOURCE_SYSTEM_MAP ? "System.map" : "kallsyms";
}

/* `out->witness` is NULL if it is another kernel's. Its symbols count if it has a `core`. */
struct ksym_error *ksym_source_check(struct ksym_selector *selector,
				     const struct ksym_source_spec *spec,
				     struct ksym_checked_source *out);
/* The same, but keeps its symbols and its tree among the findings, as far as they count. */
struct ksym_error *ksym_source_try(struct ksym_selector *selector,
				   const struct ksym_source_spec *spec);
struct ksym_error *ksym_source_check_snapshot(struct ksym_selector *selector);

static inline bool ksym_has_kallsyms(const struct ksym_selection *selection)
{
	return ksym_best_list(selection);
}

/* The tree at `root`, however that is spelt, or NULL. `root` may be NULL. */
const struct ksym_sysroot *ksym_find_sysroot(const struct ksym_selection *selection,
					     const char *root);

/* What the recording left open about the kernel's identity is taken from a source in use. */
void ksym_adopt_identity(struct ksym_selection *selection, const struct ksym_build_id *id,
			 enum ksym_trust trust, const char *release);

#endif
