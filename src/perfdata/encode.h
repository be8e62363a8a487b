/* SPDX-License-Identifier: MIT */
/* Appends numbers and records in a recording's byte order. */
#ifndef KSYM_PERFDATA_ENCODE_H
#define KSYM_PERFDATA_ENCODE_H

#include "base/buf.h"
#include "perfdata/record.h"

/* Defines ksym_put_u16(out, value, swap), and the same for 32 and 64. */
#define KSYM_DEFINE_WRITER(bits)                                                                   \
	static inline void ksym_put_u##bits(struct ksym_buf *out, uint##bits##_t value, bool swap) \
	{                                                                                          \
		value = ksym_load_u##bits(&value, swap);                                           \
		ksym_buf_put(out, &value, sizeof(value));                                          \
	}                                                                                          \
	struct ksym_swallow_semicolon

KSYM_DEFINE_WRITER(16);
KSYM_DEFINE_WRITER(32);
KSYM_DEFINE_WRITER(64);

/* Starts a record, and returns what ksym_perf_record_end() needs. */
size_t ksym_perf_record_begin(struct ksym_buf *out, uint32_t type, uint16_t misc, bool swap);
/* Pads the record to whole words and fills in its size. One that is too long fails the buffer. */
void ksym_perf_record_end(struct ksym_buf *out, size_t start, bool swap);

#endif
