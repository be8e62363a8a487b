/* SPDX-License-Identifier: MIT */
/* Turns a sample's addresses into frames. Each worker has a locator, with a cache of its own. */
#ifndef KSYM_REPLAY_LOCATOR_H
#define KSYM_REPLAY_LOCATOR_H

#include "replay/replay.h"
#include "timeline/timeline.h"

struct ksym_locator {
	struct ksym_replay *replay;
	unsigned int worker;
	struct ksym_cached_frame *cache;
	size_t cache_mask;
	struct ksym_machine *last_guest;
	struct ksym_unwinder *unwinder;
	KSYM_VEC(struct ksym_frame *) chain;
	bool names; /* name each frame when it is first found */
	bool merges_unmapped;
	bool has_warned_of_chain;
	bool sees_no_repeats; /* the sample cache filters them, so keep this cache small */

	/* The state of the current sample. */
	uint64_t sort_time;
	unsigned int contexts_known;
	struct ksym_addr_context contexts[KSYM_MODE_UNKNOWN + 1];
};

/* Empties the frame cache. Call while no worker runs. */
void ksym_locator_forget(struct ksym_locator *locator);
void ksym_locator_free(struct ksym_locator *locator);

/* Starts on a sample whose fields are decoded, and finds its leaf. */
struct ksym_error *ksym_locator_leaf(struct ksym_locator *locator, struct ksym_sample *sample,
				     uint64_t sort_time);
/* After ksym_locator_leaf(): the sample's call chain, or any other address of it. */
struct ksym_error *ksym_locator_chain(struct ksym_locator *locator, struct ksym_sample *sample,
				      uint32_t max_depth);
struct ksym_error *ksym_locator_frame(struct ksym_locator *locator,
				      const struct ksym_sample *sample, enum ksym_mode mode,
				      uint64_t address, bool is_caller, struct ksym_frame **out);
struct ksym_error *ksym_locator_data(struct ksym_locator *locator, const struct ksym_sample *sample,
				     uint64_t address, struct ksym_data_result *out);

#endif
