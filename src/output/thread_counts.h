/* SPDX-License-Identifier: MIT */
/* The counts of each thread that `record -s` stores, as `report -T` prints them. */
#ifndef KSYM_OUTPUT_THREAD_COUNTS_H
#define KSYM_OUTPUT_THREAD_COUNTS_H

#include "base/buf.h"
#include "perfdata/reader.h"

/* Reads the recording to its end. */
struct ksym_error *ksym_thread_counts_put(struct ksym_perf_reader *reader, struct ksym_buf *out);

#endif
