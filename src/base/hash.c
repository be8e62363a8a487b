// SPDX-License-Identifier: MIT
#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
	FIRST_SLOTS = 16
};

uint64_t ksym_hash_bytes(const void *bytes, size_t len, uint64_t seed)
{
	return XXH3_64bits_withSeed(bytes, len, seed);
}

uint64_t ksym_hash_foreign(const char *text, size_t len)
{
	/* ASLR makes this function's address a random seed. */
	return ksym_hash_bytes(text, len, (uintptr_t)ksym_hash_foreign);
}

static void place(struct ksym_index *index, struct ksym_index_slot slot)
{
	size_t at = ksym_index_home(index, slot.hash);

	while (index->slots[at].item)
		at = (at + 1) & index->mask;
	index->slots[at] = slot;
}

static bool grow(struct ksym_index *index)
{
	size_t old_size = index->slots ? index->mask + 1 : 0;
	size_t size = old_size ? old_size * 2 : FIRST_SLOTS;
	struct ksym_index grown = { calloc(size, sizeof(*grown.slots)), size - 1, index->count };

	if (!grown.slots)
		return false;
	grown.scatter = index->scatter ?: ksym_hash_u64((uintptr_t)grown.slots) | 1;
	for (size_t i = 0; i < old_size; i++) {
		if (index->slots[i].item)
			place(&grown, index->slots[i]);
	}
	free(index->slots);
	*index = grown;
	return true;
}

static inline bool is_full(const struct ksym_index *index)
{
	return index->count >= index->mask - index->mask / 3;
}

bool ksym_index_add(struct ksym_index *index, uint64_t hash, void *item)
{
	if (is_full(index) && !grow(index))
		return false;
	place(index, (struct ksym_index_slot){ hash, item });
	index->count++;
	return true;
}

/* A probe stops at the first free slot, so the rest of the run must close the hole. */
static void remove_slot(struct ksym_index *index, size_t hole)
{
	struct ksym_index_slot *slots = index->slots;
	size_t mask = index->mask;

	for (size_t at = (hole + 1) & mask; slots[at].item; at = (at + 1) & mask) {
		if (((at - ksym_index_home(index, slots[at].hash)) & mask) >=
		    ((at - hole) & mask)) {
			slots[hole] = slots[at];
			hole = at;
		}
	}
	slots[hole].item = NULL;
	index->count--;
}

void ksym_index_remove(struct ksym_index *index, uint64_t hash, const void *item)
{
	if (!index->slots)
		return;
	for (size_t at = ksym_index_home(index, hash); index->slots[at].item;
	     at = (at + 1) & index->mask) {
		if (index->slots[at].item == item && index->slots[at].hash == hash) {
			remove_slot(index, at);
			return;
		}
	}
}

void ksym_index_free(struct ksym_index *index)
{
	free(index->slots);
	*index = (struct ksym_index){ 0 };
}

/* The slot of a map that has this hash, or else the free one that would take it. */
static inline struct ksym_index_slot *find_slot(const struct ksym_index *index, uint64_t hash)
{
	size_t at = ksym_index_home(index, hash);

	while (index->slots[at].item && index->slots[at].hash != hash)
		at = (at + 1) & index->mask;
	return &index->slots[at];
}

static inline void *add_to_map(struct ksym_index *index, uint64_t key, void *value, bool replaces)
{
	uint64_t hash = ksym_hash_u64(key);
	struct ksym_index_slot *slot = index->slots ? find_slot(index, hash) : NULL;

	if (slot && slot->item)
		return replaces ? slot->item = value : slot->item;
	if (unlikely(!slot || is_full(index)))
		return ksym_index_add(index, hash, value) ? value : NULL;
	*slot = (struct ksym_index_slot){ hash, value };
	index->count++;
	return value;
}

bool ksym_map_put(struct ksym_map *map, uint64_t key, void *value)
{
	return add_to_map(&map->index, key, value, true);
}

void *ksym_map_get_or_put(struct ksym_map *map, uint64_t key, void *value)
{
	return add_to_map(&map->index, key, value, false);
}

void *ksym_map_remove(struct ksym_map *map, uint64_t key)
{
	struct ksym_index *index = &map->index;
	struct ksym_index_slot *slot = index->slots ? find_slot(index, ksym_hash_u64(key)) : NULL;
	void *value = slot ? slot->item : NULL;

	if (value)
		remove_slot(index, (size_t)(slot - index->slots));
	return value;
}

void ksym_map_free(struct ksym_map *map)
{
	ksym_index_free(&map->index);
}

static char *find_string(const struct ksym_strings *strings, const char *text, size_t len,
			 uint64_t hash)
{
	char *copy;

	ksym_index_for_each(copy, &strings->index, hash) {
		if (strncmp(copy, text, len) == 0 && !copy[len])
			break;
	}
	return copy;
}

const char *ksym_strings_intern(struct ksym_strings *strings, const char *text, size_t len)
{
	uint64_t hash = ksym_hash_foreign(text, len);
	char *copy = find_string(strings, text, len, hash);

	if (copy)
		return copy;
	copy = ksym_arena_strndup(&strings->arena, text, len);
	return copy && ksym_index_add(&strings->index, hash, copy) ? copy : NULL;
}

bool ksym_strings_hold(const struct ksym_strings *strings, const char *text)
{
	size_t len = strlen(text);

	return find_string(strings, text, len, ksym_hash_foreign(text, len)) != NULL;
}

void ksym_strings_free(struct ksym_strings *strings)
{
	ksym_index_free(&strings->index);
	ksym_arena_free(&strings->arena);
}
