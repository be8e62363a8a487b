/* SPDX-License-Identifier: MIT */
/*
 * A symbol list has no build id. These hold one that is only unrefuted against whatever is at
 * hand and does have an id: the recorded one, or another.
 */
#ifndef KSYM_KERNEL_VERIFY_CROSS_CHECK_H
#define KSYM_KERNEL_VERIFY_CROSS_CHECK_H

#include "kernel/source/vmlinux.h"
#include "kernel/verify/source.h"

/* Against other lists, before it is accepted. It leaves `ruling` alone, or makes it a rejection. */
struct ksym_error *ksym_check_by_lists(struct ksym_selector *selector,
				       const struct ksym_checked_source *list,
				       struct ksym_check_result *check);
/* The same for the accepted list, against the files that a search has come across. */
struct ksym_error *ksym_check_by_vmlinux(const struct ksym_checked_source *list,
					 const struct ksym_vmlinux_search *vmlinux,
					 struct ksym_check_result *check);

#endif
