/* SPDX-License-Identifier: MIT */
/* Hash functions, and three tables built on one scheme. For each table, all zeros is empty. */
#ifndef KSYM_BASE_HASH_H
#define KSYM_BASE_HASH_H

#include "base/arena.h"

/* For multiplicative hashing: take the high bits of the product. */
#define KSYM_GOLDEN_RATIO_64 UINT64_C(0x9e3779b97f4a7c15)

uint64_t ksym_hash_bytes(const void *bytes, size_t len, uint64_t seed);

static inline uint64_t ksym_hash_u64(uint64_t value)
{
	value = (value ^ (value >> 32)) * KSYM_GOLDEN_RATIO_64;
	value = (value ^ (value >> 29)) * UINT64_C(0xbf58476d1ce4e5b9);
	return value ^ (value >> 32);
}

static inline uint64_t ksym_hash_mix(uint64_t hash, uint64_t value)
{
	return ksym_hash_u64(hash * UINT64_C(0xd6e8feb86659fd93) + value);
}

static inline uint64_t ksym_hash_string(const char *text)
{
	return ksym_hash_bytes(text, strlen(text), 0);
}

/* For untrusted text. The seed differs between runs, so a file cannot force collisions. */
uint64_t ksym_hash_foreign(const char *text, size_t len);

/*
 * An index from hashes to items that live elsewhere. It knows nothing of keys: a lookup visits
 * the items with an equal hash, and the caller compares them.
 */
struct ksym_index {
	struct ksym_index_slot {
		uint64_t hash;
		void *item; /* NULL: free */
	} * slots;
	size_t mask, count;
	uint64_t scatter; /* a random multiplier, so a file cannot force long probes */
};

KSYM_MUST_USE bool ksym_index_add(struct ksym_index *index, uint64_t hash, void *item);
void ksym_index_remove(struct ksym_index *index, uint64_t hash, const void *item);
void ksym_index_free(struct ksym_index *index);

/* For an index that has slots. Only the product's top bits depend on every bit of the hash. */
static inline size_t ksym_index_home(const struct ksym_index *index, uint64_t hash)
{
	return (size_t)(hash * index->scatter >> __builtin_clzll(index->mask));
}

static inline void *ksym_index_next(const struct ksym_index *index, uint64_t hash, size_t *probe)
{
	while (index->slots) {
		const struct ksym_index_slot *slot =
			&index->slots[(ksym_index_home(index, hash) + (*probe)++) & index->mask];

		if (!slot->item || slot->hash == hash)
			return slot->item;
	}
	return NULL;
}

/* Sets `item`, a pointer that the caller declared, to each item with that hash; then to NULL. */
#define ksym_index_for_each(item, index, hash) \
	for (size_t probe_ = 0; ((item) = ksym_index_next(index, hash, &probe_));)

/* From 64-bit keys to pointers other than NULL. */
struct ksym_map {
	struct ksym_index
		index; /* ksym_hash_u64() is one to one, so equal hashes mean equal keys */
};

static inline void *ksym_map_get(const struct ksym_map *map, uint64_t key)
{
	size_t probe = 0;

	return ksym_index_next(&map->index, ksym_hash_u64(key), &probe);
}

static inline void ksym_map_prefetch(const struct ksym_map *map, uint64_t key)
{
	const struct ksym_index *index = &map->index;

	if (index->slots)
		__builtin_prefetch(&index->slots[ksym_index_home(index, ksym_hash_u64(key))]);
}

/* Replaces the key's value if it has one. */
KSYM_MUST_USE bool ksym_map_put(struct ksym_map *map, uint64_t key, void *value);
/* Gives the key's value, which is `value` if it had none; NULL when memory is short. */
KSYM_MUST_USE void *ksym_map_get_or_put(struct ksym_map *map, uint64_t key, void *value);
/* Gives the value that the key had, or NULL. */
void *ksym_map_remove(struct ksym_map *map, uint64_t key);
void ksym_map_free(struct ksym_map *map);

/* Sets `value` to each item of an index (for a map, pass `&map->index`), in no useful order. */
#define ksym_map_for_each(value, table)                                           \
	for (size_t slot_ = 0; (table)->slots && slot_ <= (table)->mask; slot_++) \
		if (((value) = (table)->slots[slot_].item))

/* One copy of each distinct string, so that equal strings are equal pointers. */
struct ksym_strings {
	struct ksym_index index;
	struct ksym_arena arena;
};

/* `text` holds no NUL in its first `len` bytes. Gives NULL when memory is short. */
const char *ksym_strings_intern(struct ksym_strings *strings, const char *text, size_t len);
bool ksym_strings_hold(const struct ksym_strings *strings, const char *text);
void ksym_strings_free(struct ksym_strings *strings);

#endif
