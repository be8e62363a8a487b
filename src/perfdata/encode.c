// SPDX-License-Identifier: MIT
#include "perfdata/encode.h"

size_t ksym_perf_record_begin(struct ksym_buf *out, uint32_t type, uint16_t misc, bool swap)
{
	size_t start = out->len;

	ksym_put_u32(out, type, swap);
	ksym_put_u16(out, misc, swap);
	ksym_put_u16(out, 0, swap);
	return start;
}

static void pad_to_words(struct ksym_buf *out, size_t start)
{
	ksym_buf_fill(out, 0, (start - out->len) % 8);
}

void ksym_perf_record_end(struct ksym_buf *out, size_t start, bool swap)
{
	uint16_t size;

	pad_to_words(out, start);
	if (out->len - start > KSYM_PERF_MAX_RECORD_SIZE)
		out->failed = true;
	if (out->failed)
		return;
	size = out->len - start;
	size = ksym_load_u16(&size, swap);
	memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}
