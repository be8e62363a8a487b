/* SPDX-License-Identifier: MIT */
/* The layout of a symbol table, shared by the code that builds one and the code that reads it. */
#ifndef KSYM_SYMBOLS_TABLE_INTERNAL_H
#define KSYM_SYMBOLS_TABLE_INTERNAL_H

#include <stdatomic.h>

#include "symbols/finder.h"
#include "symbols/table.h"

#define KSYM_TABLE_NO_ENTRY UINT32_MAX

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
	uint32_t *range_entry;
	struct ksym_finder finder;

	struct ksym_name_index *_Atomic by_name;
};

static inline struct ksym_symbol ksym_table_entry_symbol(const struct ksym_table_entry *entry,
							 const char *names)
{
	return (struct ksym_symbol){ names + entry->name, entry->start, entry->size, entry->flags };
}

#endif
