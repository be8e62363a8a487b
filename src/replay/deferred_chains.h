/* SPDX-License-Identifier: MIT */
/*
 * Since Linux 6.19, the kernel can send a sample's user call chain later, when the task returns to
 * user space. A cookie ties the two together.
 */
#ifndef KSYM_REPLAY_DEFERRED_CHAINS_H
#define KSYM_REPLAY_DEFERRED_CHAINS_H

#include "perfdata/record.h"

/* All zeros is empty. */
struct ksym_deferred {
	struct ksym_deferred_set {
		struct ksym_map by_cookie;
		struct ksym_index distinct; /* chains repeat, so each is stored once */
		struct ksym_arena arena;
		uint64_t last_sort_time;
	} recent, older;
};

struct ksym_error *ksym_deferred_add(struct ksym_deferred *deferred,
				     const struct ksym_perf_sideband *record, uint64_t sort_time);
/* NULL if the record with that cookie has not been read. */
const struct ksym_perf_words *ksym_deferred_find(const struct ksym_deferred *deferred, int32_t tid,
						 uint64_t cookie);
/* Whether the sample's chain ends in a cookie whose record has not been read. */
bool ksym_deferred_is_missing(const struct ksym_deferred *deferred,
			      const struct ksym_perf_sample *sample);
/* For endless input: may drop the chains up to a sort time, whose samples are all done. */
void ksym_deferred_forget(struct ksym_deferred *deferred, uint64_t up_to);
void ksym_deferred_free(struct ksym_deferred *deferred);

#endif
