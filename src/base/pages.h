/* SPDX-License-Identifier: MIT */
/* Memory for large tables. */
#ifndef KSYM_BASE_PAGES_H
#define KSYM_BASE_PAGES_H

#include "base/util.h"

/*
 * Zeroed and aligned to a cache line; for free(). From 2 MiB on it asks for huge pages, which
 * spare a page fault for every 4 KiB and most misses in the TLB. Gives NULL when memory is short.
 */
void *ksym_pages_alloc(size_t size);

/* As calloc(), for a large array that threads fill: it asks for huge pages, but touches none. */
void *ksym_pages_zeroed(size_t size);

/* Prefaults memory that is about to be filled, with one system call. */
void ksym_pages_touch(void *start, size_t size);
/* Asks for huge pages for memory that is still untouched. */
void ksym_pages_prefer_huge(void *start, size_t size);

#endif
