/* SPDX-License-Identifier: MIT */
/* Chooses between a vmlinux, a symbol list and a System.map for the core kernel's names. */
#ifndef KSYM_KERNEL_CORE_CHOICE_H
#define KSYM_KERNEL_CORE_CHOICE_H

#include "kernel/core_image.h"
#include "kernel/hearing.h"

/*
 * A vmlinux that the user supplied has sizes, so it beats a list that is no surer than it is. Any
 * other is sought only for want of a verified list. `tree` is the one that a flag named, or NULL.
 */
struct ksym_error *ksym_choose_core(struct ksym_hearing *hearing, const struct ksym_tree *tree,
				    struct ksym_core_source *source);

#endif
