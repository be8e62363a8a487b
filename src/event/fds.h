/* SPDX-License-Identifier: MIT */
/* Open events: one descriptor for each event, CPU and thread. */
#ifndef KSYM_EVENT_FDS_H
#define KSYM_EVENT_FDS_H

#include "event/sampling.h"

struct ksym_event_fd {
	int fd, cpu, tid;
	uint32_t event; /* its index in the list */
};

/* In the order of the events. All zeros is empty. */
KSYM_DEFINE_VEC(ksym_event_fds, struct ksym_event_fd);

/*
 * Opens configured events. Where the kernel refuses one, it settles for the nearest thing, changes
 * the event to match, and notes what the user would miss. An error says how to get further.
 */
struct ksym_error *ksym_event_fds_open(struct ksym_event_fds *counters, struct ksym_events *events,
				       const struct ksym_target *target, struct ksym_log *log);
void ksym_event_fds_close(struct ksym_event_fds *counters);

struct ksym_error *ksym_event_fds_set_filters(const struct ksym_event_fds *counters,
					      const struct ksym_events *events);
/* Starts or stops either the event that only tracks, or all the others. */
void ksym_event_fds_enable(const struct ksym_event_fds *counters, const struct ksym_events *events,
			   bool tracker, bool enable);
/* How many records the kernel has not delivered; 0 before Linux 6.0. */
uint64_t ksym_event_fds_lost(const struct ksym_event_fds *counters,
			     const struct ksym_events *events);

/* Makes room for `count` more descriptors, as far as this process may. */
void ksym_reserve_descriptors(size_t count);

#endif
