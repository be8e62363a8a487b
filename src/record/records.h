/* SPDX-License-Identifier: MIT */
/* Walks over whole records in this machine's byte order, such as those from a ring. */
#ifndef KSYM_RECORD_RECORDS_H
#define KSYM_RECORD_RECORDS_H

#include "base/buf.h"
#include "perfdata/record.h"

static inline bool ksym_next_record(const struct ksym_buf *records, size_t *offset,
				    struct ksym_perf_record *out)
{
	if (*offset >= records->len)
		return false;
	*out = ksym_perf_record_at((const uint8_t *)records->data + *offset, false);
	*offset += out->size;
	return out->size;
}

/* Sets `record`, which the caller declared, to each in turn. */
#define ksym_records_for_each(record, records) \
	for (size_t offset_ = 0; ksym_next_record(records, &offset_, &(record));)

#endif
