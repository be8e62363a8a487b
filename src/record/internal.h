/* SPDX-License-Identifier: MIT */
/* The recorder's state, which recorder.c sets up and recorder_run.c runs. Private to record/. */
#ifndef KSYM_RECORD_INTERNAL_H
#define KSYM_RECORD_INTERNAL_H

#include "record/control.h"
#include "record/files.h"
#include "record/module_monitor.h"
#include "record/ring.h"
#include "record/workload.h"

struct ksym_recorder {
	const struct ksym_recorder_options *options;
	struct ksym_workload workload;
	struct ksym_target target;
	struct ksym_event_fds counters;
	struct ksym_rings rings;
	struct ksym_control control;
	struct ksym_module_monitor *monitor;
	struct ksym_perf_header header;
	struct ksym_files files;

	int event_fd;
	atomic_bool wants_stop, wants_switch;
	bool ended_workload;
};

/* header.c: fills an empty header with the open events, their tracepoints' formats, and this
 * machine. */
struct ksym_error *ksym_describe_recording(const struct ksym_recorder_options *options,
					   const struct ksym_event_fds *counters,
					   struct ksym_perf_header *header);

/* host_features.c: this machine, ksym's version and the command line. */
struct ksym_error *ksym_describe_host(struct ksym_perf_header *header, int argc,
				      const char *const *argv);
/* For events with `use_clockid`: the clock's resolution, and its reading at this time of day. */
struct ksym_error *ksym_describe_clock(struct ksym_perf_header *header, clockid_t clock);

/* tracing_data.c: appends perf's tracing data for these tracepoints. `root` is tracefs. */
struct ksym_error *ksym_tracing_data(const char *root, const char *const *tracepoints, size_t count,
				     struct ksym_buf *out);

#endif
