// SPDX-License-Identifier: MIT
/* Turns events into counters: their groups, units and names, and which of them are merged. */
#include <math.h>

#include "stat/internal.h"

bool ksym_events_need_cpus(const struct ksym_events *events)
{
	bool has_uncore = false;

	ksym_vec_for_each(event, &events->list) {
		if (ksym_event_is_uncore(event))
			has_uncore = true;
		else if (event->attr.type != KSYM_TYPE_TOOL)
			return false;
	}
	return has_uncore;
}

/* Whether one name gave both events, on two PMUs. */
static bool are_instances(const struct ksym_event *a, const struct ksym_event *b)
{
	return a->typed == b->typed && a->cgroup == b->cgroup && a->pmu && b->pmu &&
	       a->pmu != b->pmu && a->pmu->is_core == b->pmu->is_core;
}

static size_t first_instance(const struct ksym_events *events, size_t index)
{
	const struct ksym_event *event = &events->list.at[index];

	for (size_t i = 0; event->pmu && i < index; i++) {
		if (are_instances(&events->list.at[i], event))
			return i;
	}
	return index;
}

static bool is_filtered_out(const struct ksym_events *events, const struct ksym_event *event,
			    const char *filter)
{
	if (!event->pmu || ksym_pmu_is_selected(event->pmu, filter))
		return false;
	ksym_vec_for_each(other, &events->list) {
		if (are_instances(other, event) && ksym_pmu_is_selected(other->pmu, filter))
			return true;
	}
	return false;
}

static struct ksym_error *check_pmu_filter(const struct ksym_events *events, const char *filter)
{
	ksym_vec_for_each(pmu, &events->pmus) {
		if (ksym_pmu_is_selected(pmu, filter))
			return NULL;
	}
	return ksym_error_new("this machine has no PMU or kind of core '%s'", filter);
}

/* Files such as "energy-pkg.scale" describe the event of the shorter name, in any case. */
static struct ksym_error *read_description(struct ksym_counts *counts,
					   const struct ksym_event *event,
					   struct ksym_stat_counter *counter)
{
	KSYM_AUTO(ksym_names_free) struct ksym_names files = { 0 };
	size_t len = strlen(event->sysfs_name);
	struct ksym_sysfs_value value;

	KSYM_TRY(ksym_list_dir(&files, "%s/events", event->pmu->dir));
	ksym_vec_for_each(file, &files) {
		const char *suffix = *file + len;

		if (strncasecmp(*file, event->sysfs_name, len) != 0 || *suffix != '.' ||
		    !ksym_sysfs_value_read(&value, "%s/events/%s", event->pmu->dir, *file))
			continue;
		if (ksym_streq(suffix, ".unit"))
			KSYM_TRY_ALLOC(counter->unit =
					       ksym_arena_strdup(&counts->arena, value.text));
		if (ksym_streq(suffix, ".scale"))
			counter->scale = strtod(value.text, NULL);
		counter->per_package |= ksym_streq(suffix, ".per-pkg");
		counter->is_snapshot |= ksym_streq(suffix, ".snapshot");
	}
	if (!isnormal(counter->scale))
		return ksym_error_new("%s/events/%s.scale holds no factor", event->pmu->dir,
				      event->sysfs_name);
	return NULL;
}

static struct ksym_error *add_counter(struct ksym_stat *stat, size_t index)
{
	const struct ksym_stat_options *options = stat->options;
	const struct ksym_events *events = options->events;
	const struct ksym_event *event = &events->list.at[index];
	struct ksym_stat_counter *counter =
		ksym_counts_add(&stat->counts, event->name, &event->attr);

	KSYM_TRY_ALLOC(counter);
	counter->cgroup = event->cgroup;
	if (options->pmu_filter && is_filtered_out(events, event, options->pmu_filter)) {
		counter->is_supported = false;
		counter->is_hidden = true;
	}
	if (event->pmu && event->pmu->is_core && ksym_pmus_are_hybrid(&events->pmus)) {
		size_t first = first_instance(events, index);

		counter->core_type = event->pmu->type;
		if (first != index)
			ksym_counts_join_siblings(&stat->counts, first, index);
	}
	return event->pmu && event->sysfs_name ? read_description(&stat->counts, event, counter)
					       : NULL;
}

static bool may_share_group(const struct ksym_event *a, const struct ksym_event *b)
{
	return a->attr.type != KSYM_TYPE_TOOL && b->attr.type != KSYM_TYPE_TOOL &&
	       (a->pmu == b->pmu || (!ksym_event_is_uncore(a) && !ksym_event_is_uncore(b)));
}

