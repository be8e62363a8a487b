// SPDX-License-Identifier: MIT
/* Finds the scheduler's events in a recording, and what they cover. */
#include "perfdata/coverage.h"
#include "perfdata/off_cpu.h"
#include "replay/scheduler.h"

static bool is_each_switch(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES &&
	       !attr->freq && attr->sample_period == 1;
}

static struct ksym_switch_fields fields_of(const struct ksym_tracepoint *tracepoint,
					   const char *comm, const char *pid, const char *prio)
{
	struct ksym_switch_fields fields = { ksym_tracepoint_field_named(tracepoint, comm),
					     ksym_tracepoint_field_named(tracepoint, pid),
					     ksym_tracepoint_field_named(tracepoint, prio),
					     ksym_tracepoint_field_named(tracepoint,
									 "target_cpu") };

	if (fields.comm && fields.comm->place == KSYM_TRACE_INLINE &&
	    fields.comm->size == KSYM_TASK_COMM_LEN)
		fields.comm_end = fields.comm->offset + KSYM_TASK_COMM_LEN;
	return fields;
}

/* Of two events of one tracepoint, the first serves, unless only the second has call chains. */
static bool take_event(const struct ksym_perf_event **slot, const struct ksym_perf_event *event)
{
	if (*slot && (ksym_event_has_chains(*slot) || !ksym_event_has_chains(event)))
		return false;
	*slot = event;
	return true;
}

static void take_tracepoint(struct ksym_scheduler *scheduler, const struct ksym_perf_event *event,
			    const struct ksym_tracepoint *tracepoint)
{
	struct ksym_switch_fields woken = fields_of(tracepoint, "comm", "pid", "prio");
	struct ksym_switch_fields prev =
		fields_of(tracepoint, "prev_comm", "prev_pid", "prev_prio");
	struct ksym_switch_fields next =
		fields_of(tracepoint, "next_comm", "next_pid", "next_prio");
	const char *name = ksym_tracepoint_name(tracepoint);

	scheduler->flags = ksym_tracepoint_field_named(tracepoint, "common_flags");
	scheduler->common_pid = ksym_tracepoint_field_named(tracepoint, "common_pid");
	if (ksym_streq(name, "sched_switch") && prev.pid && next.pid &&
	    take_event(&scheduler->switch_event, event)) {
		scheduler->prev = prev;
		scheduler->next = next;
		scheduler->prev_state = ksym_tracepoint_field_named(tracepoint, "prev_state");
	}
	if (!woken.pid)
		return;
	if (ksym_streq(name, "sched_waking") && take_event(&scheduler->waking_event, event))
		scheduler->waking = woken;
	if (ksym_streq(name, "sched_wakeup") && take_event(&scheduler->wakeup_event, event))
		scheduler->wakeup = woken;
	if (ksym_streq(name, "sched_wakeup_new") && take_event(&scheduler->new_event, event))
		scheduler->new = woken;
	if (ksym_streq(name, "sched_migrate_task") &&
	    take_event(&scheduler->migration_event, event))
		scheduler->migration = woken;
}

/* Before Linux 4.14, prev_state held the kernel's internal bits. */
static bool has_old_states(const char *release)
{
	char *end = NULL;
	unsigned long major = release ? strtoul(release, &end, 10) : 0;

	return major && *end == '.' &&
	       (major < 4 || (major == 4 && strtoul(end + 1, NULL, 10) < 14));
}

struct ksym_error *ksym_scheduler_prepare(struct ksym_scheduler *scheduler)
{
	const struct ksym_perf_header *header = ksym_replay_header(scheduler->replay);
	const struct ksym_perf_event *counter = NULL;

	scheduler->switch_event = NULL;
	scheduler->has_old_states = has_old_states(header->release);
	scheduler->may_shift_states = !scheduler->has_old_states && header->release &&
				      ksym_starts_with(header->release, "4.");
	ksym_vec_for_each(event, &header->events) {
		const struct perf_event_attr *attr = &(*event)->attr;
		struct ksym_tracepoint *tracepoint = NULL;

		if (!(attr->sample_type & PERF_SAMPLE_TIME))
			continue;
		if (is_each_switch(attr))
			take_event(&counter, *event);
		if (attr->sample_type & PERF_SAMPLE_RAW)
			KSYM_TRY(ksym_tracepoints_get(ksym_replay_tracepoints(scheduler->replay),
						      *event, &tracepoint));
		if (tracepoint && ksym_streq(ksym_tracepoint_system(tracepoint), "sched"))
			take_tracepoint(scheduler, *event, tracepoint);
	}
	if (!scheduler->switch_event)
		scheduler->switch_event = counter;
	if (!scheduler->switch_event)
		return NULL;
	scheduler->misses_cpus = ksym_event_misses_cpus(header, scheduler->switch_event);
	scheduler->is_blind = scheduler->misses_cpus && !ksym_has_all_switch_records(header);
	return ksym_event_check_unsampled(scheduler->switch_event,
					  ksym_replay_path(scheduler->replay));
}
