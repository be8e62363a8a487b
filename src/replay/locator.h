/* SPDX-License-Identifier: MIT */
/* Turns a sample's addresses into frames. Each worker has a locator, with a cache of its own. */
#ifndef KSYM_REPLAY_LOCATOR_H
#define KSYM_REPLAY_LOCATOR_H

#include "replay/replay.h"
#include "timeline/timeline.h"

/* The sort times for which an answer holds. All zeros holds for none. */
struct ksym_lifetime {
	uint64_t from, until;
};

static inline bool ksym_lifetime_holds(struct ksym_lifetime lifetime, uint64_t sort_time)
{
	return sort_time >= lifetime.from && sort_time < lifetime.until;
}

struct ksym_locator {
	struct ksym_replay *replay;
	unsigned int worker;
	struct ksym_cached_frame *cache;
	size_t cache_mask;
	struct ksym_machine *last_guest;
	struct ksym_unwinder *unwinder;
	const struct ksym_arch *arch;
	KSYM_VEC(struct ksym_frame *) chain;
	KSYM_VEC(uint64_t) addresses; /* of the chain's frames at run time; `len` is unused */
	struct ksym_map calls;	      /* whether one function calls another, by a hash of both */
	bool names;		      /* name each frame when it is first found */
	bool merges_unmapped;
	bool has_warned_of_chain;
	bool sees_no_repeats; /* the sample cache filters them, so keep this cache small */

	/* For a file: how long the context of a kernel mode holds, and for which samples. */
	struct ksym_kept_context {
		struct ksym_lifetime lifetime;
		int32_t machine_pid, vmm_pid;
		/* The frame cache's key, hash seed and tag for this context. */
		uint64_t key, seed;
		uint32_t tag;
	} kept[KSYM_MODE_UNKNOWN + 1];

	/* The state of the current sample. */
	uint64_t sort_time;
	unsigned int contexts_known;
	struct ksym_addr_context contexts[KSYM_MODE_UNKNOWN + 1];
};

/* Empties the frame cache. Call while no worker runs. */
void ksym_locator_forget(struct ksym_locator *locator);
void ksym_locator_free(struct ksym_locator *locator);

/* Starts on a sample of that time. */
static inline void ksym_locator_start(struct ksym_locator *locator, uint64_t sort_time)
{
	locator->sort_time = sort_time;
	locator->contexts_known = 0;
}

/* Whether the locator's context of that mode is the one of this sample, from an earlier sample. */
static inline bool ksym_locator_keeps_context(const struct ksym_locator *locator,
					      const struct ksym_perf_sample *fields,
					      enum ksym_mode mode)
{
	const struct ksym_kept_context *kept = &locator->kept[mode];

	return ksym_lifetime_holds(kept->lifetime, locator->sort_time) &&
	       kept->machine_pid == fields->machine_pid &&
	       (mode == KSYM_MODE_KERNEL || kept->vmm_pid == fields->pid);
}

/* Starts on a sample whose fields are decoded, and finds its leaf. */
struct ksym_error *ksym_locator_leaf(struct ksym_locator *locator, struct ksym_sample *sample,
				     uint64_t sort_time);
/* After ksym_locator_leaf(): the sample's call chain, or any other address of it. */
struct ksym_error *ksym_locator_chain(struct ksym_locator *locator, struct ksym_sample *sample,
				      uint32_t max_depth);
struct ksym_error *ksym_locator_frame(struct ksym_locator *locator,
				      const struct ksym_sample *sample, enum ksym_mode mode,
				      uint64_t address, bool is_caller, struct ksym_frame **out);
struct ksym_error *ksym_locator_code(struct ksym_locator *locator, const struct ksym_sample *sample,
				     uint64_t address, struct ksym_frame **out);
struct ksym_error *ksym_locator_data(struct ksym_locator *locator, const struct ksym_sample *sample,
				     uint64_t address, struct ksym_data_result *out);

/* Makes room for `count` more frames in the chain. */
static inline struct ksym_error *ksym_locator_reserve(struct ksym_locator *locator, size_t count)
{
	KSYM_TRY_ALLOC(ksym_vec_reserve(&locator->chain, locator->chain.len + count) &&
		       ksym_vec_reserve(&locator->addresses, locator->chain.len + count));
	return NULL;
}

/* Whether the sample's chain may need one of the next two. Call after ksym_locator_chain(). */
bool ksym_locator_repairs_chain(const struct ksym_locator *locator,
				const struct ksym_perf_sample *fields);

/* chain_repair.c: these correct the locator's chain. */

/* For a precise sample: makes the chain start with the sampled instruction. */
struct ksym_error *ksym_chain_remove_skid(struct ksym_locator *locator,
					  const struct ksym_sample *sample);
/* For a frame-pointer chain of arm64 or ppc64. The locator must have its unwinder. */
struct ksym_error *ksym_chain_use_link_register(struct ksym_locator *locator,
						const struct ksym_sample *sample);

#endif
