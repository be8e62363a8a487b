// SPDX-License-Identifier: MIT
#include "base/pages.h"

#include <sys/mman.h>

enum {
	CACHE_LINE = 64,
	HUGE_PAGE = 2 << 20
};

void *ksym_pages_alloc(size_t size)
{
	size_t alignment = size < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE;
	void *memory = aligned_alloc(alignment, ksym_align_up(size, alignment));

	if (!memory)
		return NULL;
	if (alignment == HUGE_PAGE)
		madvise(memory, size, MADV_HUGEPAGE);
	return memset(memory, 0, size);
}
