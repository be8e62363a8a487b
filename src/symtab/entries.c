// SPDX-License-Identifier: MIT
#include "symtab/entries.h"

size_t ksym_entries_from(const struct ksym_entries *list, uint64_t address)
{
	size_t low = 0, high = list->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (list->at[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint64_t ksym_entries_next(const struct ksym_entries *list, uint64_t address)
{
	size_t next = ksym_entries_from(list, ksym_add_saturated(address, 1));

	return next < list->len ? list->at[next].address : UINT64_MAX;
}
