/* SPDX-License-Identifier: MIT */
/* Finds where a kernel lay when the recording has no map of it, as is usual for a guest. */
#ifndef KSYM_KERNEL_VERIFY_PLACEMENT_H
#define KSYM_KERNEL_VERIFY_PLACEMENT_H

#include "kernel/verify/fit.h"

/* Whether a file with link-time addresses is placed by ksym_place_guest(). */
static inline bool ksym_is_unplaced_guest(const struct ksym_selection *selection)
{
	return selection->facts->role == KSYM_KERNEL_GUEST && !selection->expected.ref_reloc_sym;
}

struct ksym_placement {
	bool found;
	uint64_t kaslr_offset;
	/* What gave the offset, with the fit test there, which may reject it; or why there is none.
	 */
	struct ksym_check_result check;
};

/*
 * The offset of `core`, which has link-time addresses: the one that the user gave, or else the only
 * one that passes the fit test.
 */
struct ksym_error *ksym_place_guest(const struct ksym_selection *selection,
				    const struct ksym_arch *arch, const struct ksym_symlist *core,
				    struct ksym_placement *out);

/* Rejects a dump unless something shows that the recorded boot had its KASLR offset. */
struct ksym_error *ksym_check_dump_boot(const struct ksym_selection *selection,
					const struct ksym_checked_source *dump,
					struct ksym_check_result *check);
/* Why the modules in a source may not be those that ran, or NULL. `checked` may be NULL. */
const char *ksym_why_modules_may_differ(const struct ksym_selection *selection,
					const struct ksym_checked_source *checked);

#endif
