/* SPDX-License-Identifier: MIT */
/*
 * Finds the CPUs that have come online. When a CPU goes offline, also for a suspend, the kernel
 * detaches its CPU-wide events for good, and says nothing. Events of tasks survive.
 */
#ifndef KSYM_EVENT_HOTPLUG_H
#define KSYM_EVENT_HOTPLUG_H

#include "event/fds.h"

struct ksym_hotplug_cpu {
	bool is_online, was_online;
	struct ksym_event_fds sentinel; /* empty without the privilege for CPU-wide events */
};

/* All zeros, with `system` set, is empty. */
struct ksym_hotplug {
	const struct ksym_system *system;
	KSYM_VEC(struct ksym_hotplug_cpu) cpus; /* by number */
};

/* Call it before events are opened on the CPUs in `online`. */
struct ksym_error *ksym_hotplug_start(struct ksym_hotplug *hotplug,
				      const struct ksym_numbers *online);
/*
 * Adds to `arrived` the CPUs that have come online since the last call, however briefly they were
 * away. `*awaits` is set if a CPU that was online is now offline.
 */
struct ksym_error *ksym_hotplug_check(struct ksym_hotplug *hotplug, struct ksym_numbers *arrived,
				      bool *awaits);
void ksym_hotplug_free(struct ksym_hotplug *hotplug);

#endif
