/* SPDX-License-Identifier: MIT */
/* The layout of a symbol table, shared by the code that builds one and the code that reads it. */
#ifndef KSYM_SYMTAB_INTERNAL_H
#define KSYM_SYMTAB_INTERNAL_H

#include <stdatomic.h>

#include "base/buf.h"
#include "symtab/addr_index.h"
#include "symtab/symtab.h"

#define KSYM_TABLE_NO_ENTRY ((uint32_t)INT32_MAX)

/*
 * Most ranges are exactly one symbol. Such a range holds the symbol's flags and the offset of its
 * name, which saves a lookup a second cache miss. Any other holds an index into `unpacked`.
 */
enum {
	KSYM_PACKED_NAME_BITS = 26,
	KSYM_PACKED_FLAG_BITS = 5,
};

#define KSYM_PACKED (UINT32_C(1) << (KSYM_PACKED_NAME_BITS + KSYM_PACKED_FLAG_BITS))

struct ksym_symtab_entry {
	uint64_t start, size;
	uint32_t name; /* an offset in the block of names */
	uint32_t flags;
};

KSYM_DEFINE_VEC(ksym_symtab_entries, struct ksym_symtab_entry);

struct ksym_symtab_builder {
	struct ksym_symtab_entries entries;
	KSYM_VEC(uint64_t) limits;
	struct ksym_buf names;
	const char *borrowed_names;
};

struct ksym_symtab {
	struct ksym_symtab_entries entries;
	const char *names;
	char *own_names; /* NULL if they are borrowed */

	/* The address space is cut into ranges from 0 up, each with one symbol or none. */
	struct ksym_addr_index ranges;
	struct ksym_symtab_entries unpacked;

	struct ksym_name_index *_Atomic by_name;
};

static inline struct ksym_symbol ksym_symtab_entry_symbol(const struct ksym_symtab_entry *entry,
							  const char *names)
{
	return (struct ksym_symbol){ names + entry->name, entry->start, entry->size, entry->flags };
}

#endif
