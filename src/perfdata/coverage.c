// SPDX-License-Identifier: MIT
#include "perfdata/coverage.h"

struct ksym_error *ksym_event_check_unsampled(const struct ksym_perf_event *event, const char *path)
{
	const struct perf_event_attr *attr = &event->attr;

	/* Asked to record the period, the kernel ignores a fixed one for tracepoints. */
	if (!attr->freq && (attr->sample_period <= 1 || (attr->sample_type & PERF_SAMPLE_PERIOD)))
		return NULL;
	return ksym_error_new("%s: %s was sampled with %s, but every occurrence is needed; record "
			      "it with -c 1",
			      path, event->name, attr->freq ? "a frequency" : "a period");
}

bool ksym_event_misses_cpus(const struct ksym_perf_header *header,
			    const struct ksym_perf_event *event)
{
	struct ksym_cursor counts = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_NRCPUS);
	uint32_t online;

	ksym_cursor_u32(&counts); /* the CPUs that exist */
	online = ksym_cursor_u32(&counts);
	if (event->cpu_count)
		return event->cpu_count < online;
	/* Without an index: an event that is inherited has at least one id for each of its CPUs. */
	return event->attr.inherit && event->ids.len && event->ids.len < online;
}

bool ksym_event_covers_cpu(const struct ksym_perf_header *header,
			   const struct ksym_perf_event *event, int32_t cpu)
{
	return !event->cpu_count ||
	       ksym_map_get(&header->events_by_cpu, (uint64_t)event->index << 32 | (uint32_t)cpu);
}

bool ksym_has_all_switch_records(const struct ksym_perf_header *header)
{
	ksym_vec_for_each(event, &header->events) {
		if ((*event)->attr.context_switch && !ksym_event_misses_cpus(header, *event))
			return true;
	}
	return false;
}
