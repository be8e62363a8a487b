// SPDX-License-Identifier: MIT
/* On a hybrid CPU, leaves an event out on the kinds of core that lack it. */
#include "event/internal.h"

/* With the least that any PMU and any user can be asked for. */
static bool core_lacks(const struct ksym_system *system, const struct ksym_event *event)
{
	struct perf_event_attr attr = ksym_dummy_attr();
	struct ksym_open_request self = { .cpu = event->pmu->cpus.at[0], .group_fd = -1 };
	KSYM_AUTO(ksym_closep) int fd = -1;

	attr.type = event->attr.type;
	attr.config = event->attr.config;
	attr.sample_period = 0;
	attr.disabled = attr.exclude_guest = 1;
	fd = system->open_event(system->context, &attr, &self);
	return fd == -ENOENT || fd == -EINVAL || fd == -EOPNOTSUPP;
}

/* Other events are only put on the PMUs whose sysfs has their name or terms. */
static bool is_generic_replica(const struct ksym_event *event)
{
	return event->is_replica && event->pmu->cpus.len &&
	       (event->attr.type == PERF_TYPE_HARDWARE || event->attr.type == PERF_TYPE_HW_CACHE);
}

static bool other_core_has(const struct ksym_events *events, const struct ksym_event *event)
{
	ksym_vec_for_each(other, &events->list) {
		if (other != event && other->typed == event->typed && is_generic_replica(other) &&
		    !core_lacks(events->system, other))
			return true;
	}
	return false;
}

static bool has_replica_on(const struct ksym_events *events, const struct ksym_event *event,
			   const struct ksym_pmu *pmu)
{
	ksym_vec_for_each(other, &events->list) {
		if (other->typed == event->typed && other->pmu == pmu)
			return true;
	}
	return false;
}

void ksym_events_drop_missing_replicas(struct ksym_events *events, struct ksym_log *log)
{
	for (size_t i = events->list.len; i--;) {
		const struct ksym_event *event = &events->list.at[i];

		if (is_generic_replica(event) && core_lacks(events->system, event) &&
		    other_core_has(events, event))
			ksym_events_remove(events, i);
	}
	if (!ksym_pmus_are_hybrid(&events->pmus))
		return;
	ksym_vec_for_each(event, &events->list) {
		ksym_vec_for_each(pmu, &events->pmus) {
			if (event->is_replica && pmu->is_core &&
			    !has_replica_on(events, event, pmu))
				ksym_warn(
					log,
					"event '%s': the PMU %s lacks it, so its CPUs are left out",
					event->typed, pmu->name);
		}
	}
}
