/* SPDX-License-Identifier: MIT */
/* Small macros and helpers that every directory uses. */
#ifndef KSYM_BASE_UTIL_H
#define KSYM_BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

#define KSYM_PRINTF(format_arg, first_arg) __attribute__((format(printf, format_arg, first_arg)))
#define KSYM_MUST_USE __attribute__((warn_unused_result))
#define KSYM_UNUSED __attribute__((unused))
#define KSYM_ALWAYS_INLINE inline __attribute__((always_inline))
#define KSYM_NOINLINE __attribute__((noinline))

/* These three evaluate their arguments twice. */
#define KSYM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define KSYM_MAX(a, b) ((a) > (b) ? (a) : (b))
#define KSYM_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define KSYM_NSEC_PER_SEC UINT64_C(1000000000)

/* Runs `function(&variable)` when the variable leaves its scope. */
#define KSYM_AUTO(function) __attribute__((cleanup(function)))

/* Hands a pointer over, so that its cleanup finds NULL. */
#define KSYM_TAKE(ptr)                      \
	({                                  \
		__auto_type taken_ = (ptr); \
		(ptr) = NULL;               \
		taken_;                     \
	})

/* Defines `release` + "p" for KSYM_AUTO, from a function that frees a pointer. */
#define KSYM_DEFINE_CLEANUP(type, release)        \
	static inline void release##p(type **ptr) \
	{                                         \
		if (*ptr)                         \
			release(*ptr);            \
	}                                         \
	struct ksym_swallow_semicolon

/* The address need not be valid. GCC drops calls to a function that only prefetches, hence the asm.
 */
static inline void ksym_prefetch(const void *base, size_t offset, size_t size)
{
	for (size_t at = 0; at < size; at += 64)
		__builtin_prefetch((const void *)((uintptr_t)base + offset + at));
	__asm__ volatile("");
}

static inline void ksym_freep(void *ptr)
{
	free(*(void **)ptr);
}

static inline void ksym_closep(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline bool ksym_streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool ksym_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ksym_ends_with(const char *text, const char *suffix)
{
	size_t text_len = strlen(text), suffix_len = strlen(suffix);

	return text_len >= suffix_len && ksym_streq(text + text_len - suffix_len, suffix);
}

static inline const char *ksym_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* `alignment` is a power of two. */
static inline uint64_t ksym_align_up(uint64_t value, uint64_t alignment)
{
	return (value + alignment - 1) & ~(alignment - 1);
}

static inline uint64_t ksym_add_saturated(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

/* The index of the first element above `key` in a sorted array, or `count`. */
static inline size_t ksym_upper_bound_u64(const uint64_t *values, size_t count, uint64_t key)
{
	const uint64_t *base = values;

	if (!count)
		return 0;
	while (count > 1) {
		size_t half = count / 2;

		base += base[half] <= key ? half : 0;
		count -= half;
	}
	return (size_t)(base - values) + (*base <= key);
}

/* The same for elements of `size` bytes that start with their key. */
static inline size_t ksym_upper_bound_keyed(const void *entries, size_t count, size_t size,
					    uint64_t key)
{
	size_t low = 0;

	/* Try the last element first: most lookups in a history are for the latest change. */
	for (size_t middle = count - 1; low < count; middle = low + (count - low) / 2) {
		if (*(const uint64_t *)((const char *)entries + middle * size) <= key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* qsort(), but an empty array may be NULL. */
static inline void ksym_sort(void *base, size_t count, size_t size,
			     int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(base, count, size, compare);
}

/* A new string from malloc(), or NULL when memory is short. */
char *ksym_format(const char *format, ...) KSYM_PRINTF(1, 2);

/* CLOCK_MONOTONIC, in nanoseconds. */
uint64_t ksym_now_ns(void);
/* When this machine booted, in seconds since 1970. */
int64_t ksym_boot_time(void);

#endif
