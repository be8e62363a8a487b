// SPDX-License-Identifier: MIT
/* Edits the groups of a list of events, and gives Intel's events the leaders that they need. */
#include "event/internal.h"

enum {
	SLOTS = 0x400,
	FIRST_METRIC = 0x8000, /* the umasks 0x80 to 0x87 of event 0 */
	METRIC_BITS = 0x700,
	EVENT_AND_UMASK = 0xffff,
	MEM_LOADS = 0x1cd,
	MEM_LOADS_AUX = 0x8203,
};

size_t ksym_group_end(const struct ksym_events *events, size_t leader)
{
	size_t end = leader + 1;

	while (end < events->list.len && events->list.at[end].leader == leader)
		end++;
	return end;
}

static void hand_over_lead(struct ksym_event *from, struct ksym_event *to)
{
	to->attr.pinned |= from->attr.pinned;
	to->attr.exclusive |= from->attr.exclusive;
	to->terms.leader_samples |= from->terms.leader_samples;
	from->attr.pinned = from->attr.exclusive = 0;
}

void ksym_events_remove(struct ksym_events *events, size_t index)
{
	struct ksym_event *event = &events->list.at[index];

	if (event->leader == index && ksym_group_end(events, index) > index + 1)
		hand_over_lead(event, event + 1);
	memmove(event, event + 1, (--events->list.len - index) * sizeof(*event));
	ksym_vec_for_each(later, &events->list)
		later->leader -= later->leader > index;
}

/* Into the group of `leader`; at that index itself, as the group's new leader. */
static struct ksym_error *insert(struct ksym_events *events, size_t index, size_t leader,
				 struct ksym_event event)
{
	struct ksym_event *at;

	KSYM_TRY_ALLOC(event.name && ksym_vec_reserve(&events->list, events->list.len + 1));
	ksym_vec_for_each(later, &events->list)
		later->leader += later->leader > leader;
	at = &events->list.at[index];
	memmove(at + 1, at, (events->list.len++ - index) * sizeof(*at));
	*at = event;
	at->leader = leader;
	if (index == leader)
		hand_over_lead(at + 1, at);
	else
		at->attr.pinned = at->attr.exclusive = 0;
	return NULL;
}

/* Whether this is a raw event of Intel's big cores, and their PMU lists an event of that name. */
static bool is_beside(const struct ksym_events *events, const struct ksym_event *event,
		      const char *name)
{
	struct ksym_sysfs_value terms;

	ksym_vec_for_each(pmu, &events->pmus) {
		if (pmu->type == PERF_TYPE_RAW && event->attr.type == PERF_TYPE_RAW)
			return ksym_sysfs_value_read(&terms, "%s/events/%s", pmu->dir, name);
	}
	return false;
}

static bool is_slots(const struct ksym_event *event)
{
	return event->attr.type == PERF_TYPE_RAW && event->attr.config == SLOTS;
}

bool ksym_is_topdown_metric(const struct ksym_events *events, const struct ksym_event *event)
{
	return (event->attr.config & ~(uint64_t)METRIC_BITS) == FIRST_METRIC &&
	       is_beside(events, event, "slots");
}

static bool is_mem_loads_aux(const struct ksym_events *events, const struct ksym_event *event)
{
	return (event->attr.config & EVENT_AND_UMASK) == MEM_LOADS_AUX &&
	       is_beside(events, event, "mem-loads-aux");
}

/* Another event of the same PMU, with the same modifiers. */
static struct ksym_event companion(struct ksym_events *events, struct ksym_event event,
				   const char *name, uint64_t config)
{
	event.attr.config = config;
	event.attr.config1 = 0;
	event.sysfs_name = name;
	event.is_replica = false;
	event.name = event.typed =
		event.pmu && strchr(event.name, '/')
			? ksym_arena_printf(&events->arena, "%s/%s/%s", event.pmu->name, name,
					    event.modifiers)
			: ksym_arena_printf(&events->arena, "%s%s%s", name,
					    *event.modifiers ? ":" : "", event.modifiers);
	return event;
}

