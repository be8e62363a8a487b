// SPDX-License-Identifier: MIT
/* Goes on recording on a CPU that has come online, for the first time or again. */
#include "record/internal.h"

/* A uncore PMU has one CPU that stands for many, and moves its events itself if that goes. */
static bool is_per_cpu(const struct ksym_event *event)
{
	return !event->pmu || event->pmu->is_core || !event->pmu->cpus.len;
}

/* The header is written, so a new descriptor continues under an id that it lists. */
static struct ksym_error *rename_counter(struct ksym_recorder *recorder,
					 const struct ksym_event_fd *counter, size_t first_new)
{
	const struct ksym_perf_event *event = recorder->header.events.at[counter->event];
	bool reads = event->attr.sample_type & PERF_SAMPLE_READ;
	uint64_t id = ksym_reserved_id(counter->event, reads ? counter->cpu : 0);

	if (!reads && event->ids.len)
		id = event->ids.at[0];
	for (size_t i = 0; i < first_new; i++) {
		const struct ksym_event_fd *earlier = &recorder->counters.at[i];

		if (earlier->event == counter->event && earlier->cpu == counter->cpu &&
		    ksym_map_get(&recorder->header.events_by_id, earlier->id))
			id = earlier->id;
	}
	return ksym_fixup_rename(&recorder->fixup, counter, id);
}

/* The dead descriptors stay open: one owns the ring, and all have their counts of losses. */
static struct ksym_error *reopen_events(struct ksym_recorder *recorder, int cpu,
					struct ksym_event_fds *added)
{
	struct ksym_events *events = recorder->options->events;
	struct ksym_target one = recorder->target;
	size_t first = recorder->counters.len;

	ksym_vec_for_each(counter, &recorder->counters) {
		if (counter->cpu == cpu && is_per_cpu(&events->list.at[counter->event]))
			ksym_event_fd_retire(counter);
	}
	one.online = one.cpus = (struct ksym_numbers){ &cpu, 1 };
	one.cpus.len =
		!recorder->options->target.cpus || ksym_numbers_has(&recorder->target.cpus, cpu);
	KSYM_TRY(ksym_pmus_update_cores(&events->pmus));
	KSYM_TRY(ksym_event_fds_add(&recorder->counters, events, &one, false, NULL));
	*added = ksym_event_fds_from(&recorder->counters, first);
	ksym_vec_for_each(counter, added) {
		KSYM_TRY(rename_counter(recorder, counter, first));
		if (!is_per_cpu(&events->list.at[counter->event]))
			ksym_event_fd_retire(counter);
	}
	KSYM_TRY(ksym_event_fds_set_filters(added, events));
	return ksym_rings_map(&recorder->rings, added, NULL, recorder->files.totals.ring_size);
}

static struct ksym_error *resume_cpu_wide(struct ksym_recorder *recorder, int cpu, bool is_enabled,
					  uint64_t *rescan_time)
{
	const struct ksym_events *events = recorder->options->events;
	struct ksym_event_fds added = { 0 };
	struct ksym_error *err = reopen_events(recorder, cpu, &added);

	if (err) {
		ksym_vec_for_each(counter, &added)
			ksym_event_fd_retire(counter);
		return err;
	}
	/* Forks, execs and maps on that CPU have gone unreported until now. */
	ksym_event_fds_enable(&added, events, true, true);
	err = ksym_module_monitor_now(recorder->monitor, rescan_time);
	ksym_event_fds_enable(&added, events, false, is_enabled);
	ksym_warn(
		recorder->options->symbol_opts->log,
		"CPU %d came online during the recording; its samples start when ksym noticed, about 0.1 s later",
		cpu);
	return err;
}

/* The events of tasks were opened ahead, for offline CPUs too, but their ring may be missing. */
static struct ksym_error *resume_tasks(struct ksym_recorder *recorder, int cpu)
{
	bool is_covered = recorder->options->target.cpus, lacks_ring = false;

	ksym_vec_for_each(counter, &recorder->counters) {
		is_covered |= (counter->cpu == cpu || counter->cpu < 0) &&
			      !recorder->options->events->list.at[counter->event].is_tracking;
		lacks_ring |= counter->cpu == cpu && !ksym_rings_find(&recorder->rings, counter);
	}
	if (!is_covered)
		return ksym_error_new(
			"the kernel took no event for it at the start; -a would follow it");
	if (!lacks_ring)
		return NULL;
	return ksym_rings_map(&recorder->rings, &recorder->counters,
			      &(struct ksym_numbers){ &cpu, 1 }, recorder->files.totals.ring_size);
}

void ksym_recorder_add_cpu(struct ksym_recorder *recorder, int cpu, bool is_enabled,
			   uint64_t *rescan_time)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	err = recorder->target.is_cpu_wide ? resume_cpu_wide(recorder, cpu, is_enabled, rescan_time)
					   : resume_tasks(recorder, cpu);
	if (err)
		ksym_warn(recorder->options->symbol_opts->log,
			  "CPU %d came online, but is not sampled: %s", cpu,
			  ksym_error_message(err));
	ksym_module_monitor_add_cpu(recorder->monitor, cpu);
}
