/* SPDX-License-Identifier: MIT */
/* The layout of a symbol table, shared by the code that builds one and the code that reads it. */
#ifndef KSYM_SYMBOLS_TABLE_INTERNAL_H
#define KSYM_SYMBOLS_TABLE_INTERNAL_H

#include <stdatomic.h>

#include "symbols/finder.h"
#include "symbols/table.h"

#define KSYM_TABLE_NO_ENTRY ((uint32_t)INT32_MAX)

/*
 * Most ranges are exactly one symbol. Such a range holds the symbol's flags and the offset of its
 * name instead of an index, which saves a lookup the cache miss for the entry.
 */
enum {
	KSYM_PACKED_NAME_BITS = 26,
	KSYM_PACKED_FLAG_BITS = 5,
};

#define KSYM_PACKED (UINT32_C(1) << (KSYM_PACKED_NAME_BITS + KSYM_PACKED_FLAG_BITS))

struct ksym_table_entry {
	uint64_t start, size;
	uint32_t name; /* an offset in the block of names */
	uint32_t flags;
};

/* The address space is cut into ranges from 0 up, each with one entry or none. */
struct ksym_table {
	struct ksym_table_entry *entries;
	size_t count;
	char *names;

	uint64_t *range_start;
	struct ksym_finder_slot *ranges; /* a value is an entry's index, or a packed symbol */
	struct ksym_finder finder;

	struct ksym_name_index *_Atomic by_name;
};

static inline struct ksym_symbol ksym_table_entry_symbol(const struct ksym_table_entry *entry,
							 const char *names)
{
	return (struct ksym_symbol){ names + entry->name, entry->start, entry->size, entry->flags };
}

#endif
