/* SPDX-License-Identifier: MIT */
/* Sorts and groups large arrays, so that many threads can share the work. */
#ifndef KSYM_BASE_PARALLEL_SORT_H
#define KSYM_BASE_PARALLEL_SORT_H

#include "base/error.h"

/* A number of 128 bits. Of two items with different prefixes, that with the lower comes first. */
struct ksym_sort_prefix {
	uint64_t high, low;
};

/* Both functions get items, not pointers to them, and run on any thread. */
struct ksym_sort_order {
	int (*compare)(const void *a, const void *b, const void *context);
	/* Optional: spares the calls of `compare` for items whose prefixes differ. */
	struct ksym_sort_prefix (*prefix)(const void *item, const void *context);
	const void *context;
};

/* Sorts an array of `count` pointers to items, on up to `jobs` threads. The sort is stable. */
struct ksym_error *ksym_parallel_sort(unsigned int jobs, void *array, size_t count,
				      const struct ksym_sort_order *order);

/* The numbers from 0 on, each in one bucket and in rising order there. All zeros is empty. */
struct ksym_buckets {
	uint32_t *numbers;
	uint32_t *starts; /* in `numbers`: of each bucket, and then the end of the last */
};

/* `bucket_of` has a bucket below `bucket_count` for each number below `count`. */
struct ksym_error *ksym_buckets_fill(struct ksym_buckets *buckets, const uint16_t *bucket_of,
				     size_t count, size_t bucket_count);
void ksym_buckets_free(struct ksym_buckets *buckets);

#endif
