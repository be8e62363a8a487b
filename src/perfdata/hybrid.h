/* SPDX-License-Identifier: MIT */
/*
 * On a hybrid CPU, one event such as "cycles" is recorded as a replica for each core PMU:
 * "cpu_core/cycles/" and "cpu_atom/cycles/".
 */
#ifndef KSYM_PERFDATA_HYBRID_H
#define KSYM_PERFDATA_HYBRID_H

#include "perfdata/header.h"

/* Whether the two are one event on different core PMUs. They may be of different recordings. */
bool ksym_perf_are_replicas(const struct ksym_perf_event *a, const struct ksym_perf_event *b);

struct ksym_perf_plain_name {
	char text[256];
};

/* The name without its core PMU, such as "cycles:P" for "cpu_core/cycles/P". */
const char *ksym_perf_plain_name(const struct ksym_perf_event *event,
				 struct ksym_perf_plain_name *room);

#endif
