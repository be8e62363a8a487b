/* SPDX-License-Identifier: MIT */
/* /tmp/perf-PID.map, where a runtime lists the code it generated: "START SIZE NAME" a line. */
#ifndef KSYM_SYMTAB_JIT_MAP_H
#define KSYM_SYMTAB_JIT_MAP_H

#include "symtab/spans.h"
#include "symtab/symtab.h"

/*
 * Where lines overlap, the later one wins, since runtimes reuse their memory. Lines of another
 * form are passed over, as is a last line that is still being written. Unless `reused` is NULL,
 * it gets the sorted ranges that lines with different names share.
 */
struct ksym_error *ksym_jit_map_parse(const void *bytes, size_t size, struct ksym_spans *reused,
				      struct ksym_symtab **out);

#endif
