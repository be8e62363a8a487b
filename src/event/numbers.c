// SPDX-License-Identifier: MIT
#include "event/numbers.h"

#include <ctype.h>
#include <limits.h>

/* Far more than any machine has CPUs. */
enum {
	MAX_RANGE = 1 << 16
};

/* The index of the first number that is not below `number`. */
static size_t place_of(const struct ksym_numbers *numbers, int number)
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
	size_t place = place_of(numbers, number);

	return place < numbers->len && numbers->at[place] == number;
}

bool ksym_numbers_add(struct ksym_numbers *numbers, int number)
{
	size_t place = place_of(numbers, number);

	if (place < numbers->len && numbers->at[place] == number)
		return true;
	if (!ksym_vec_push(numbers, number))
		return false;
	memmove(numbers->at + place + 1, numbers->at + place,
		(numbers->len - 1 - place) * sizeof(int));
	numbers->at[place] = number;
	return true;
}

bool ksym_take_number(const char **text, long *out)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*out = strtol(*text, &end, 10);
	*text = end;
	return *out < INT_MAX;
}

struct ksym_error *ksym_numbers_parse(struct ksym_numbers *numbers, const char *list)
{
	const char *at = list;

	do {
		long first = 0, last;
		bool valid = ksym_take_number(&at, &first);

		last = first;
		if (valid && *at == '-') {
			at++;
			valid = ksym_take_number(&at, &last);
		}
		if (!valid || last < first || last - first > MAX_RANGE || (*at && *at != ','))
			return ksym_error_new("'%s' is not a list of numbers such as 1,4-6", list);
		for (long number = first; number <= last; number++)
			KSYM_TRY_ALLOC(ksym_numbers_add(numbers, (int)number));
	} while (*at++);
	return NULL;
}
