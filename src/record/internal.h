/* SPDX-License-Identifier: MIT */
/* The recorder's state, which recorder.c sets up and recorder_run.c runs. Private to record/. */
#ifndef KSYM_RECORD_INTERNAL_H
#define KSYM_RECORD_INTERNAL_H

#include <stdatomic.h>

#include "base/thread.h"
#include "event/hotplug.h"
#include "record/files.h"
#include "record/fixup.h"
#include "record/module_monitor.h"
#include "record/ring.h"

/* control.c: perf's --control: commands that arrive on a descriptor, a line each. */

enum ksym_control_command {
	KSYM_CONTROL_NONE, /* no whole line is waiting */
	KSYM_CONTROL_ENABLE,
	KSYM_CONTROL_DISABLE,
	KSYM_CONTROL_STOP,
	KSYM_CONTROL_PING,
	KSYM_CONTROL_UNKNOWN, /* it is in `line` */
	KSYM_CONTROL_CLOSED,
};

struct ksym_control {
	int commands, acks; /* each may be -1 */
	char line[64];
	size_t len;
};

#define KSYM_CONTROL_INIT ((struct ksym_control){ .commands = -1, .acks = -1 })

/* "fifo:COMMANDS[,ACKS]" or "fd:COMMANDS[,ACKS]". */
struct ksym_error *ksym_control_open(struct ksym_control *control, const char *spec);
/* Never blocks. */
enum ksym_control_command ksym_control_next(struct ksym_control *control);
void ksym_control_acknowledge(const struct ksym_control *control);
void ksym_control_close(struct ksym_control *control);

/* workload.c: the program to record, forked early so that events are attached before it runs. */

/* All zeros is none. It must not move. */
struct ksym_workload {
	int pid;
	const char *program;
	int channel; /* to the child until it execs; then -1 */
	int event_fd;
	struct ksym_thread waiter;
	atomic_bool has_exited;
};

/* Forks the child, which waits for ksym_workload_start(). */
struct ksym_error *ksym_workload_fork(struct ksym_workload *workload, char *const *argv,
				      bool stdout_to_stderr);
/* Lets it exec, and fails if it cannot. Its exit sets `has_exited` and signals `event_fd`. */
struct ksym_error *ksym_workload_start(struct ksym_workload *workload, int event_fd);
/* Sends it a signal if it still runs. Safe in a signal handler. */
void ksym_workload_signal(const struct ksym_workload *workload, int signal);
/* Waits for it, and gives its status as waitpid() does. One that never started just exits. */
int ksym_workload_reap(struct ksym_workload *workload);

struct ksym_recorder {
	const struct ksym_recorder_options *options;
	struct ksym_workload workload;
	struct ksym_target target;
	struct ksym_event_fds counters;
	struct ksym_rings rings;
	struct ksym_fixup fixup;
	struct ksym_hotplug hotplug;
	bool follows_threads; /* it has attached to running processes, with inheritance */
	struct ksym_control control;
	struct ksym_module_monitor *monitor;
	struct ksym_perf_header header;
	struct ksym_files files;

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

/* host_features.c: this machine, ksym's version and the command line. */
struct ksym_error *ksym_describe_host(struct ksym_perf_header *header, int argc,
				      const char *const *argv);
/* For events with `use_clockid`: the clock's resolution, and its reading at this time of day. */
struct ksym_error *ksym_describe_clock(struct ksym_perf_header *header, clockid_t clock);

/* tracing_data.c: appends perf's tracing data for these tracepoints. `root` is tracefs. */
struct ksym_error *ksym_tracing_data(const char *root, const char *const *tracepoints, size_t count,
				     struct ksym_buf *out);

#endif
