/* SPDX-License-Identifier: MIT */
/* What every unit test includes: cmocka, checks on errors, scratch files and seeded numbers. */
#ifndef KSYM_TESTS_CHECK_H
#define KSYM_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/hash.h"

void check_error(struct ksym_error *err, const char *wanted, const char *file, int line);

#define assert_ok(call) check_error(call, NULL, __FILE__, __LINE__)
/* The call fails, and its message holds `text`. */
#define assert_fails_with(call, text) check_error(call, text, __FILE__, __LINE__)

#define TEST(name) static void name(void **state KSYM_UNUSED)

/* A path in a folder that goes away at exit. Both last until then. */
const char *scratch_path(const char *name);
/* Writes a file there, with any folders above it. */
const char *scratch_file(const char *name, const void *bytes, size_t size);

/* A repeatable number below `limit`. */
static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	return ksym_hash_u64(*seed += UINT64_C(0x9e3779b97f4a7c15)) % limit;
}

#endif
