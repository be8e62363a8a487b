// SPDX-License-Identifier: MIT
#include "base/pages.h"

#include <sys/mman.h>

enum {
	CACHE_LINE = 64,
	WORTH_A_CALL = 64 << 10,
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

/* Before Linux 5.14 the call fails, and the faults do the work. */
void ksym_pages_touch(void *start KSYM_UNUSED, size_t size KSYM_UNUSED)
{
#ifdef MADV_POPULATE_WRITE
	if (size >= WORTH_A_CALL) {
		size_t into_page = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);

		madvise((char *)start - into_page, into_page + size, MADV_POPULATE_WRITE);
	}
#endif
}
