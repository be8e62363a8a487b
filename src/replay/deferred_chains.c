// SPDX-License-Identifier: MIT
#include "replay/deferred_chains.h"

enum {
	FORGET_ABOVE = 1 << 14 /* chains */
};

static uint64_t key_of(int32_t tid, uint64_t cookie)
{
	return ksym_hash_mix(cookie, (uint32_t)tid);
}

struct ksym_error *ksym_deferred_add(struct ksym_deferred *deferred,
				     const struct ksym_perf_sideband *record, uint64_t sort_time)
{
	const struct ksym_perf_words *chain = &record->deferred.callchain;
	struct ksym_deferred_set *set = &deferred->recent;
	size_t size = chain->count * sizeof(uint64_t);
	uint64_t hash = ksym_hash_foreign((const char *)chain->data, size);
	struct ksym_perf_words *kept;

	ksym_index_for_each(kept, &set->distinct, hash) {
		if (kept->count == chain->count && memcmp(kept->data, chain->data, size) == 0)
			break;
	}
	if (!kept) {
		kept = ksym_arena_copy(&set->arena, chain, sizeof(*chain));
		KSYM_TRY_ALLOC(kept);
		kept->data = ksym_arena_copy(&set->arena, chain->data, size);
		KSYM_TRY_ALLOC(kept->data && ksym_index_add(&set->distinct, hash, kept));
	}
	set->last_sort_time = KSYM_MAX(set->last_sort_time, sort_time);
	KSYM_TRY_ALLOC(
		ksym_map_put(&set->by_cookie, key_of(record->tid, record->deferred.cookie), kept));
	return NULL;
}

const struct ksym_perf_words *ksym_deferred_find(const struct ksym_deferred *deferred, int32_t tid,
						 uint64_t cookie)
{
	return ksym_map_get(&deferred->recent.by_cookie, key_of(tid, cookie))
		       ?: ksym_map_get(&deferred->older.by_cookie, key_of(tid, cookie));
}

bool ksym_deferred_is_missing(const struct ksym_deferred *deferred,
			      const struct ksym_perf_sample *sample)
{
	const struct ksym_perf_words *chain = &sample->callchain;

	return chain->count >= 2 &&
	       ksym_perf_word(chain, chain->count - 2) == KSYM_PERF_CONTEXT_USER_DEFERRED &&
	       !ksym_deferred_find(deferred, sample->tid, ksym_perf_word(chain, chain->count - 1));
}

static void free_set(struct ksym_deferred_set *set)
{
	ksym_map_free(&set->by_cookie);
	ksym_index_free(&set->distinct);
	ksym_arena_free(&set->arena);
}

void ksym_deferred_forget(struct ksym_deferred *deferred, uint64_t up_to)
{
	if (deferred->recent.by_cookie.index.count < FORGET_ABOVE ||
	    deferred->older.last_sort_time > up_to)
		return;
	free_set(&deferred->older);
	*deferred = (struct ksym_deferred){ .older = deferred->recent };
}

void ksym_deferred_free(struct ksym_deferred *deferred)
{
	free_set(&deferred->recent);
	free_set(&deferred->older);
}
