/* SPDX-License-Identifier: MIT */
/* What a recording says about itself: its events and its feature sections, in host byte order. */
#ifndef KSYM_PERFDATA_HEADER_H
#define KSYM_PERFDATA_HEADER_H

#include <linux/perf_event.h>

#include "base/build_id.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/vec.h"

enum {
	KSYM_PERF_FEATURE_COUNT = 256
};

struct ksym_perf_event {
	struct perf_event_attr attr; /* cut or zero-filled to this build's size */
	const char *name;	     /* never NULL: made from `attr` if the recording has none */
	uint32_t index;
	uint32_t leader;	/* the index of its group's leader; its own if it has no group */
	const char *group_name; /* of a leader with members; else NULL */
	KSYM_VEC(uint64_t) ids;
};

struct ksym_perf_build_id {
	const char *path;
	struct ksym_build_id id;
	int32_t pid;	 /* -1 for the host, else a guest's VMM */
	uint8_t cpumode; /* PERF_RECORD_MISC_KERNEL and its kin */
};

/* One function of a BPF program, named as the kernel names it. */
struct ksym_perf_bpf_function {
	uint64_t start, size;
	const char *name;
};

/* From a pipe it grows as records are read: entries are only appended, and never move. */
struct ksym_perf_header {
	bool swap; /* the records' byte order is not the host's */
	bool is_pipe;
	KSYM_VEC(struct ksym_perf_event *) events;
	struct ksym_map events_by_id;

	const char *hostname, *release, *machine, *perf_version; /* each may be NULL */
	int64_t recorded_at; /* seconds since 1970 by the file's time stamp, or 0 */
	uint64_t first_sample_time, last_sample_time; /* 0 if not given */
	KSYM_VEC(struct ksym_perf_build_id *) build_ids;
	KSYM_VEC(struct ksym_perf_bpf_function *) bpf_functions;
	struct ksym_bytes tracing_data;
	struct ksym_bytes features[KSYM_PERF_FEATURE_COUNT]; /* as stored, known or not */

	struct ksym_arena arena;
};

#endif
