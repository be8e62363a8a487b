/* SPDX-License-Identifier: MIT */
/* /tmp/perf-PID.map, where a runtime lists the code it generated: "START SIZE NAME" a line. */
#ifndef KSYM_SYMTAB_JIT_MAP_H
#define KSYM_SYMTAB_JIT_MAP_H

#include "symtab/spans.h"
#include "symtab/symtab.h"

/* A symbol of the table that is only what later lines have left of its own. */
struct ksym_jit_remnant {
	uint64_t start;
	uint64_t line_start, line_size;
};

KSYM_DEFINE_VEC(ksym_jit_remnants, struct ksym_jit_remnant);

/*
 * Where lines overlap, the later one wins, since runtimes reuse their memory. Lines of another
 * form are passed over, as is a last line that is still being written. Unless `reused` is NULL,
 * it gets the sorted ranges that lines with different names share. `remnants` may be NULL too.
 */
struct ksym_error *ksym_jit_map_parse(const void *bytes, size_t size, struct ksym_spans *reused,
				      struct ksym_jit_remnants *remnants, struct ksym_symtab **out);
/* Gives a symbol of that table the start and size of its line. */
void ksym_jit_symbol_restore(const struct ksym_jit_remnants *remnants, struct ksym_symbol *symbol);

#endif
