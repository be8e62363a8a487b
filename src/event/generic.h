/* SPDX-License-Identifier: MIT */
/* The events that have one name on every machine. */
#ifndef KSYM_EVENT_GENERIC_H
#define KSYM_EVENT_GENERIC_H

#include "event/system.h"

struct ksym_generic_event {
	char name[40];
	const char *alias; /* or NULL */
	uint32_t type;	   /* PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE or PERF_TYPE_SOFTWARE */
	uint64_t config;
};

/* Gives each in turn, and false after the last. `*cursor` starts at 0. */
bool ksym_generic_event_next(size_t *cursor, struct ksym_generic_event *out);
bool ksym_generic_event_find(const char *name, struct ksym_generic_event *out);

#endif
