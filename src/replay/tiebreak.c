// SPDX-License-Identifier: MIT
/* Orders a sample and a side-band record that have the same time stamp. */
#include "replay/queue.h"

enum {
	STEPS_BEFORE_SEARCH = 8
};

/* The index of the first stamp at or after `time`. Any `guess` will do; a near one is faster. */
static size_t seek(const struct ksym_tiebreak *tiebreak, uint64_t time, size_t guess)
{
	if (!time)
		return 0;
	if (guess && guess <= tiebreak->len && tiebreak->at[guess - 1].time < time) {
		for (size_t at = guess; at < guess + STEPS_BEFORE_SEARCH; at++) {
			if (at == tiebreak->len || tiebreak->at[at].time >= time)
				return at;
		}
	}
	return ksym_upper_bound_keyed(tiebreak->at, tiebreak->len, sizeof(*tiebreak->at), time - 1);
}

bool ksym_tiebreak_add(struct ksym_tiebreak *tiebreak, struct ksym_stamp stamp)
{
	size_t at = seek(tiebreak, stamp.time, tiebreak->len);

	if (at < tiebreak->len && tiebreak->at[at].time == stamp.time)
		return true;
	if (!ksym_vec_reserve(tiebreak, tiebreak->len + 1))
		return false;
	memmove(tiebreak->at + at + 1, tiebreak->at + at, (tiebreak->len++ - at) * sizeof(stamp));
	tiebreak->at[at] = stamp;
	return true;
}

void ksym_tiebreak_forget_before(struct ksym_tiebreak *tiebreak, uint64_t time)
{
	size_t count = seek(tiebreak, time, tiebreak->len);

	tiebreak->len -= count;
	if (count)
		memmove(tiebreak->at, tiebreak->at + count, tiebreak->len * sizeof(*tiebreak->at));
}

bool ksym_tiebreak_sample_is_first(const struct ksym_tiebreak *tiebreak, struct ksym_stamp sample,
				   struct ksym_tie_cursor *cursor)
{
	size_t at = seek(tiebreak, sample.time, cursor->at);
	uint64_t from = at ? tiebreak->at[at - 1].time + 1 : 1;
	uint64_t next = at < tiebreak->len ? tiebreak->at[at].time : UINT64_MAX;

	*cursor = (struct ksym_tie_cursor){ from, next - KSYM_MIN(from, next), at };
	return at < tiebreak->len && next == sample.time &&
	       tiebreak->at[at].position > sample.position;
}
