/* SPDX-License-Identifier: MIT */
/* Is this the same code? Every candidate for the core kernel or a module is judged here. */
#ifndef KSYM_KERNEL_JUDGE_H
#define KSYM_KERNEL_JUDGE_H

#include "kernel/findings.h"

struct ksym_ruling {
	enum ksym_trust trust;
	char why[320];
};

struct ksym_ruling ksym_rule(enum ksym_trust trust, const char *format, ...) KSYM_PRINTF(2, 3);

/* Addresses in a candidate, as it has them; 0 where it has none. */
struct ksym_landmarks {
	uint64_t anchor; /* of the expected one */
	uint64_t etext, edata;
};

/* By build id, else by release. Without either, it is unrefuted. */
struct ksym_ruling ksym_judge_identity(const struct ksym_expected *expected,
				       const struct ksym_build_id *id, const char *release);
/* Goes on from that ruling, with the slide and the length of the text. */
void ksym_judge_text(const struct ksym_findings *found, const struct ksym_landmarks *marks,
		     struct ksym_ruling *ruling);
/* Rejects a file of another type than a kernel's or a module's, or for another machine. */
void ksym_judge_elf(const struct ksym_findings *found, const struct ksym_elf *elf, bool is_module,
		    struct ksym_ruling *ruling);

/* How a candidate came to be considered. */
enum ksym_origin {
	KSYM_ORIGIN_FOUND,    /* in a usual place: it must be verified */
	KSYM_ORIGIN_SUPPLIED, /* in a tree that the user named */
	KSYM_ORIGIN_NAMED,    /* by a flag */
};

static inline enum ksym_origin ksym_tree_origin(const struct ksym_tree *tree)
{
	return tree->supplied ? KSYM_ORIGIN_SUPPLIED : KSYM_ORIGIN_FOUND;
}

struct ksym_candidate {
	const char *kind, *path;
	enum ksym_origin origin;
};

/* Whether a ruling lets a candidate be used. */
bool ksym_judge_admits(const struct ksym_findings *found, enum ksym_origin origin,
		       enum ksym_trust trust);
/* Keeps the verdict, and warns if the user's own file was turned down or forced through. */
struct ksym_error *ksym_judge_record(const struct ksym_findings *found,
				     struct ksym_verdicts *verdicts,
				     const struct ksym_candidate *candidate,
				     const struct ksym_ruling *ruling, bool used);

/* The one line that a source gets when it is used with nothing but its plausibility. */
void ksym_warn_unrefuted(const struct ksym_findings *found, const char *source);
/* Says what is due when a witness names something with that much trust. */
void ksym_testimony_warn(const struct ksym_findings *found, const struct ksym_testimony *testimony,
			 enum ksym_trust trust);

#endif