/* No group spans two uncore PMUs, or holds a tool event. Goes backwards, to see each as parsed. */
static void split_groups(struct ksym_events *events)
{
	for (size_t i = events->list.len; i--;) {
		struct ksym_event *event = &events->list.at[i];

		while (event->leader < i &&
		       !may_share_group(&events->list.at[event->leader], event))
			event->leader++;
	}
}

struct ksym_error *ksym_stat_plan(struct ksym_stat *stat)
{
	const struct ksym_stat_options *options = stat->options;
	struct ksym_events *events = options->events;

	stat->counts.aggregation = options->aggregation;
	stat->counts.no_scaling = options->no_scaling;
	if (options->pmu_filter)
		KSYM_TRY(check_pmu_filter(events, options->pmu_filter));
	stat->events_per_cgroup = events->list.len;
	if (options->cgroups)
		KSYM_TRY(ksym_events_for_each_cgroup(events, options->cgroups));
	KSYM_TRY(ksym_events_check_cgroups(events));
	split_groups(events);
	for (size_t i = 0; i < events->list.len; i++)
		KSYM_TRY(add_counter(stat, i));
	return NULL;
}

static bool is_merged(const struct ksym_stat *stat, size_t index)
{
	const struct ksym_stat_options *options = stat->options;
	const struct ksym_event *event = &options->events->list.at[index];

	return event->pmu && !options->no_merge && stat->counts.counters.at[index].is_supported &&
	       (!event->pmu->is_core || options->hybrid_merge);
}

/* The name as it was typed stands for all PMUs. A PMU that lacks the event keeps its own row. */
static struct ksym_error *merge_counter(struct ksym_stat *stat, size_t index)
{
	const struct ksym_event *events = stat->options->events->list.at, *event = &events[index];
	struct ksym_stat_counter *counter = &stat->counts.counters.at[index];
	bool lost_kernel = event->attr.exclude_kernel && !event->terms.names_levels &&
			   !stat->options->all_user;
	bool is_bare = !*event->modifiers && !ksym_ends_with(event->typed, "/");

	for (size_t i = 0; i < index && counter->merged_into == index; i++) {
		if (are_instances(&events[i], event) && is_merged(stat, i))
			counter->merged_into = i;
	}
	if (strstr(event->typed, "name="))
		return NULL;
	counter->name = ksym_arena_printf(&stat->counts.arena, "%s%s", event->typed,
					  !lost_kernel ? ""
					  : is_bare    ? ":u"
						       : "u");
	return counter->name ? NULL : ksym_error_nomem();
}

static struct ksym_error *list_cpus(struct ksym_stat *stat)
{
	const struct ksym_stat_options *options = stat->options;
	const struct ksym_target *target = &stat->target;
	bool needs_topology = options->aggregation > KSYM_AGGREGATE_ALL &&
			      options->aggregation != KSYM_PER_THREAD;

	ksym_vec_for_each(counter, &stat->counts.counters)
		needs_topology |= counter->per_package;
	ksym_vec_for_each(cpu, target->is_cpu_wide ? &target->cpus : &target->online) {
		struct ksym_cpu_topology topology = { .cpu = *cpu };

		if (needs_topology)
			ksym_cpu_topology_read(options->events->system, options->cache_level,
					       &topology);
		KSYM_TRY_ALLOC(ksym_vec_push(&stat->counts.cpus, topology));
	}
	return NULL;
}

static struct ksym_error *list_threads(struct ksym_stat *stat)
{
	const struct ksym_stat_options *options = stat->options;
	struct ksym_sysfs_value comm;

	ksym_vec_for_each(tid, &stat->target.threads) {
		struct ksym_stat_thread thread = { .tid = *tid };

		if (*tid > 0 && ksym_sysfs_value_read(&comm, "%s/%d/comm",
						      options->events->system->procfs, *tid))
			snprintf(thread.comm, sizeof(thread.comm), "%.15s", comm.text);
		KSYM_TRY_ALLOC(ksym_vec_push(&stat->counts.threads, thread));
	}
	return NULL;
}

struct ksym_error *ksym_stat_arrange(struct ksym_stat *stat)
{
	const struct ksym_events *events = stat->options->events;

	for (size_t i = 0; i < events->list.len; i++) {
		struct ksym_stat_counter *counter = &stat->counts.counters.at[i];

		/* The kernel may have accepted only user code. */
		counter->name = events->list.at[i].name;
		counter->attr = events->list.at[i].attr;
		if (is_merged(stat, i))
			KSYM_TRY(merge_counter(stat, i));
		/* The row of cycles stays, and shows that the machine has no PMU. */
		if (!counter->is_supported && ksym_stat_is_optional(stat, i) &&
		    !ksym_streq(events->list.at[i].typed, "cpu-cycles"))
			counter->is_hidden = true;
	}
	KSYM_TRY(list_cpus(stat));
	KSYM_TRY(list_threads(stat));
	return ksym_counts_arrange(&stat->counts);
}
