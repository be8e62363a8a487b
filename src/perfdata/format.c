// SPDX-License-Identifier: MIT
/* Converts a perf_event_attr from and to the other byte order. */
#include "perfdata/format.h"

enum {
	FLAGS_OFFSET = offsetof(struct perf_event_attr, read_format) + 8,
};

static uint8_t reverse_bits(uint8_t byte)
{
	uint8_t reversed = 0;

	for (int bit = 0; bit < 8; bit++)
		reversed |= (byte >> bit & 1) << (7 - bit);
	return reversed;
}

static void reverse_bytes(uint8_t *bytes, size_t size)
{
	for (size_t low = 0, high = size - 1; low < high; low++, high--) {
		uint8_t byte = bytes[low];

		bytes[low] = bytes[high];
		bytes[high] = byte;
	}
}

/* Bit fields fill each byte from the other end, which would also reverse `precise_ip`. */
static void swap_flags(struct perf_event_attr *attr)
{
	uint8_t *flags = (uint8_t *)attr + FLAGS_OFFSET;

	for (size_t i = 0; i < 8; i++)
		flags[i] = reverse_bits(flags[i]);
}

static void reverse_precise_ip(struct perf_event_attr *attr)
{
	attr->precise_ip = (attr->precise_ip & 1) << 1 | attr->precise_ip >> 1;
}

static void swap_attr(struct perf_event_attr *attr)
{
	static const uint8_t widths[] = { 4, 4, 8, 8, 8, 8, 8, 4, 4, 8, 8,
					  8, 8, 4, 4, 8, 4, 2, 2, 4, 4 };
	uint8_t *bytes = (uint8_t *)attr;

	for (size_t field = 0, offset = 0; offset < sizeof(*attr); field++) {
		size_t width = field < ARRAY_SIZE(widths) ? widths[field] : 8;

		if (offset == FLAGS_OFFSET)
			swap_flags(attr);
		else
			reverse_bytes(bytes + offset, width);
		offset += width;
	}
}

void ksym_perf_attr_to_host(struct perf_event_attr *attr)
{
	swap_attr(attr);
	reverse_precise_ip(attr);
}

void ksym_perf_attr_from_host(struct perf_event_attr *attr)
{
	reverse_precise_ip(attr);
	swap_attr(attr);
}
