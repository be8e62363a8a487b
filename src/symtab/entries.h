/* SPDX-License-Identifier: MIT */
/* Long lists of symbols or sections, sorted by address, whose names lie in one block. */
#ifndef KSYM_SYMTAB_ENTRIES_H
#define KSYM_SYMTAB_ENTRIES_H

#include "base/vec.h"

enum {
	KSYM_ENTRY_NAME_BITS = 27,
	KSYM_MAX_ENTRY_NAMES = 1 << KSYM_ENTRY_NAME_BITS, /* bytes */
};

struct ksym_entry {
	uint64_t address;
	uint32_t size;			      /* 0: unknown */
	uint32_t name : KSYM_ENTRY_NAME_BITS; /* an offset into the block */
	uint32_t flags : 5;		      /* enum ksym_symbol_flags */
};

KSYM_DEFINE_VEC(ksym_entries, struct ksym_entry);

/* The index of the first entry at or above `address`, or the count. */
static inline size_t ksym_entries_from(const struct ksym_entries *list, uint64_t address)
{
	return address ? ksym_upper_bound_keyed(list->at, list->len, sizeof(*list->at), address - 1)
		       : 0;
}

/* The address of the first entry above `address`, or UINT64_MAX. */
static inline uint64_t ksym_entries_next(const struct ksym_entries *list, uint64_t address)
{
	size_t next = ksym_upper_bound_keyed(list->at, list->len, sizeof(*list->at), address);

	return next < list->len ? list->at[next].address : UINT64_MAX;
}

#endif
