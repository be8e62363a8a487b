/* SPDX-License-Identifier: MIT */
/* Joins an untrusted path, such as one from a recording, to a root that it must not leave. */
#ifndef KSYM_BASE_PATH_H
#define KSYM_BASE_PATH_H

#include "base/util.h"

/*
 * The formatted path, under `root` (NULL: "/"). Its ".." components are resolved as text and stop
 * at the root, so only links that lie in the tree can lead out of it. From malloc(); NULL when
 * memory is short.
 */
char *ksym_path_under(const char *root, const char *format, ...) KSYM_PRINTF(2, 3);

#endif
