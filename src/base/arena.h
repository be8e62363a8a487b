/* SPDX-License-Identifier: MIT */
/* Many small allocations that never move and are freed together. All zeros is empty. */
#ifndef KSYM_BASE_ARENA_H
#define KSYM_BASE_ARENA_H

#include "base/util.h"

struct ksym_arena {
	struct ksym_arena_block *blocks;
	char *next;
	size_t room;
	size_t total; /* bytes taken from malloc() */
};

/* Each gives NULL when memory is short. Memory is zeroed, and aligned to 8 bytes. */
void *ksym_arena_alloc(struct ksym_arena *arena, size_t size);
void *ksym_arena_copy(struct ksym_arena *arena, const void *bytes, size_t size);
char *ksym_arena_strndup(struct ksym_arena *arena, const char *text, size_t len);
char *ksym_arena_strdup(struct ksym_arena *arena, const char *text);
char *ksym_arena_printf(struct ksym_arena *arena, const char *format, ...) KSYM_PRINTF(2, 3);

/* Moves all that `from` holds to `into`, and leaves it empty. */
void ksym_arena_take(struct ksym_arena *into, struct ksym_arena *from);
void ksym_arena_free(struct ksym_arena *arena);

#endif
