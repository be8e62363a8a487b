/* SPDX-License-Identifier: MIT */
/*
 * One unit's functions by address, and what was inlined into each. Only the functions that are
 * asked about are read.
 */
#ifndef KSYM_DWARF_SCOPES_H
#define KSYM_DWARF_SCOPES_H

#include "dwarf/line_table.h"

/* A function, or an inlined copy of one. */
struct ksym_dwarf_scope {
	uint64_t die;		/* its offset in the unit's handle */
	uint32_t parent, depth; /* the function itself is scope 0, with depth 0 */

	bool described;		   /* the rest is left to the caller */
	struct ksym_position call; /* where the parent called it */
	const char *function, *mangled;
};

struct ksym_function_scopes {
	uint64_t die;
	bool read;
	KSYM_VEC(struct ksym_dwarf_scope) scopes;
	struct ksym_spans spans;
};

struct ksym_dwarf_functions {
	bool read;
	KSYM_VEC(struct ksym_function_scopes) list;
	struct ksym_spans spans;
};

/* All zeros is a unit of which nothing was read yet. */
struct ksym_scopes {
	struct ksym_dwarf_functions outer;
	/* With those defined inside functions and types, which takes a walk over every DIE. */
	struct ksym_dwarf_functions all;
};

/* The innermost scope is `(*all)[*index]`. `*all` is NULL if no function covers the address. */
struct ksym_error *ksym_scopes_find(struct ksym_scopes *scopes, const struct ksym_dwarf *dwarf,
				    Dwarf_Die *unit, uint64_t address,
				    struct ksym_dwarf_scope **all, uint32_t *index);
void ksym_scopes_free(struct ksym_scopes *scopes);

/* The mangled name, or NULL. With `one_unit`, false if the name lies in another unit. */
bool ksym_die_name(Dwarf_Die die, bool one_unit, const char **out);
/* Where an inlined copy was called. */
struct ksym_position ksym_die_call_site(Dwarf_Die *die);

/* Adds the address ranges of a DIE, but for those of discarded code. */
struct ksym_error *ksym_spans_add_die(struct ksym_spans *spans, const struct ksym_dwarf *dwarf,
				      Dwarf_Die *die, uint64_t value);

#endif
