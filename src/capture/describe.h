/* SPDX-License-Identifier: MIT */
/* The header of a new recording. */
#ifndef KSYM_CAPTURE_DESCRIBE_H
#define KSYM_CAPTURE_DESCRIBE_H

#include "capture/counters.h"
#include "capture/recorder.h"
#include "perfdata/header.h"

/* Fills an empty header with the open events, their tracepoints' formats, and this machine. */
struct ksym_error *ksym_describe_recording(const struct ksym_recorder_options *options,
					   const struct ksym_counters *counters,
					   struct ksym_perf_header *header);

#endif
