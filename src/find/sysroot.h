/* SPDX-License-Identifier: MIT */
/* Paths inside a copy of a machine's file tree. */
#ifndef KSYM_FIND_SYSROOT_H
#define KSYM_FIND_SYSROOT_H

#include "base/error.h"
#include "base/path.h"
#include "find/symbol_opts.h"

/* How much of `path` is the `symfs` or `guest_mount` directory; 0 if it lies in neither. */
size_t ksym_path_tree_length(const struct ksym_symbol_opts *symbol_opts, const char *path);

/* Makes the directories above `path` that are missing. */
struct ksym_error *ksym_path_make_parents(const char *path);

#endif
