// SPDX-License-Identifier: MIT
#include "failing_allocator.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdint.h>

static struct {
	pthread_mutex_t lock;
	size_t countdown, live;
	bool tracking, failed;
	void *blocks;
} state = { PTHREAD_MUTEX_INITIALIZER };

void allocator_fail_nth(size_t nth)
{
	state.countdown = nth;
	state.tracking = true;
	state.failed = false;
}

bool allocator_has_failed(void)
{
	return state.failed;
}

size_t allocator_live_blocks(void)
{
	return state.live;
}

static int compare_blocks(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static bool must_fail(void)
{
	bool fail;

	if (!state.tracking)
		return false;
	pthread_mutex_lock(&state.lock);
	fail = state.countdown && --state.countdown == 0;
	state.failed |= fail;
	pthread_mutex_unlock(&state.lock);

	if (fail)
		errno = ENOMEM;
	return fail;
}

static void *track(void *block)
{
	if (!state.tracking || !block)
		return block;
	pthread_mutex_lock(&state.lock);
	state.live += tsearch(block, &state.blocks, compare_blocks) != NULL;
	pthread_mutex_unlock(&state.lock);
	return block;
}

static void forget(void *block)
{
	if (!state.tracking)
		return;
	pthread_mutex_lock(&state.lock);
	state.live -= tdelete(block, &state.blocks, compare_blocks) != NULL;
	pthread_mutex_unlock(&state.lock);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
#define WRAP(name, parameters, arguments, old_block)   \
	void *__real_##name parameters;                \
	void *__wrap_##name parameters;                \
	void *__wrap_##name parameters                 \
	{                                              \
		if (must_fail())                       \
			return NULL;                   \
		forget(old_block);                     \
		return track(__real_##name arguments); \
	}                                              \
	struct swallow_semicolon

WRAP(malloc, (size_t size), (size), NULL);
WRAP(calloc, (size_t count, size_t size), (count, size), NULL);
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size), NULL);
WRAP(realloc, (void *old, size_t size), (old, size), old);
WRAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size), old);
WRAP(strdup, (const char *text), (text), NULL);
WRAP(strndup, (const char *text, size_t len), (text, len), NULL);

void __real_free(void *block);
void __wrap_free(void *block);

void __wrap_free(void *block)
{
	forget(block);
	__real_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
