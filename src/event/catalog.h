/* SPDX-License-Identifier: MIT */
/* The events that a machine offers. */
#ifndef KSYM_EVENT_CATALOG_H
#define KSYM_EVENT_CATALOG_H

#include "base/log.h"
#include "event/system.h"

enum ksym_event_kind {
	KSYM_EVENT_HARDWARE,
	KSYM_EVENT_SOFTWARE,
	KSYM_EVENT_TOOL,
	KSYM_EVENT_CACHE,
	KSYM_EVENT_PMU,
	KSYM_EVENT_VENDOR,
	KSYM_EVENT_TRACEPOINT,
	KSYM_EVENT_KINDS,
};

struct ksym_catalog_entry {
	enum ksym_event_kind kind;
	const char *name;  /* as -e takes it */
	const char *alias; /* or NULL */
	/* Each of these may be NULL too. */
	const char *pmu;
	const char *terms; /* what it stands for on that PMU */
	const char *description;
	const char *scale, *unit; /* as sysfs gives them */
};

/* All zeros is empty. */
struct ksym_catalog {
	KSYM_VEC(struct ksym_catalog_entry) entries;
	struct ksym_arena arena;
};

/* Appends the events of one kind, sorted by name. If tracefs cannot be read, logs why. */
struct ksym_error *ksym_catalog_add(struct ksym_catalog *catalog, const struct ksym_system *system,
				    enum ksym_event_kind kind, struct ksym_log *log);
void ksym_catalog_free(struct ksym_catalog *catalog);

#endif
