// SPDX-License-Identifier: MIT
#include "replay/deferred_chains.h"

struct ksym_error *ksym_deferred_add(struct ksym_deferred *deferred, int32_t tid, uint64_t cookie,
				     const struct ksym_perf_words *chain)
{
	size_t size = chain->count * sizeof(uint64_t);
	struct ksym_perf_words *kept;
	uint64_t hash;

	if (!size)
		return NULL;
	hash = ksym_hash_foreign((const char *)chain->data, size);
	ksym_index_for_each(kept, &deferred->distinct, hash) {
		if (kept->count == chain->count && memcmp(kept->data, chain->data, size) == 0)
			break;
	}
	if (!kept) {
		kept = ksym_arena_copy(&deferred->arena, chain, sizeof(*chain));
		KSYM_TRY_ALLOC(kept);
		kept->data = ksym_arena_copy(&deferred->arena, chain->data, size);
		KSYM_TRY_ALLOC(kept->data && ksym_index_add(&deferred->distinct, hash, kept));
	}
	KSYM_TRY_ALLOC(
		ksym_map_put(&deferred->by_cookie, ksym_hash_mix(cookie, (uint32_t)tid), kept));
	return NULL;
}

const struct ksym_perf_words *ksym_deferred_find(const struct ksym_deferred *deferred, int32_t tid,
						 uint64_t cookie)
{
	return ksym_map_get(&deferred->by_cookie, ksym_hash_mix(cookie, (uint32_t)tid));
}

void ksym_deferred_free(struct ksym_deferred *deferred)
{
	ksym_map_free(&deferred->by_cookie);
	ksym_index_free(&deferred->distinct);
	ksym_arena_free(&deferred->arena);
}
