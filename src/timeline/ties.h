/* SPDX-License-Identifier: MIT */
/* Of a sample and a side-band record with the same time stamp, the earlier in the file is first. */
#ifndef KSYM_TIMELINE_TIES_H
#define KSYM_TIMELINE_TIES_H

#include "base/vec.h"

struct ksym_stamp {
	uint64_t time;
	uint64_t position; /* of the first side-band record with that time */
};

/* By rising time: samples ask in nearly that order, so a hash table would miss the cache more. */
KSYM_DEFINE_VEC(ksym_ties, struct ksym_stamp);

/* Cheap if times rise from call to call. False when memory is short. */
KSYM_MUST_USE bool ksym_ties_add(struct ksym_ties *ties, struct ksym_stamp stamp);
void ksym_ties_forget_before(struct ksym_ties *ties, uint64_t time);
/* The index of the first stamp at or after `time`. Any `guess` will do; a near one is faster. */
size_t ksym_ties_seek(const struct ksym_ties *ties, uint64_t time, size_t guess);

/* `*cursor` starts as any number, and carries over from one sample to the next. */
static inline bool ksym_ties_sample_is_first(const struct ksym_ties *ties, struct ksym_stamp sample,
					     size_t *cursor)
{
	size_t at = *cursor;

	if (at >= ties->len || ties->at[at].time < sample.time ||
	    (at && ties->at[at - 1].time >= sample.time))
		at = *cursor = ksym_ties_seek(ties, sample.time, at);
	return at < ties->len && ties->at[at].time == sample.time &&
	       ties->at[at].position > sample.position;
}

#endif
