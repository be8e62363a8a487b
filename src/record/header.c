// SPDX-License-Identifier: MIT
/* The header of a new recording. */
#include "perfdata/compose.h"
#include "perfdata/encode.h"
#include "record/internal.h"

KSYM_DEFINE_VEC(ids, uint64_t);

/*
 * The events of a CPU that comes online later continue under an id of the header (new_cpu.c). Any
 * of the event's ids will do, unless samples read totals: readers keep those by id.
 */
static struct ksym_error *reserve_ids(struct ksym_recorder *recorder, uint32_t index,
				      struct ids *ids)
{
	const struct ksym_events *events = recorder->options->events;
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers possible = { 0 };

	if (!(events->list.at[index].attr.sample_type & PERF_SAMPLE_READ)) {
		KSYM_TRY_ALLOC(ids->len || ksym_vec_push(ids, ksym_reserved_id(index, 0)));
		return NULL;
	}
	KSYM_TRY(ksym_cpu_list(events->system, "possible", &possible));
	ksym_vec_for_each(cpu, &possible)
		KSYM_TRY_ALLOC(ksym_vec_push(ids, ksym_reserved_id(index, *cpu)));
	return NULL;
}

static struct ksym_error *add_event(struct ksym_recorder *recorder, uint32_t index)
{
	const struct ksym_event *event = &recorder->options->events->list.at[index];
	KSYM_AUTO(ksym_vec_free) struct ids ids = { 0 };

	ksym_vec_for_each(counter, &recorder->counters) {
		if (counter->event != index)
			continue;
		if (!counter->id)
			return ksym_error_new("event '%s' has no id", event->name);
		KSYM_TRY_ALLOC(ksym_vec_push(&ids, counter->id));
	}
	if (recorder->target.is_cpu_wide)
		KSYM_TRY(reserve_ids(recorder, index, &ids));
	return ksym_perf_compose_event(&recorder->header, &event->attr, event->name,
				       (uint32_t)event->leader, ids.at, ids.len);
}

struct ksym_error *ksym_describe_tracepoints(const struct ksym_events *events,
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

/* Tells readers that events are open on only some CPUs. Each id gets a record of its own. */
static void add_id_index(const struct ksym_recorder *recorder, struct ksym_buf *out)
{
	ksym_vec_for_each(counter, &recorder->counters) {
		size_t start = ksym_perf_record_begin(out, KSYM_PERF_RECORD_ID_INDEX, 0, false);

		ksym_put_u64(out, 1, false);
		ksym_put_u64(out, counter->id, false);
		ksym_put_u64(out, 0, false); /* the number of its ring, which only AUX data needs */
		ksym_put_u64(out, (uint64_t)counter->cpu, false);
		ksym_put_u64(out, (uint64_t)counter->tid, false);
		ksym_perf_record_end(out, start, false);
	}
}

struct ksym_error *ksym_describe_recording(struct ksym_recorder *recorder)
{
	const struct ksym_recorder_options *options = recorder->options;
	struct ksym_perf_header *header = &recorder->header;

	for (uint32_t i = 0; i < options->events->list.len; i++)
		KSYM_TRY(add_event(recorder, i));
	if (recorder->target.names_cpus)
		add_id_index(recorder, &recorder->files.history);
	KSYM_TRY(ksym_describe_tracepoints(options->events, header));
	KSYM_TRY(add_pmu_names(&options->events->pmus, header));
	if (options->sampling.use_clock)
		KSYM_TRY(ksym_describe_clock(header, options->sampling.clock));
	if (options->sampling.branches)
		KSYM_TRY(ksym_perf_compose_section(header, KSYM_PERF_FEATURE_BRANCH_STACK,
						   &(struct ksym_buf){ 0 }));
	return ksym_describe_host(header, options->argc, options->argv);
}
