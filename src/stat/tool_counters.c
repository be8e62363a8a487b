// SPDX-License-Identifier: MIT
/* Counts the tool events, from the clock, procfs and sysfs. */
#include "stat/internal.h"

static bool is_cpu_time(const struct ksym_stat_counter *counter)
{
	return counter->attr.config == KSYM_TOOL_USER_TIME ||
	       counter->attr.config == KSYM_TOOL_SYSTEM_TIME;
}

/* The number of distinct sockets, dies or cores among the online CPUs. */
static struct ksym_error *count_parts(const struct ksym_stat *stat, enum ksym_aggregation part,
				      uint64_t *out)
{
	KSYM_AUTO(ksym_counts_free) struct ksym_counts parts = { .aggregation = part };

	ksym_vec_for_each(cpu, &stat->target.online) {
		KSYM_TRY_ALLOC(
			ksym_vec_push(&parts.cpus, (struct ksym_cpu_topology){ .cpu = *cpu }));
		ksym_cpu_topology_read(stat->options->events->system, 0,
				       ksym_vec_last(&parts.cpus));
	}
	KSYM_TRY(ksym_counts_arrange(&parts));
	*out = parts.aggregates.len;
	return NULL;
}

static struct ksym_error *read_constant(const struct ksym_stat *stat, enum ksym_tool_event event,
					uint64_t *out)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers present = { 0 };

	switch (event) {
	case KSYM_TOOL_NUM_CORES:
		return count_parts(stat, KSYM_PER_CORE, out);
	case KSYM_TOOL_NUM_DIES:
		return count_parts(stat, KSYM_PER_DIE, out);
	case KSYM_TOOL_NUM_PACKAGES:
		return count_parts(stat, KSYM_PER_SOCKET, out);
	case KSYM_TOOL_SMT_ON:
		KSYM_TRY(count_parts(stat, KSYM_PER_CORE, out));
		*out = *out < stat->target.online.len;
		return NULL;
	case KSYM_TOOL_NUM_CPUS:
		KSYM_TRY(ksym_cpu_list(stat->options->events->system, "present", &present));
		*out = present.len;
		return NULL;
	case KSYM_TOOL_NUM_CPUS_ONLINE:
		*out = stat->target.online.len;
		return NULL;
	default:
		*out = stat->target.is_cpu_wide;
		return NULL;
	}
}

struct ksym_error *ksym_tool_counter_open(struct ksym_stat *stat, struct ksym_stat_counter *counter)
{
	struct ksym_stat_reading reading = { .fd = -1 };

	if (is_cpu_time(counter) && counter->cgroup && *counter->cgroup)
		return ksym_error_coded(EOPNOTSUPP, "event '%s' cannot be counted for a cgroup",
					counter->name);
	counter->is_snapshot = counter->attr.config > KSYM_TOOL_SYSTEM_TIME;
	if (counter->is_snapshot)
		KSYM_TRY(read_constant(stat, (enum ksym_tool_event)counter->attr.config,
				       &reading.now.count));
	ksym_vec_for_each(cpu, &stat->target.cpus) {
		ksym_vec_for_each(tid, &stat->target.threads) {
			reading.cpu = *cpu;
			reading.tid = *tid;
			KSYM_TRY_ALLOC(ksym_vec_push(&counter->readings, reading));
			if (!is_cpu_time(counter))
				return NULL;
		}
	}
	return NULL;
}

/* The number in a field of a line, counted from 0, as nanoseconds. */
static uint64_t ticks_field(const char *line, int field)
{
	while (line && field--)
		line = strchr(line + 1, ' ');
	return line ? strtoull(line, NULL, 10) *
			       (KSYM_NSEC_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK))
		    : 0;
}

/* A line of /proc/stat is: cpuN user nice system idle iowait irq softirq. */
static uint64_t time_of_cpu(const struct ksym_blob *proc_stat, int cpu, bool in_kernel)
{
	const char *line;
	char label[32];

	snprintf(label, sizeof(label), "\ncpu%d ", cpu);
	line = proc_stat->data ? strstr((const char *)proc_stat->data, label) : NULL;
	return in_kernel ? ticks_field(line, 3) + ticks_field(line, 6) + ticks_field(line, 7)
			 : ticks_field(line, 1) + ticks_field(line, 2);
}

static uint64_t time_of_task(const struct ksym_stat *stat, int tid, bool in_kernel)
{
	enum {
		USER_TIME = 12, /* counted from the ')' after the name */
		CHILDREN_USER_TIME = 14
	};
	const char *procfs = stat->options->events->system->procfs, *line;
	struct ksym_sysfs_value text;

	if (stat->result.has_cpu_times)
		return in_kernel ? stat->result.system_time : stat->result.user_time;
	if (stat->target.is_workload
		    ? !ksym_sysfs_value_read(&text, "%s/%d/stat", procfs, tid)
		    : !ksym_sysfs_value_read(&text, "%s/%d/task/%d/stat", procfs, tid, tid))
		return 0;
	line = strrchr(text.text, ')');
	return ticks_field(line, USER_TIME + in_kernel) +
	       (stat->target.is_workload ? ticks_field(line, CHILDREN_USER_TIME + in_kernel) : 0);
}

static void update_cpu_time(const struct ksym_stat *stat, struct ksym_stat_counter *counter,
			    bool counted)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob proc_stat = { 0 };
	bool in_kernel = counter->attr.config == KSYM_TOOL_SYSTEM_TIME;

	if (stat->target.is_cpu_wide)
		ksym_error_free(ksym_load_text(&proc_stat, "%s/stat",
					       stat->options->events->system->procfs));
	ksym_vec_for_each(reading, &counter->readings) {
		uint64_t time = stat->target.is_cpu_wide
					? time_of_cpu(&proc_stat, reading->cpu, in_kernel)
					: time_of_task(stat, reading->tid, in_kernel);

		if (time <= reading->last_seen)
			continue;
		reading->now.count += counted ? time - reading->last_seen : 0;
		reading->last_seen = time;
	}
}

void ksym_tool_counters_update(struct ksym_stat *stat, bool counted)
{
	ksym_vec_for_each(counter, &stat->counts.counters) {
		if (counter->attr.type != KSYM_TYPE_TOOL)
			continue;
		if (is_cpu_time(counter))
			update_cpu_time(stat, counter, counted);
		ksym_vec_for_each(reading, &counter->readings) {
			reading->now.enabled = reading->now.running = stat->elapsed;
			if (counter->attr.config == KSYM_TOOL_DURATION_TIME)
				reading->now.count = stat->elapsed;
		}
	}
}