static bool is_alone(const struct ksym_events *events, size_t index)
{
	return events->list.at[index].leader == index && ksym_group_end(events, index) == index + 1;
}

/* A metric is a share of the slots, so the filter of that event applies to it. */
static bool count_same_levels(const struct ksym_event *slots, const struct ksym_event *metric)
{
	return slots->attr.exclude_user == metric->attr.exclude_user &&
	       slots->attr.exclude_kernel == metric->attr.exclude_kernel;
}

/* The slots event that is to lead `metric`, or the end of the list. */
static size_t find_slots(const struct ksym_events *events, size_t metric)
{
	size_t leader = events->list.at[metric].leader, found = events->list.len;

	for (size_t i = events->list.len; i-- > events->last_parsed;) {
		const struct ksym_event *event = &events->list.at[i];

		if (is_slots(event) && event->leader == leader)
			return i;
		if (is_slots(event) && event->leader == i &&
		    count_same_levels(event, &events->list.at[metric]) &&
		    (is_alone(events, i) || is_alone(events, metric)))
			found = i;
	}
	return found;
}

static struct ksym_error *put_under_slots(struct ksym_events *events, size_t metric)
{
	size_t slots = find_slots(events, metric), leader = events->list.at[metric].leader;
	struct ksym_event moved = events->list.at[metric];

	if (slots == events->list.len)
		return insert(events, leader, leader, companion(events, moved, "slots", SLOTS));
	if (is_alone(events, metric)) {
		ksym_events_remove(events, metric);
		slots -= slots > metric;
		return insert(events, ksym_group_end(events, slots), slots, moved);
	}
	moved = events->list.at[slots];
	ksym_events_remove(events, slots);
	leader -= leader > slots;
	return insert(events, leader, leader, moved);
}

struct ksym_error *ksym_events_group_topdown(struct ksym_events *events)
{
	for (size_t i = events->last_parsed; i < events->list.len;) {
		const struct ksym_event *event = &events->list.at[i];
		const struct ksym_event *leader = &events->list.at[event->leader];
		bool is_metric = ksym_is_topdown_metric(events, event);

		if (is_metric && !is_slots(leader))
			KSYM_TRY(put_under_slots(events, i));
		else if (is_metric && !count_same_levels(leader, event))
			return ksym_error_new(
				"event '%s' can only count what '%s' counts; put :u or :k after the group",
				event->name, leader->name);
		else
			i++;
	}
	return NULL;
}

struct ksym_error *ksym_events_add_mem_loads_aux(struct ksym_events *events, bool all_have_data_src)
{
	bool has_aux = false;

	for (size_t i = 0; i < events->list.len; i++) {
		struct ksym_event event = events->list.at[i];

		has_aux = (has_aux && event.leader != i) || is_mem_loads_aux(events, &event);
		if (has_aux || (event.attr.config & EVENT_AND_UMASK) != MEM_LOADS ||
		    !(all_have_data_src || (event.attr.sample_type & PERF_SAMPLE_DATA_SRC)) ||
		    !is_beside(events, &event, "mem-loads-aux"))
			continue;
		event = companion(events, event, "mem-loads-aux", MEM_LOADS_AUX);
		event.terms.period = event.terms.frequency = 0;
		KSYM_TRY(insert(events, i++, event.leader, event));
		has_aux = true;
	}
	return NULL;
}

size_t ksym_group_sampler(const struct ksym_events *events, size_t leader)
{
	size_t end = ksym_group_end(events, leader);
	bool has_metrics = false;

	for (size_t i = leader; i < end; i++)
		has_metrics |= ksym_is_topdown_metric(events, &events->list.at[i]);
	for (size_t i = leader + has_metrics; i < end; i++) {
		const struct ksym_event *event = &events->list.at[i];

		if (!ksym_is_topdown_metric(events, event) && !is_mem_loads_aux(events, event))
			return i;
	}
	return has_metrics ? end : leader;
}
