/* SPDX-License-Identifier: MIT */
/* An index that many threads look up and add to. Each of its shards has a lock of its own. */
#ifndef KSYM_BASE_SHARDS_H
#define KSYM_BASE_SHARDS_H

#include <pthread.h>

#include "base/hash.h"

enum {
	KSYM_SHARD_BITS = 8
};

struct ksym_shards {
	struct ksym_shard {
		pthread_mutex_t lock;
		struct ksym_index index;
	} at[1 << KSYM_SHARD_BITS];
};

static inline void ksym_shards_init(struct ksym_shards *shards)
{
	for (size_t i = 0; i < ARRAY_SIZE(shards->at); i++)
		shards->at[i] = (struct ksym_shard){ PTHREAD_MUTEX_INITIALIZER };
}

/* Leaves it empty, and fit for use. */
static inline void ksym_shards_free(struct ksym_shards *shards)
{
	for (size_t i = 0; i < ARRAY_SIZE(shards->at); i++)
		ksym_index_free(&shards->at[i].index);
}

static inline struct ksym_index *ksym_shards_lock(struct ksym_shards *shards, uint64_t hash)
{
	struct ksym_shard *shard = &shards->at[hash >> (64 - KSYM_SHARD_BITS)];

	pthread_mutex_lock(&shard->lock);
	return &shard->index;
}

static inline void ksym_shards_unlock(struct ksym_index **index)
{
	pthread_mutex_unlock(&container_of(*index, struct ksym_shard, index)->lock);
}

/* Declares `index` as the index for that hash, and holds its lock to the end of the block. */
#define KSYM_LOCKED_INDEX(index, shards, hash) \
	KSYM_AUTO(ksym_shards_unlock) struct ksym_index *index = ksym_shards_lock(shards, hash)

#endif
