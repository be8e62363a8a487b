/* SPDX-License-Identifier: MIT */
/* The recorder's state, which recorder.c sets up and recorder_run.c runs. Private to record/. */
#ifndef KSYM_RECORD_INTERNAL_H
#define KSYM_RECORD_INTERNAL_H

#include <stdatomic.h>

#include "base/thread.h"
#include "event/hotplug.h"
#include "record/control.h"
#include "record/files.h"
#include "record/fixup.h"
#include "record/host_features.h"
#include "record/module_monitor.h"
#include "record/ring_readers.h"
#include "record/workload.h"

/* trigger.c: --switch-output-event: events that are not recorded, but start a new file. */

/* All zeros is none. */
struct ksym_trigger {
	struct ksym_event_fds counters;
	struct ksym_rings rings;
};

struct ksym_error *ksym_trigger_open(struct ksym_trigger *trigger, struct ksym_events *events,
				     const struct ksym_target *target, struct ksym_log *log);
/* Whether one of the events has occurred since the last call. */
bool ksym_trigger_has_fired(struct ksym_trigger *trigger);
void ksym_trigger_close(struct ksym_trigger *trigger);

struct ksym_recorder {
	const struct ksym_recorder_options *options;
	struct ksym_workload workload;
	struct ksym_target target;
	struct ksym_event_fds counters;
	struct ksym_event_fds uninherited; /* for -s: see keep_contexts_apart() */
	struct ksym_rings rings;
	struct ksym_ring_readers readers;
	struct ksym_trigger trigger;
	struct ksym_fixup fixup;
	struct ksym_hotplug hotplug;
	bool follows_threads; /* it has attached to running processes, with inheritance */
	struct ksym_control control;
	struct ksym_module_monitor *monitor;
	struct ksym_perf_header header;
	struct ksym_record_files files;

	int event_fd;
	atomic_bool wants_stop, wants_switch;
	bool ended_workload;
};

/*
 * new_cpu.c: a failure costs a warning. Sets `*rescan_time` if changes to tasks may have been
 * missed before that time.
 */
void ksym_recorder_add_cpu(struct ksym_recorder *recorder, int cpu, bool is_enabled,
			   uint64_t *rescan_time);

/* An id that the kernel never reaches, for an event on a CPU that is offline at the start. */
static inline uint64_t ksym_reserved_id(uint32_t event, int cpu)
{
	return UINT64_C(1) << 62 | (uint64_t)event << 32 | (uint32_t)cpu;
}

/* header.c: fills the header with the open events, their tracepoints' formats, and this
 * machine. */
struct ksym_error *ksym_describe_recording(struct ksym_recorder *recorder);

/* tracing_data.c: appends perf's tracing data for these tracepoints. `root` is tracefs. */
struct ksym_error *ksym_tracing_data(const char *root, const char *const *tracepoints, size_t count,
				     struct ksym_buf *out);

#endif
