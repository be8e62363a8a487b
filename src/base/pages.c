// SPDX-License-Identifier: MIT
#include "base/pages.h"

#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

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

void *ksym_pages_zeroed(size_t size)
{
	void *memory = calloc(1, size);

	if (memory)
		ksym_pages_prefer_huge(memory, size);
	return memory;
}

/* Before Linux 5.14 the call fails, and the pages are faulted in as usual. */
void ksym_pages_touch(void *start, size_t size)
{
	size_t into_page = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);

	if (size >= WORTH_A_CALL)
		madvise((char *)start - into_page, into_page + size, MADV_POPULATE_WRITE);
}

void ksym_pages_prefer_huge(void *start, size_t size)
{
	size_t skipped = -(uintptr_t)start % HUGE_PAGE;

	if (size >= skipped + HUGE_PAGE)
		madvise((char *)start + skipped, size - skipped, MADV_HUGEPAGE);
}
