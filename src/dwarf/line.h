/* SPDX-License-Identifier: MIT */
/* Where an instruction came from in the source. */
#ifndef KSYM_DWARF_LINE_H
#define KSYM_DWARF_LINE_H

#include "base/util.h"

/* Which code gets a frame for each inlined function. */
enum ksym_inlines {
	KSYM_INLINES_NONE,
	KSYM_INLINES_LOCAL, /* where the DWARF is on this machine: no symbol server is asked */
	KSYM_INLINES_ALL,
};

/* One level of an inline chain. */
struct ksym_line {
	const char *function; /* demangled; NULL if unknown, as in assembly code */
	const char *mangled;  /* the same before demangling */
	const char *path;     /* the source file where it was built; "??" if unknown */
	const char *file;     /* the end of `path` that is relative to DW_AT_comp_dir */
	uint32_t line;	      /* 0 if the compiler gave none */
	uint32_t column;
	const uint8_t *md5; /* of the source file, if DWARF 5 gives it; else NULL */
	const char *text;   /* of the line, if the table carries it, as BTF does; else NULL */
};

/*
 * The inline chain, innermost first, or the reason why there is none. The first level has the
 * instruction's own line, and each later one that of the call. All but the last were inlined; the
 * last is the function that the symbol names.
 */
struct ksym_lines {
	const struct ksym_line *at;
	uint32_t count;
	bool damaged;	 /* the debug information is there, but cannot be used */
	const char *why; /* a clause; NULL exactly when `count` is not 0 */
};

static inline const char *ksym_line_function(const struct ksym_line *line, bool demangle)
{
	return demangle ? line->function : line->mangled;
}

#endif
