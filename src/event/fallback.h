/* SPDX-License-Identifier: MIT */
/* What to try when the kernel refuses an event, and what to tell the user. */
#ifndef KSYM_EVENT_FALLBACK_H
#define KSYM_EVENT_FALLBACK_H

#include "event/sampling.h"

/* All zeros, with the first two set, is the start. It serves one event after another. */
struct ksym_fallback {
	struct ksym_events *events;
	const struct ksym_target *target;
	struct perf_event_attr wanted; /* of the current event */
	bool has_probed;
	unsigned int missing_features;
};

void ksym_fallback_begin(struct ksym_fallback *fallback, struct ksym_event *event);
/* Changes the event after a failure with this errno value. False if nothing is left to try. */
bool ksym_fallback_next(struct ksym_fallback *fallback, struct ksym_event *event, int code);
/* The event is open: names it after what it has become, and notes what is lost. */
struct ksym_error *ksym_fallback_accept(const struct ksym_fallback *fallback,
					struct ksym_event *event, struct ksym_log *log);
struct ksym_error *ksym_fallback_explain(const struct ksym_fallback *fallback,
					 const struct ksym_event *event, int code);

#endif
