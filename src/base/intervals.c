// SPDX-License-Identifier: MIT
#include "base/intervals.h"

bool ksym_take_decimal(const char **text, uint64_t *out)
{
	char *end;

	if (**text < '0' || **text > '9')
		return false;
	errno = 0;
	*out = strtoull(*text, &end, 10);
	*text = end;
	return !errno;
}

struct ksym_error *ksym_intervals_parse(struct ksym_intervals *intervals, const char *list)
{
	const char *at = list;

	do {
		struct ksym_interval interval = { 0 };
		bool valid = ksym_take_decimal(&at, &interval.first);

		interval.last = interval.first;
		if (valid && *at == '-') {
			at++;
			valid = ksym_take_decimal(&at, &interval.last);
		}
		if (!valid || interval.last < interval.first || (*at && *at++ != ','))
			return ksym_error_new("'%s' is not a list of numbers like 1,4-7", list);
		KSYM_TRY_ALLOC(ksym_vec_push(intervals, interval));
	} while (*at);
	return NULL;
}

bool ksym_intervals_hold(const struct ksym_intervals *intervals, uint64_t value)
{
	ksym_vec_for_each(interval, intervals) {
		if (interval->first <= value && value <= interval->last)
			return true;
	}
	return false;
}
