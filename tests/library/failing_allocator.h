/* SPDX-License-Identifier: MIT */
/* Stands between the library and malloc(), through the linker's --wrap. */
#ifndef KSYM_TESTS_FAILING_ALLOCATOR_H
#define KSYM_TESTS_FAILING_ALLOCATOR_H

#include <stdbool.h>
#include <stddef.h>

/* Makes the nth allocation from now fail, counted from 1, and starts to track the others. */
void allocator_fail_nth(size_t nth);
bool allocator_has_failed(void);
/* Tracked blocks that have not been freed. */
size_t allocator_live_blocks(void);

#endif
