/* SPDX-License-Identifier: MIT */
/* Chooses the events that sample loads and stores: Intel's PEBS, AMD's IBS, or POWER's. */
#ifndef KSYM_EVENT_MEMORY_H
#define KSYM_EVENT_MEMORY_H

#include "event/event.h"

struct ksym_memory_events {
	bool loads, stores;
	bool one_level;	      /* only the kernel is to be sampled, or only user code */
	unsigned int latency; /* the fewest cycles of a load to sample; 0: the default */
};

/*
 * Appends the events, which sample the data address, its source and the weight. Without a PMU
 * for them, the error says what works instead.
 */
struct ksym_error *ksym_events_add_memory(struct ksym_events *events,
					  const struct ksym_memory_events *wanted);

#endif
