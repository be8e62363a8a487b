/* SPDX-License-Identifier: MIT */
/* The watch's own events and rings, which are no part of the recording but share its clock. */
#ifndef KSYM_RECORD_MONITOR_EVENTS_H
#define KSYM_RECORD_MONITOR_EVENTS_H

#include "perfdata/header.h"
#include "record/ring.h"

struct ksym_module_notice {
	uint64_t time;
	uint64_t address; /* of a load that was found in /proc/modules; else 0 */
	bool is_load;
	char name[64];
};

KSYM_DEFINE_VEC(ksym_module_events, struct ksym_module_notice);

/* All zeros, with the first two set, is the start. */
struct ksym_monitor_events {
	const struct ksym_system *system;
	const struct ksym_sampling *sampling;

	bool has_modules, has_symbols;
	struct ksym_event_fds counters;
	struct ksym_rings rings;
	struct ksym_module_tracepoint {
		uint64_t id;
		uint32_t name_offset;
		int fd; /* one of its counters */
	} load, unload;
	struct ksym_buf scratch;
	bool has_lost;
};

/* Opens as much of what is asked for as the kernel allows. */
struct ksym_error *ksym_monitor_events_open(struct ksym_monitor_events *events, bool modules,
					    bool symbols);
void ksym_monitor_events_close(struct ksym_monitor_events *events);

/* Adds module events to `queue`, which stays sorted, and KSYMBOL records for `header` to `out`. */
void ksym_monitor_events_read(struct ksym_monitor_events *events, struct ksym_module_events *queue,
			      const struct ksym_perf_header *header, struct ksym_buf *out);

/* The time, as a sample would have it. */
struct ksym_error *ksym_monitor_events_now(const struct ksym_monitor_events *events,
					   uint64_t *time);

#endif
