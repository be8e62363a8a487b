/* SPDX-License-Identifier: MIT */
/* The name that perf gives an event of which it knows only the attributes. */
#ifndef KSYM_PERFDATA_EVENT_NAME_H
#define KSYM_PERFDATA_EVENT_NAME_H

#include <linux/perf_event.h>

#include "base/buf.h"

/* Appends a name such as "cycles:ppH" or "L1-dcache-load-misses". */
void ksym_perf_event_name(const struct perf_event_attr *attr, struct ksym_buf *out);

#endif
