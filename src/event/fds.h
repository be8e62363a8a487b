/* SPDX-License-Identifier: MIT */
/*
 * Open events: one descriptor for each event, CPU and thread. To sample, complete the attributes
 * with sampling.h first. To count, the parsed ones will do.
 */
#ifndef KSYM_EVENT_FDS_H
#define KSYM_EVENT_FDS_H

#include "base/log.h"
#include "event/event.h"
#include "event/target.h"

struct ksym_event_fd {
	int fd, cpu, tid;
	uint32_t event;	  /* its index in the list */
	uint64_t id;	  /* the kernel's, as records carry it */
	size_t ring_size; /* that of its event */
	bool is_backward; /* it needs a ring that the kernel overwrites */
	bool is_retired;  /* disabled for good, but open for its ring and its counts */
};

/* All zeros is empty. */
KSYM_DEFINE_VEC(ksym_event_fds, struct ksym_event_fd);

/*
 * Opens the events. If the kernel refuses one, falls back to the nearest that it accepts, changes
 * the event to match, and warns. An error says what the user can do.
 */
struct ksym_error *ksym_event_fds_open(struct ksym_event_fds *counters, struct ksym_events *events,
				       const struct ksym_target *target, struct ksym_log *log);
/*
 * The two halves of that, for a target that is opened in parts. Without `may_fall_back` the events
 * stay as they are. The check fails if no event that counts is open.
 */
struct ksym_error *ksym_event_fds_add(struct ksym_event_fds *counters, struct ksym_events *events,
				      const struct ksym_target *target, bool may_fall_back,
				      struct ksym_log *log);
struct ksym_error *ksym_event_fds_check(const struct ksym_event_fds *counters,
					const struct ksym_events *events);
/*
 * Opens one event, for a caller that goes on if it is refused. A member joins the descriptors of
 * its leader from `first` on.
 */
struct ksym_error *ksym_event_fds_add_event(struct ksym_event_fds *counters,
					    struct ksym_events *events, size_t index, size_t first,
					    const struct ksym_target *target, struct ksym_log *log);
/* Appends one descriptor of an event that is in no list. Returns 0 or an errno value. */
int ksym_event_fds_open_one(struct ksym_event_fds *counters, const struct ksym_system *system,
			    struct perf_event_attr attr, int tid, int cpu, int group_fd);
void ksym_event_fds_close(struct ksym_event_fds *counters);
void ksym_event_fd_retire(struct ksym_event_fd *counter);

/* A view of the descriptors from `first` on, valid until the next is added. */
static inline struct ksym_event_fds ksym_event_fds_from(const struct ksym_event_fds *counters,
							size_t first)
{
	return (struct ksym_event_fds){ first < counters->len ? counters->at + first : NULL,
					counters->len - first };
}

struct ksym_error *ksym_event_fds_set_filters(const struct ksym_event_fds *counters,
					      const struct ksym_events *events);
/* Enables or disables the tracking event (with `tracker`), or all the others. */
void ksym_event_fds_enable(const struct ksym_event_fds *counters, const struct ksym_events *events,
			   bool tracker, bool enable);

struct ksym_event_reading {
	uint64_t value, time_enabled, time_running;
	uint64_t lost; /* records that the kernel has not delivered; 0 before Linux 6.0 */
};

/* Sums one event over its descriptors. Fields that its `read_format` lacks stay 0. */
struct ksym_error *ksym_event_fds_read(const struct ksym_event_fds *counters,
				       const struct ksym_events *events, size_t event,
				       struct ksym_event_reading *out);

/* Makes room for `count` descriptors and some to spare. False if this process may not have them. */
bool ksym_reserve_descriptors(size_t count);

#endif
