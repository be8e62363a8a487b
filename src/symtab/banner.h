/* SPDX-License-Identifier: MIT */
/* The kernel's banner, "Linux version RELEASE ...", as in /proc/version. */
#ifndef KSYM_SYMTAB_BANNER_H
#define KSYM_SYMTAB_BANNER_H

#include "base/util.h"

/* The length of the release in the first banner among the bytes, and its start; 0 if none. */
size_t ksym_banner_release(const char *bytes, size_t size, const char **start);

#endif
