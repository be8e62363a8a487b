/* SPDX-License-Identifier: MIT */
/* A recording's wall-clock time and sampling interval, for the export formats. */
#ifndef KSYM_OUTPUT_EXPORT_CLOCK_H
#define KSYM_OUTPUT_EXPORT_CLOCK_H

#include "perfdata/header.h"

/*
 * A sample's time in nanoseconds since 1970, or 0 if unknown. It is exact if the recording
 * names its clock. Otherwise the file is taken to have been written at `last_time`.
 */
uint64_t ksym_wall_time(const struct ksym_perf_header *header, uint64_t time, uint64_t last_time);

/* The nanoseconds that a thread runs between two samples, or 0 if that is not fixed. */
uint64_t ksym_event_interval(const struct ksym_perf_event *event);

#endif
