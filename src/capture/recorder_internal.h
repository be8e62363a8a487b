/* SPDX-License-Identifier: MIT */
/* What recorder.c sets up, and recorder_run.c runs. */
#ifndef KSYM_CAPTURE_RECORDER_INTERNAL_H
#define KSYM_CAPTURE_RECORDER_INTERNAL_H

#include "capture/control.h"
#include "capture/files.h"
#include "capture/ring.h"
#include "capture/watch.h"
#include "capture/workload.h"

struct ksym_recorder {
	const struct ksym_recorder_options *options;
	struct ksym_workload workload;
	struct ksym_target target;
	struct ksym_counters counters;
	struct ksym_rings rings;
	struct ksym_control control;
	struct ksym_watch *watch;
	struct ksym_perf_header header;
	struct ksym_files files;

	int bell;
	atomic_bool wants_stop, wants_switch;
	struct ksym_recorder_totals totals;
	bool ended_workload;
};

#endif
