// SPDX-License-Identifier: MIT
#include "timeline/ties.h"

enum {
	STEPS_BEFORE_SEARCH = 8
};

size_t ksym_ties_seek(const struct ksym_ties *ties, uint64_t time, size_t guess)
{
	if (!time)
		return 0;
	if (guess && guess <= ties->len && ties->at[guess - 1].time < time) {
		for (size_t at = guess; at < guess + STEPS_BEFORE_SEARCH; at++) {
			if (at == ties->len || ties->at[at].time >= time)
				return at;
		}
	}
	return ksym_upper_bound_keyed(ties->at, ties->len, sizeof(*ties->at), time - 1);
}

bool ksym_ties_add(struct ksym_ties *ties, struct ksym_stamp stamp)
{
	size_t at = ksym_ties_seek(ties, stamp.time, ties->len);

	if (at < ties->len && ties->at[at].time == stamp.time)
		return true;
	if (!ksym_vec_reserve(ties, ties->len + 1))
		return false;
	memmove(ties->at + at + 1, ties->at + at, (ties->len++ - at) * sizeof(stamp));
	ties->at[at] = stamp;
	return true;
}

void ksym_ties_forget_before(struct ksym_ties *ties, uint64_t time)
{
	size_t count = ksym_ties_seek(ties, time, ties->len);

	ties->len -= count;
	if (count)
		memmove(ties->at, ties->at + count, ties->len * sizeof(*ties->at));
}
