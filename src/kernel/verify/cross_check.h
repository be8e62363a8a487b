/* SPDX-License-Identifier: MIT */
/*
 * A symbol list has no build id. These compare an unverified list with files that have one, and
 * either leave `check` alone or turn it into a rejection.
 */
#ifndef KSYM_KERNEL_VERIFY_CROSS_CHECK_H
#define KSYM_KERNEL_VERIFY_CROSS_CHECK_H

#include "kernel/source/vmlinux.h"
#include "kernel/verify/source.h"

struct ksym_error *ksym_check_by_lists(struct ksym_selector *selector,
				       const struct ksym_checked_source *list,
				       struct ksym_check_result *check);
/* Compares with the files that a search for a vmlinux has opened. */
struct ksym_error *ksym_check_by_vmlinux(const struct ksym_checked_source *list,
					 const struct ksym_vmlinux_search *vmlinux,
					 struct ksym_check_result *check);

#endif
