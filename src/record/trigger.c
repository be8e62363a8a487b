// SPDX-License-Identifier: MIT
/* --switch-output-event: events that are not recorded, but start a new file when they occur. */
#include "record/internal.h"

/* Unlike a recorded event, each one tells only that it has occurred. */
static void configure(struct ksym_event *event, bool is_leader, const struct ksym_target *target)
{
	struct perf_event_attr *attr = &event->attr;

	attr->size = PERF_ATTR_SIZE_VER7;
	attr->sample_period = event->terms.period ?: 1;
	attr->wakeup_events = 1;
	attr->inherit = !target->is_per_thread && !event->terms.no_inherit;
	attr->disabled = is_leader;
	attr->enable_on_exec = is_leader && target->is_workload;
}

struct ksym_error *ksym_trigger_open(struct ksym_trigger *trigger, struct ksym_events *events,
				     const struct ksym_target *target, struct ksym_log *log)
{
	struct ksym_target online = *target;

	for (size_t i = 0; i < events->list.len; i++)
		configure(&events->list.at[i], events->list.at[i].leader == i, target);
	online.offline = (struct ksym_numbers){ 0 };
	KSYM_TRY(ksym_events_check_sampling(events));
	KSYM_TRY(ksym_event_fds_open(&trigger->counters, events, &online, log));
	return ksym_rings_map(&trigger->rings, &trigger->counters, NULL, (size_t)getpagesize());
}

bool ksym_trigger_has_fired(struct ksym_trigger *trigger)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf records = { 0 };
	struct ksym_perf_record record;

	ksym_rings_drain(&trigger->rings, &records);
	ksym_records_for_each(record, &records) {
		if (record.type == PERF_RECORD_SAMPLE)
			return true;
	}
	return false;
}

void ksym_trigger_close(struct ksym_trigger *trigger)
{
	ksym_rings_unmap(&trigger->rings);
	ksym_event_fds_close(&trigger->counters);
}
