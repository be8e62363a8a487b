/* SPDX-License-Identifier: MIT */
/* The trees in which files are looked for and kept. */
#ifndef KSYM_LOCATE_PATH_H
#define KSYM_LOCATE_PATH_H

#include "base/error.h"
#include "base/path.h"
#include "locate/sources.h"

/* How much of `path` is the --symfs or --guestmount folder; 0 if it lies in neither. */
size_t ksym_path_tree_length(const struct ksym_sources *sources, const char *path);

/* Makes the folders above `path` that are missing. */
struct ksym_error *ksym_path_make_parents(const char *path);

#endif
