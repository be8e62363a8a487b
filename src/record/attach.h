/* SPDX-License-Identifier: MIT */
/*
 * Attaches inherited events to running processes (-p, -u), which may start threads meanwhile.
 *
 * A new thread inherits those events that its creator has at that instant: all, some or none. The
 * kernel does not say which. So each thread gets a marker after its events: an inherited dummy
 * event that reports context switches. A thread that reports one has inherited everything. Any
 * other new thread gets events of its own, and the records that it then makes twice are dropped.
 */
#ifndef KSYM_RECORD_ATTACH_H
#define KSYM_RECORD_ATTACH_H

#include "record/ring.h"

/* The caller sets the first group of fields, and zeroes the rest. */
struct ksym_attach {
	struct ksym_events *events;
	struct ksym_target *target;
	struct ksym_event_fds *counters;
	struct ksym_log *log;

	struct ksym_event_fds markers;
	struct ksym_rings rings;
	bool lacks_markers;
	struct ksym_numbers covered;   /* threads that have, or have inherited, all events */
	struct ksym_numbers announced; /* threads whose FORK a marker has reported */
	size_t first_late;	       /* `counters` from here on may repeat inherited events */
};

/* Whether the target has running processes whose new threads must be sampled too. */
bool ksym_attach_is_needed(const struct ksym_events *events, const struct ksym_target *target);
/* In place of ksym_event_fds_open(). */
struct ksym_error *ksym_attach_begin(struct ksym_attach *attach);
/* Some time later, since a thread is not listed until its creation has ended. Closes the markers.
 */
struct ksym_error *ksym_attach_end(struct ksym_attach *attach);
void ksym_attach_free(struct ksym_attach *attach);

#endif
