// SPDX-License-Identifier: MIT
/*
 * Half of libFuzzer's own changes shift the bytes that follow, and a file that is full of offsets
 * is then refused at once. So such files mostly get a few of their numbers changed in place.
 */
#include "support/check.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int first);

static bool has_offsets(const uint8_t *data, size_t size)
{
	return size >= 16 && (!memcmp(data, "\177ELF", 4) || !memcmp(data, "PERFILE2", 8) ||
			      !memcmp(data, "2ELIFREP", 8));
}

static void change_number(uint8_t *data, size_t size, uint64_t *seed)
{
	size_t width = (size_t)1 << random_below(seed, 4);
	uint8_t *place = data + random_below(seed, size / width) * width;
	uint64_t value = 0, nudge = random_below(seed, 17) - 8;

	switch (random_below(seed, 5)) {
	case 0:
		memcpy(&value, place, width);
		value += nudge;
		break;
	case 1:
		memcpy(&value, data + random_below(seed, size / width) * width, width);
		break;
	case 2:
		value = (UINT64_C(1) << random_below(seed, 8 * width)) - (nudge & 1);
		break;
	case 3:
		value = nudge;
		break;
	default:
		value = random_below(seed, 256);
	}
	memcpy(place, &value, width);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int first)
{
	uint64_t seed = first;

	if (!has_offsets(data, size) || !random_below(&seed, 4))
		return LLVMFuzzerMutate(data, size, max_size);
	for (uint64_t count = 1 + random_below(&seed, 8); count; count--)
		change_number(data, size, &seed);
	return size;
}
