/* SPDX-License-Identifier: MIT */
/* A recording's header and records as text, in perf's words. Foreign text is escaped. */
#ifndef KSYM_OUTPUT_DESCRIBE_H
#define KSYM_OUTPUT_DESCRIBE_H

#include "base/buf.h"
#include "perfdata/record.h"

/* What --header prints: from "# ========" to "# ========" and the "#" line after it. */
void ksym_perf_describe_header(const struct ksym_perf_header *header, bool with_topology,
			       struct ksym_buf *out);
/* False if the feature does not tell of CPUs, caches or memory nodes. */
bool ksym_perf_describe_topology(const struct ksym_perf_header *header, unsigned int feature,
				 struct ksym_buf *out);

/* The attributes that are set: ", size = 128, ...", or for evlist ": type: 1, size: 128, ...". */
void ksym_perf_describe_attr(const struct ksym_perf_event *event, bool for_evlist,
			     struct ksym_buf *out);
/* One line: "{cycles,instructions}\n", or just the name of an event without members. */
void ksym_perf_describe_group(const struct ksym_perf_header *header,
			      const struct ksym_perf_event *leader, struct ksym_buf *out);

/* "MMAP2", "FINISHED_ROUND" and so on; "UNKNOWN" for a type that has no name here. */
const char *ksym_perf_record_name(uint32_t type);

/* One line, as --show-mmap-events and its kin print it: "PERF_RECORD_COMM exec: ls:7/7\n". */
void ksym_perf_describe_sideband(const struct ksym_perf_sideband *record, struct ksym_buf *out);

/* For -D: a record's bytes, then its fields. */
void ksym_perf_describe_record(const struct ksym_perf_header *header,
			       const struct ksym_perf_record *record, uint64_t offset,
			       struct ksym_buf *out);

#endif
