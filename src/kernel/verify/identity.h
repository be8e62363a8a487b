/* SPDX-License-Identifier: MIT */
/* Is this the same code? Every candidate for the core kernel or a module is judged here. */
#ifndef KSYM_KERNEL_VERIFY_IDENTITY_H
#define KSYM_KERNEL_VERIFY_IDENTITY_H

#include "find/identity.h"
#include "kernel/selection.h"

/* Addresses in a candidate, as it has them; 0 where it has none. */
struct ksym_text_bounds {
	uint64_t ref_reloc_sym; /* of the expected one */
	uint64_t etext, edata;
};

/* By build id, else by release. Without either, it is unrefuted. */
struct ksym_check_result ksym_check_identity(const struct ksym_expected *expected,
					     const struct ksym_build_id *id, const char *release);
/* Goes on from that ruling, with the slide and the length of the text. */
void ksym_check_text(const struct ksym_selection *selection, const struct ksym_text_bounds *marks,
		     struct ksym_check_result *check);
/* Rejects a file of another type than a kernel's or a module's, or for another machine. */
void ksym_check_elf(const struct ksym_selection *selection, const struct ksym_elf *elf,
		    bool is_module, struct ksym_check_result *check);

static inline enum ksym_origin ksym_sysroot_origin(const struct ksym_sysroot *sysroot)
{
	return sysroot->supplied ? KSYM_ORIGIN_SUPPLIED : KSYM_ORIGIN_FOUND;
}

struct ksym_candidate {
	const char *kind, *path;
	enum ksym_origin origin;
};

/* Whether a ruling lets a candidate be used. */
bool ksym_source_is_usable(const struct ksym_selection *selection, enum ksym_origin origin,
			   enum ksym_trust trust);
/* Keeps the verdict, and warns if the user's own file was turned down or forced through. */
struct ksym_error *ksym_verdict_record(const struct ksym_selection *selection,
				       struct ksym_verdicts *verdicts,
				       const struct ksym_candidate *candidate,
				       const struct ksym_check_result *check, bool used);

/* The one line that a source gets when it is used with nothing but its plausibility. */
void ksym_warn_unrefuted(const struct ksym_selection *selection, const char *source);
/* Says what is due when a witness names something with that much trust. */
void ksym_checked_source_warn(const struct ksym_selection *selection,
			      const struct ksym_checked_source *checked, enum ksym_trust trust);

#endif
