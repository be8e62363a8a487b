// SPDX-License-Identifier: MIT
#include "base/arena.h"

#include "base/buf.h"
#include "base/pages.h"

enum {
	SMALLEST_BLOCK = 256,
	LARGEST_BLOCK = 1 << 20,
	/* A large arena takes blocks that hold several huge pages. */
	LARGE_ARENA = 4 << 20,
	LARGEST_HUGE_BLOCK = 32 << 20,
};

struct ksym_arena_block {
	struct ksym_arena_block *next;
	_Alignas(8) char bytes[];
};

/* Blocks double, so that an arena with three strings in it stays small. */
static bool add_block(struct ksym_arena *arena, size_t size)
{
	size_t room = KSYM_MIN(arena->total + SMALLEST_BLOCK, (size_t)LARGEST_BLOCK);
	struct ksym_arena_block *block;

	if (arena->total >= LARGE_ARENA)
		room = KSYM_MIN(arena->total, (size_t)LARGEST_HUGE_BLOCK);
	room = KSYM_MAX(room, size);
	block = ksym_pages_zeroed(sizeof(*block) + room);
	if (!block)
		return false;
	block->next = arena->blocks;
	arena->blocks = block;
	arena->next = block->bytes;
	arena->room = room;
	arena->total += room;
	return true;
}

void *ksym_arena_alloc(struct ksym_arena *arena, size_t size)
{
	void *bytes;

	if (size > SIZE_MAX / 2)
		return NULL;
	size = ksym_align_up(size ? size : 1, 8);
	if (size > arena->room && !add_block(arena, size))
		return NULL;
	bytes = arena->next;
	arena->next += size;
	arena->room -= size;
	return bytes;
}

void *ksym_arena_copy(struct ksym_arena *arena, const void *bytes, size_t size)
{
	void *copy = ksym_arena_alloc(arena, size);

	return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *ksym_arena_strndup(struct ksym_arena *arena, const char *text, size_t len)
{
	char *copy = ksym_arena_alloc(arena, len + 1);

	return copy && len ? memcpy(copy, text, len) : copy;
}

char *ksym_arena_strdup(struct ksym_arena *arena, const char *text)
{
	return ksym_arena_strndup(arena, text, strlen(text));
}

char *ksym_arena_printf(struct ksym_arena *arena, const char *format, ...)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	va_list args;

	va_start(args, format);
	ksym_buf_vprintf(&text, format, args);
	va_end(args);
	return text.failed ? NULL : ksym_arena_strndup(arena, text.data, text.len);
}

void ksym_arena_take(struct ksym_arena *into, struct ksym_arena *from)
{
	struct ksym_arena_block **end = &from->blocks;

	while (*end)
		end = &(*end)->next;
	*end = into->blocks;
	into->blocks = from->blocks;
	into->total += from->total;
	*from = (struct ksym_arena){ 0 };
}

void ksym_arena_free(struct ksym_arena *arena)
{
	while (arena->blocks) {
		struct ksym_arena_block *block = arena->blocks;

		arena->blocks = block->next;
		free(block);
	}
	*arena = (struct ksym_arena){ 0 };
}
