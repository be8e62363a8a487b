// SPDX-License-Identifier: MIT
#include "base/vec.h"

bool ksym_vec_grow(void *at, size_t *cap, size_t wanted, size_t item_size)
{
	size_t count = KSYM_MAX(wanted, *cap ? *cap * 2 : 4), bytes;
	void *items;

	if (__builtin_mul_overflow(count, item_size, &bytes))
		return false;
	/* memcpy, because the pointer's real type differs from vector to vector. */
	memcpy(&items, at, sizeof(items));
	items = realloc(items, bytes);
	if (!items)
		return false;
	memcpy(at, &items, sizeof(items));
	*cap = count;
	return true;
}

void ksym_vec_free(void *vec)
{
	KSYM_VEC(char) any;

	memcpy(&any, vec, sizeof(any));
	free(any.at);
	memset(vec, 0, sizeof(any));
}
