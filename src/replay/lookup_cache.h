/* SPDX-License-Identifier: MIT */
/*
 * A worker's recent answers about threads, call chains and variables. A visitor that follows
 * tracepoints asks the same few questions a million times. Each answer holds until the next record
 * that could change it, which only a file tells in advance: for a pipe, no answer is kept.
 */
#ifndef KSYM_REPLAY_LOOKUP_CACHE_H
#define KSYM_REPLAY_LOOKUP_CACHE_H

#include "replay/locator.h"

/* All zeros is empty. */
struct ksym_lookup_cache {
	struct ksym_known_comm {
		struct ksym_lifetime lifetime;
		const char *comm;
		int32_t tid;
	} comms[64];
	struct ksym_known_chain *chains;
	struct ksym_known_variable *variables;
};

/* Leaves it empty. */
void ksym_lookup_cache_free(struct ksym_lookup_cache *cache);

struct ksym_error *ksym_known_comm_fill(struct ksym_known_comm *known, struct ksym_replay *replay,
					int32_t tid, uint64_t sort_time);

static inline struct ksym_error *ksym_lookup_comm(struct ksym_lookup_cache *cache,
						  struct ksym_replay *replay, int32_t tid,
						  uint64_t sort_time, const char **out)
{
	struct ksym_known_comm *known = &cache->comms[(uint32_t)tid % ARRAY_SIZE(cache->comms)];

	if (unlikely(known->tid != tid || !ksym_lifetime_holds(known->lifetime, sort_time)))
		KSYM_TRY(ksym_known_comm_fill(known, replay, tid, sort_time));
	*out = known->comm;
	return NULL;
}

/* As ksym_locator_chain(), but also finds the leaf if the sample has none. */
struct ksym_error *ksym_lookup_chain(struct ksym_lookup_cache *cache, struct ksym_locator *locator,
				     struct ksym_sample *sample, uint32_t max_depth);
/* As ksym_locator_data(). */
struct ksym_error *ksym_lookup_data(struct ksym_lookup_cache *cache, struct ksym_locator *locator,
				    const struct ksym_sample *sample, uint64_t address,
				    struct ksym_data_result *out);

#endif
