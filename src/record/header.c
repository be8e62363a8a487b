// SPDX-License-Identifier: MIT
/* The header of a new recording. */
#include <sys/ioctl.h>

#include "perfdata/compose.h"
#include "perfdata/encode.h"
#include "record/internal.h"

static struct ksym_error *add_events(const struct ksym_events *events,
				     const struct ksym_event_fds *counters,
				     struct ksym_perf_header *header)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(uint64_t) ids = { 0 };
	size_t next = 0;

	for (size_t i = 0; i < events->list.len; i++) {
		const struct ksym_event *event = &events->list.at[i];
		uint64_t id;

		for (ids.len = 0; next < counters->len && counters->at[next].event == i; next++) {
			if (ioctl(counters->at[next].fd, PERF_EVENT_IOC_ID, &id))
				return ksym_error_os(errno, "event '%s' has no id", event->name);
			KSYM_TRY_ALLOC(ksym_vec_push(&ids, id));
		}
		KSYM_TRY(ksym_perf_compose_event(header, &event->attr, event->name,
						 (uint32_t)event->leader, ids.at, ids.len));
	}
	return NULL;
}

static struct ksym_error *add_tracing_data(const struct ksym_events *events,
					   struct ksym_perf_header *header)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(const char *) tracepoints = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf data = { 0 };

	ksym_vec_for_each(event, &events->list) {
		if (event->tracepoint)
			KSYM_TRY_ALLOC(ksym_vec_push(&tracepoints, event->tracepoint));
	}
	if (!tracepoints.len)
		return NULL;
	KSYM_TRY(ksym_tracing_data(events->tracefs.text, tracepoints.at, tracepoints.len, &data));
	return ksym_perf_compose_section(header, KSYM_PERF_FEATURE_TRACING_DATA, &data);
}

/* The types of PMUs differ from boot to boot. */
static struct ksym_error *add_pmu_names(const struct ksym_pmus *pmus,
					struct ksym_perf_header *header)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf data = { 0 };

	ksym_put_u32(&data, (uint32_t)pmus->len, false);
	ksym_vec_for_each(pmu, pmus) {
		ksym_put_u32(&data, pmu->type, false);
		ksym_perf_string_encode(pmu->name, false, &data);
	}
	return pmus->len ? ksym_perf_compose_section(header, KSYM_PERF_FEATURE_PMU_MAPPINGS, &data)
			 : NULL;
}

struct ksym_error *ksym_describe_recording(const struct ksym_recorder_options *options,
					   const struct ksym_event_fds *counters,
					   struct ksym_perf_header *header)
{
	KSYM_TRY(add_events(options->events, counters, header));
	KSYM_TRY(add_tracing_data(options->events, header));
	KSYM_TRY(add_pmu_names(&options->events->pmus, header));
	if (options->sampling.use_clock)
		KSYM_TRY(ksym_describe_clock(header, options->sampling.clock));
	if (options->sampling.branches)
		KSYM_TRY(ksym_perf_compose_section(header, KSYM_PERF_FEATURE_BRANCH_STACK,
						   &(struct ksym_buf){ 0 }));
	return ksym_describe_host(header, options->argc, options->argv);
}
