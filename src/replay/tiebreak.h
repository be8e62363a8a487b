/* SPDX-License-Identifier: MIT */
/* Of a sample and a side-band record with the same time stamp, the earlier in the file is first. */
#ifndef KSYM_REPLAY_TIEBREAK_H
#define KSYM_REPLAY_TIEBREAK_H

#include "base/vec.h"

struct ksym_stamp {
	uint64_t time;
	uint64_t position; /* of the first side-band record with that time */
};

/* By rising time: samples ask in nearly that order, so a hash table would miss the cache more. */
KSYM_DEFINE_VEC(ksym_tiebreak, struct ksym_stamp);

/* Cheap if times rise from call to call. False when memory is short. */
KSYM_MUST_USE bool ksym_tiebreak_add(struct ksym_tiebreak *tiebreak, struct ksym_stamp stamp);
void ksym_tiebreak_forget_before(struct ksym_tiebreak *tiebreak, uint64_t time);
/* The index of the first stamp at or after `time`. Any `guess` will do; a near one is faster. */
size_t ksym_tiebreak_seek(const struct ksym_tiebreak *tiebreak, uint64_t time, size_t guess);

/* `*cursor` starts as any number, and carries over from one sample to the next. */
static inline bool ksym_tiebreak_sample_is_first(const struct ksym_tiebreak *tiebreak,
						 struct ksym_stamp sample, size_t *cursor)
{
	size_t at = *cursor;

	if (at >= tiebreak->len || tiebreak->at[at].time < sample.time ||
	    (at && tiebreak->at[at - 1].time >= sample.time))
		at = *cursor = ksym_tiebreak_seek(tiebreak, sample.time, at);
	return at < tiebreak->len && tiebreak->at[at].time == sample.time &&
	       tiebreak->at[at].position > sample.position;
}

#endif
