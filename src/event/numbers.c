// SPDX-License-Identifier: MIT
/* Sets of process, thread or CPU numbers. */
#include "event/system.h"

#include <limits.h>

/* Far more than any machine has CPUs. */
enum {
	MAX_RANGE = 1 << 16
};

/* The index of the first number that is not below `number`. */
static size_t lower_bound(const struct ksym_numbers *numbers, int number)
{
	size_t low = 0, high = numbers->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (numbers->at[middle] < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool ksym_numbers_has(const struct ksym_numbers *numbers, int number)
{
	size_t place = lower_bound(numbers, number);

	return place < numbers->len && numbers->at[place] == number;
}

bool ksym_numbers_add(struct ksym_numbers *numbers, int number)
{
	size_t place = lower_bound(numbers, number);

	if (place < numbers->len && numbers->at[place] == number)
		return true;
	if (!ksym_vec_push(numbers, number))
		return false;
	memmove(numbers->at + place + 1, numbers->at + place,
		(numbers->len - 1 - place) * sizeof(int));
	numbers->at[place] = number;
	return true;
}

struct ksym_error *ksym_numbers_parse(struct ksym_numbers *numbers, const char *list)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_intervals intervals = { 0 };

	KSYM_TRY(ksym_intervals_parse(&intervals, list));
	ksym_vec_for_each(interval, &intervals) {
		if (interval->last >= INT_MAX || interval->last - interval->first > MAX_RANGE)
			return ksym_error_new("'%s' has too large a number or range", list);
		for (uint64_t number = interval->first; number <= interval->last; number++)
			KSYM_TRY_ALLOC(ksym_numbers_add(numbers, (int)number));
	}
	return NULL;
}
