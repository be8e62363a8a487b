/* SPDX-License-Identifier: MIT */
/* A kernel's symbols as the lines of a System.map, with a module's name as in /proc/kallsyms. */
#ifndef KSYM_OUTPUT_SYSTEM_MAP_H
#define KSYM_OUTPUT_SYSTEM_MAP_H

#include "api/resolver.h"

/* Fails if there is no symbol at all. */
struct ksym_error *ksym_system_map_put(struct ksym_buf *out, const struct ksym_resolver *resolver);

#endif
