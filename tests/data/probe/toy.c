// SPDX-License-Identifier: MIT
#include "toy.h"

volatile long total;

static KEEP long twin(long value)
{
	return total + value; /* mark: first-twin */
}

KEEP long toy_read(struct file *file, long size, const char *label)
{
	long sum = other_entry(size); /* mark: call */

	account(sum);
	sum += twin(file->count); /* mark: middle */
	account(label[0]);
	return sum;
}

static inline __attribute__((always_inline)) void store(volatile int *place, int value)
{
	*place = value; /* mark: store */
}

KEEP void toy_crash(int *place, int value)
{
	store(place, value); /* mark: crash */
}
