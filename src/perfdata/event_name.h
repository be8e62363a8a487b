/* SPDX-License-Identifier: MIT */
/* The names of generic events, and the name that perf derives from an event's attributes. */
#ifndef KSYM_PERFDATA_EVENT_NAME_H
#define KSYM_PERFDATA_EVENT_NAME_H

#include <linux/perf_event.h>

#include "base/buf.h"

/* An event that has one name on every machine. */
struct ksym_generic_event {
	char name[40];
	const char *alias; /* or NULL */
	uint32_t type;	   /* PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE or PERF_TYPE_SOFTWARE */
	uint64_t config;
};

/* Gives each in turn, and false after the last. `*cursor` starts at 0. */
bool ksym_generic_event_next(size_t *cursor, struct ksym_generic_event *out);
bool ksym_generic_event_find(const char *name, struct ksym_generic_event *out);

/* Appends a name such as "cycles:ppH" or "L1-dcache-load-misses". */
void ksym_perf_event_name(const struct perf_event_attr *attr, struct ksym_buf *out);

#endif
