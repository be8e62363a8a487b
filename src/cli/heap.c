// SPDX-License-Identifier: MIT
#include "cli/heap.h"

#include <malloc.h>
#include <sys/mman.h>

#include "base/util.h"

enum {
	LARGE_RECORDING = 128 << 20,
	FEW_JOBS = 4,
	HUGE_PAGE = 2 << 20,
	HUGE_HEAP = 24 << 20, /* below the highest threshold that glibc takes */
};

void heap_prepare(uint64_t recording_bytes, unsigned int jobs)
{
#ifdef M_MMAP_THRESHOLD
	void *start;

	if (recording_bytes < LARGE_RECORDING ||
	    !mallopt(M_MMAP_THRESHOLD, HUGE_HEAP + 2 * HUGE_PAGE) ||
	    !mallopt(M_TRIM_THRESHOLD, 2 * HUGE_HEAP))
		return;
	/* The heap keeps this block when it is freed, and the advice with it. */
	start = aligned_alloc(HUGE_PAGE, HUGE_HEAP);
	if (start)
		madvise(start, HUGE_HEAP, MADV_HUGEPAGE);
	free(start);
	/* Other threads would get heaps of their own, which pay only where many compete. */
	if (jobs <= FEW_JOBS)
		mallopt(M_ARENA_MAX, 1);
#endif
}
