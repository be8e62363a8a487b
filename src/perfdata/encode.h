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

/* Overwrites a word that was appended. */
static inline void ksym_store_u64(struct ksym_buf *out, size_t place, uint64_t value, bool swap)
{
	value = ksym_load_u64(&value, swap);
	if (!out->failed)
		memcpy(out->data + place, &value, sizeof(value));
}

/* Starts a record, and returns what ksym_perf_record_end() needs. */
size_t ksym_perf_record_begin(struct ksym_buf *out, uint32_t type, uint16_t misc, bool swap);
/* Pads the record to whole words and fills in its size. One that is too long fails the buffer. */
void ksym_perf_record_end(struct ksym_buf *out, size_t start, bool swap);

/* A record with no body, such as FINISHED_ROUND or FINISHED_INIT. */
void ksym_perf_marker_encode(uint32_t type, bool swap, struct ksym_buf *out);

/*
 * The reverse of ksym_perf_sideband_decode(), for MMAP (and MMAP2), COMM, FORK, EXIT, LOST,
 * LOST_SAMPLES, KSYMBOL and CALLCHAIN_DEFERRED. The trailer is that of `record->event`, with its
 * first id; or, for NULL, that of the header's first event, with the id 0.
 */
void ksym_perf_sideband_encode(const struct ksym_perf_header *header,
			       const struct ksym_perf_sideband *record, struct ksym_buf *out);

/* The reverse of ksym_perf_cursor_string(). */
void ksym_perf_string_encode(const char *text, bool swap, struct ksym_buf *out);

void ksym_perf_build_id_encode(const struct ksym_perf_build_id *entry, bool swap,
			       struct ksym_buf *out);

/* The one size that all of a header's attributes are written with. */
size_t ksym_perf_stored_attr_size(const struct ksym_perf_header *header);
void ksym_perf_attr_encode(const struct ksym_perf_event *event, size_t size, bool swap,
			   struct ksym_buf *out);
void ksym_perf_ids_encode(const struct ksym_perf_event *event, size_t most, bool swap,
			  struct ksym_buf *out);

#endif
