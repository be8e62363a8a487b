// SPDX-License-Identifier: MIT
/*
 * Keeps the chunks that a first pass unpacked, for later passes. A file's compressed records are
 * one zstd frame, which only one thread can unpack, and only from its start.
 */
#include "perfdata/stream.h"

enum {
	MAX_CACHED_BYTES = 64 << 20 /* for all streams of a recording together */
};

void ksym_unpacked_cache_free(struct ksym_unpacked_cache *cache)
{
	ksym_vec_for_each(chunk, &cache->chunks)
		ksym_perf_chunk_release(chunk);
	ksym_vec_free(&cache->chunks);
}

void ksym_unpacked_cache_add(struct ksym_unpacked_cache *cache, size_t streams, uint64_t offset,
			     struct ksym_perf_chunk *chunk)
{
	if (!cache->bytes)
		cache->offset = offset;
	cache->bytes += chunk->size;
	cache->is_complete = !chunk->size && cache->chunks.len;
	if (!chunk->size)
		return;
	if (cache->bytes <= MAX_CACHED_BYTES / streams && ksym_vec_push(&cache->chunks, *chunk)) {
		*chunk = (struct ksym_perf_chunk){ 0 };
		return;
	}
	cache->bytes = MAX_CACHED_BYTES;
	ksym_unpacked_cache_free(cache);
}

bool ksym_unpacked_cache_next(struct ksym_unpacked_cache *cache, uint64_t offset,
			      struct ksym_perf_chunk *out)
{
	if (!cache->is_complete || offset != cache->offset)
		return false;
	*out = (struct ksym_perf_chunk){ 0 };
	if (cache->next < cache->chunks.len) {
		out->data = cache->chunks.at[cache->next].data;
		out->size = cache->chunks.at[cache->next++].size;
	}
	return true;
}
