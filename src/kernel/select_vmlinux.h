/* SPDX-License-Identifier: MIT */
/* Chooses between a vmlinux, a symbol list and a System.map for the core kernel's names. */
#ifndef KSYM_KERNEL_SELECT_VMLINUX_H
#define KSYM_KERNEL_SELECT_VMLINUX_H

#include "kernel/verify/source.h"
#include "kernel/vmlinux_image.h"

/*
 * A vmlinux that the user supplied has sizes, so it beats a list that is no surer than it is. Any
 * other is sought only for want of a verified list. `tree` is the one that a flag named, or NULL.
 */
struct ksym_error *ksym_select_vmlinux(struct ksym_selector *selector,
				       const struct ksym_sysroot *sysroot,
				       struct ksym_core_source *source);

#endif
