/* SPDX-License-Identifier: MIT */
/* How many records of each type a recording holds, as `report --stats` prints it. */
#ifndef KSYM_OUTPUT_RECORD_STATS_H
#define KSYM_OUTPUT_RECORD_STATS_H

#include "base/buf.h"
#include "perfdata/reader.h"

/* Reads the recording to its end. */
struct ksym_error *ksym_record_stats_put(struct ksym_perf_reader *reader, bool skip_empty_events,
					 struct ksym_buf *out);

#endif
