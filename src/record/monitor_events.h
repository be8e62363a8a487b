/* SPDX-License-Identifier: MIT */
/* The module monitor's events and rings, which are not recorded but share the samples' clock. */
#ifndef KSYM_RECORD_MONITOR_EVENTS_H
#define KSYM_RECORD_MONITOR_EVENTS_H

#include "event/sampling.h"
#include "record/ring.h"
#include "tracepoint/tracepoint.h"

struct ksym_module_notice {
	uint64_t time;
	uint64_t address; /* of a load that was found in /proc/modules; else 0 */
	bool is_load;
	char name[64];
};

KSYM_DEFINE_VEC(ksym_module_notices, struct ksym_module_notice);

/* Set the first two fields, and zero the rest. */
struct ksym_monitor_events {
	const struct ksym_system *system;
	const struct ksym_sampling *sampling;

	bool has_modules, has_symbols;
	struct ksym_event_fds counters;
	struct ksym_rings rings;
	struct ksym_module_tracepoint {
		uint64_t id;
		struct ksym_trace_field name;
		int fd; /* one of its counters */
	} load, unload;
	struct ksym_buf scratch;
	bool has_lost;
};

/* Opens as much of what is asked for as the kernel allows. */
struct ksym_error *ksym_monitor_events_open(struct ksym_monitor_events *events, bool modules,
					    bool symbols);
/* Opens the same on a CPU that has come online. */
void ksym_monitor_events_add_cpu(struct ksym_monitor_events *events, int cpu);
void ksym_monitor_events_close(struct ksym_monitor_events *events);

/* Adds module events to `queue`, which stays sorted, and generated code's records to `out`. */
void ksym_monitor_events_read(struct ksym_monitor_events *events, struct ksym_module_notices *queue,
			      const struct ksym_perf_header *header, struct ksym_buf *out);

/* The current time, by the samples' clock. Unless `wall` is NULL, also the wall time just after. */
struct ksym_error *ksym_monitor_events_now(const struct ksym_monitor_events *events, uint64_t *time,
					   uint64_t *wall);

#endif
