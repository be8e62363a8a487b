/* SPDX-License-Identifier: MIT */
/* The names that CPU vendors give to events, from libpfm4. It is loaded on first use. */
#ifndef KSYM_EVENT_VENDOR_H
#define KSYM_EVENT_VENDOR_H

#include "event/system.h"

KSYM_DEFINE_VEC(ksym_vendor_codes, struct perf_event_attr);

/*
 * Appends the attributes of an event on each PMU that has it. The name is like
 * "mem_load_retired.l3_miss", or in libpfm4's own syntax: "skl::INST_RETIRED:ANY_P:c=1". If no PMU
 * has an event of that name, nothing is appended.
 */
struct ksym_error *ksym_vendor_event_find(const char *name, struct ksym_vendor_codes *out);

typedef struct ksym_error *ksym_vendor_event_fn(void *context, const char *name,
						const char *description,
						const struct perf_event_attr *attr);

/* Visits this machine's events, once for each unit mask. */
struct ksym_error *ksym_vendor_events_each(ksym_vendor_event_fn *visit, void *context);

bool ksym_libpfm_is_installed(void);

#endif
