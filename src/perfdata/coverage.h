/* SPDX-License-Identifier: MIT */
/* Whether a recording has every occurrence of an event, as pairing one with the next requires. */
#ifndef KSYM_PERFDATA_COVERAGE_H
#define KSYM_PERFDATA_COVERAGE_H

#include "perfdata/header.h"

/* Fails for a tracepoint that was sampled with a frequency or a period. */
struct ksym_error *ksym_event_check_unsampled(const struct ksym_perf_event *event,
					      const char *path);

/* These need the ID_INDEX records, which come before the first sample. */

/* Whether the event was open on only some CPUs, as with `record -C`. */
bool ksym_event_misses_cpus(const struct ksym_perf_header *header,
			    const struct ksym_perf_event *event);
/* True unless the recording lists the event's CPUs, and this is not among them. */
bool ksym_event_covers_cpu(const struct ksym_perf_header *header,
			   const struct ksym_perf_event *event, int32_t cpu);
/* Whether the records of --switch-events come from all CPUs. */
bool ksym_has_all_switch_records(const struct ksym_perf_header *header);

#endif
