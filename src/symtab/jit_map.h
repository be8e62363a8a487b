/* SPDX-License-Identifier: MIT */
/* /tmp/perf-PID.map, where a runtime lists the code it generated: "START SIZE NAME" a line. */
#ifndef KSYM_SYMTAB_JIT_MAP_H
#define KSYM_SYMTAB_JIT_MAP_H

#include "symtab/symtab.h"

/*
 * Where lines overlap, the later one wins, since runtimes reuse their memory. Lines of another
 * form are passed over, as is a last line that is still being written.
 */
struct ksym_error *ksym_jit_map_parse(const void *bytes, size_t size, struct ksym_symtab **out);

#endif
