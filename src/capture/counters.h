/* SPDX-License-Identifier: MIT */
/* Open events: one descriptor for each event, CPU and thread. */
#ifndef KSYM_CAPTURE_COUNTERS_H
#define KSYM_CAPTURE_COUNTERS_H

#include "capture/sampling.h"

struct ksym_counter {
	int fd, cpu, tid;
	uint32_t event; /* its index in the list */
};

/* In the order of the events. All zeros is empty. */
KSYM_DEFINE_VEC(ksym_counters, struct ksym_counter);

/*
 * Opens configured events. Where the kernel refuses one, it settles for the nearest thing, changes
 * the event to match, and notes what the user would miss. An error says how to get further.
 */
struct ksym_error *ksym_counters_open(struct ksym_counters *counters, struct ksym_events *events,
				      const struct ksym_target *target, struct ksym_notes *notes);
void ksym_counters_close(struct ksym_counters *counters);

struct ksym_error *ksym_counters_set_filters(const struct ksym_counters *counters,
					     const struct ksym_events *events);
/* Starts or stops either the event that only tracks, or all the others. */
void ksym_counters_enable(const struct ksym_counters *counters, const struct ksym_events *events,
			  bool tracker, bool enable);
/* How many records the kernel has not delivered; 0 before Linux 6.0. */
uint64_t ksym_counters_lost(const struct ksym_counters *counters, const struct ksym_events *events);

/* Makes room for `count` more descriptors, as far as this process may. */
void ksym_reserve_descriptors(size_t count);

#endif
