/* SPDX-License-Identifier: MIT */
/* The header of a new recording. */
#ifndef KSYM_RECORD_HEADER_H
#define KSYM_RECORD_HEADER_H

#include "event/fds.h"
#include "perfdata/header.h"
#include "record/recorder.h"

/* Fills an empty header with the open events, their tracepoints' formats, and this machine. */
struct ksym_error *ksym_describe_recording(const struct ksym_recorder_options *options,
					   const struct ksym_event_fds *counters,
					   struct ksym_perf_header *header);

#endif
