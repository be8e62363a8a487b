// SPDX-License-Identifier: MIT
/* Opens, enables and reads the kernel's counters. */
#include <sched.h>
#include <sys/ioctl.h>

#include "stat/internal.h"

enum {
	MAX_READ_WORDS = (16 << 10) / sizeof(uint64_t), /* the kernel allows no larger group */
	READ_ATTEMPTS = 10000,
};

static bool has_members(const struct ksym_events *events, size_t index)
{
	for (size_t i = index + 1; i < events->list.len; i++) {
		if (events->list.at[i].leader == index)
			return true;
	}
	return false;
}

static void configure(const struct ksym_stat *stat, size_t index, bool is_cpu_wide)
{
	const struct ksym_stat_options *options = stat->options;
	struct ksym_event *event = &options->events->list.at[index];
	struct perf_event_attr *attr = &event->attr;
	bool is_leader = event->leader == index;

	attr->size = attr->size ?: PERF_ATTR_SIZE_VER7;
	attr->sample_period = attr->freq = 0;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	/*
	 * One read gives a group's counts of the same instant. A CPU's members go without the flag:
	 * in many kernels they would read their former leader once the CPU has been offline.
	 */
	if (is_leader ? has_members(options->events, index) : !is_cpu_wide)
		attr->read_format |= PERF_FORMAT_GROUP;
	attr->inherit = event->terms.inherit || (!options->no_inherit && !event->terms.no_inherit);
	attr->disabled = is_leader;
	attr->enable_on_exec =
		is_leader && !is_cpu_wide && stat->target.is_workload && !options->delay_ms;
	if (options->all_user || options->all_kernel) {
		attr->exclude_kernel = options->all_user;
		attr->exclude_user = options->all_kernel;
	}
}

/* The first member leads in place of a leader that cannot count. */
static void leave_group(struct ksym_events *events, size_t index)
{
	size_t successor = 0;

	for (size_t i = index + 1; i < events->list.len; i++) {
		if (events->list.at[i].leader != index)
			continue;
		successor = successor ?: i;
		events->list.at[i].leader = successor;
	}
}

static size_t first_descriptor(const struct ksym_event_fds *fds, size_t event)
{
	size_t at = fds->len;

	while (at && fds->at[at - 1].event >= event)
		at--;
	return at;
}

static struct ksym_error *open_counter(struct ksym_stat *stat, size_t index)
{
	struct ksym_events *events = stat->options->events;
	struct ksym_stat_counter *counter = &stat->counts.counters.at[index];
	const struct ksym_event *event = &events->list.at[index];
	struct ksym_target target = stat->target;
	size_t first = stat->fds.len;
	int no_thread = -1;

	if (event->attr.type == KSYM_TYPE_TOOL)
		return ksym_tool_counter_open(stat, counter);
	/* An uncore PMU knows no tasks, so it counts all that happens while they run. */
	if (ksym_event_is_uncore(event) && !target.is_cpu_wide) {
		if (stat->counts.aggregation == KSYM_PER_THREAD)
			return ksym_error_coded(EOPNOTSUPP, "event '%s': its PMU knows no threads",
						event->name);
		target.cpus = target.online;
		target.threads = (struct ksym_numbers){ &no_thread, 1 };
		target.is_cpu_wide = true;
	}

	configure(stat, index, target.is_cpu_wide);
	KSYM_TRY(ksym_event_fds_add_event(&stat->fds, events, index,
					  first_descriptor(&stat->fds, event->leader), &target,
					  NULL));
	for (const struct ksym_event_fd *fd = stat->fds.at + first; first < stat->fds.len;
	     first++, fd++) {
		struct ksym_stat_reading reading = { .cpu = fd->cpu, .tid = fd->tid, .fd = fd->fd };

		KSYM_TRY_ALLOC(ksym_vec_push(&counter->readings, reading));
	}
	return NULL;
}

static bool means_not_supported(const struct ksym_stat *stat, size_t index, int code)
{
	const struct ksym_event *event = &stat->options->events->list.at[index];

	/* Every kernel has these, so the cgroup is at fault. */
	if (code == ENOENT && event->cgroup && *event->cgroup &&
	    (event->attr.type == PERF_TYPE_SOFTWARE || event->tracepoint))
		return false;
	if (code == EACCES || code == EPERM || code == EBUSY)
		return ksym_stat_is_optional(stat, index);
	return code == EINVAL || code == ENOENT || code == ENXIO || code == ENODEV ||
	       code == EOPNOTSUPP;
}

struct ksym_event_fds ksym_stat_close(struct ksym_stat *stat)
{
	struct ksym_event_fds kept = stat->fds;

	kept.len = 0;
	ksym_vec_for_each(fd, &stat->fds) {
		if (stat->options->events->list.at[fd->event].tracepoint &&
		    (!kept.len || ksym_vec_last(&kept)->event != fd->event))
			kept.at[kept.len++] = *fd;
		else
			close(fd->fd);
	}
	stat->fds = (struct ksym_event_fds){ 0 };
	return kept;
}

struct ksym_error *ksym_stat_open(struct ksym_stat *stat)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *first_refusal = NULL;
	struct ksym_events *events = stat->options->events;
	const struct ksym_target *target = &stat->target;
	bool counts_any = !events->list.len;

	ksym_reserve_descriptors(events->list.len *
				 (KSYM_MAX(target->online.len, target->threads.len) + 1));
	for (size_t i = 0; i < events->list.len; i++) {
		struct ksym_stat_counter *counter = &stat->counts.counters.at[i];
		struct ksym_error *err;

		counter->readings.len = 0;
		err = counter->is_supported ? open_counter(stat, i) : NULL;
		if (err && !means_not_supported(stat, i, ksym_error_code(err)))
			return err;
		if (err) {
			ksym_detail(stat->options->log, "%s", ksym_error_message(err));
			if (ksym_error_code(err) == EINVAL && events->list.at[i].leader != i)
				ksym_warn(
					stat->options->log,
					"event '%s' may not fit into its group; with :W after the "
					"group, ksym splits it as needed",
					events->list.at[i].name);
			counter->is_supported = false;
			first_refusal = first_refusal ?: KSYM_TAKE(err);
			ksym_error_free(err);
		}
		if (!counter->is_supported)
			leave_group(events, i);
		counts_any |= counter->readings.len > 0;
	}

	if (counts_any)
		return ksym_event_fds_set_filters(&stat->fds, events);
	return ksym_error_coded(EOPNOTSUPP, "%s",
				first_refusal ? ksym_error_message(first_refusal)
				: target->is_cpu_wide
					? "their PMUs count on none of the chosen CPUs"
					: "the target has exited");
}

void ksym_stat_enable(struct ksym_stat *stat, bool enable, bool before_exec)
{
	ksym_vec_for_each(fd, &stat->fds) {
		const struct ksym_event *event = &stat->options->events->list.at[fd->event];

		if (event->leader == fd->event && !fd->is_retired &&
		    !(before_exec && event->attr.enable_on_exec))
			ioctl(fd->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	}
}

/* A group cannot be read at the instant when a task that inherits it starts or ends. */
static ssize_t read_words(int fd, uint64_t words[MAX_READ_WORDS])
{
	for (int attempt = 1;; attempt++) {
		ssize_t size = read(fd, words, MAX_READ_WORDS * sizeof(*words));

		if (size >= 0 || errno != ECHILD || attempt == READ_ATTEMPTS)
			return size < 0 ? size : size / (ssize_t)sizeof(*words);
		sched_yield();
	}
}

static void set_reading(struct ksym_stat_reading *reading, uint64_t count, const uint64_t times[2])
{
	const struct ksym_stat_value *carried = &reading->carried;

	reading->now =
		(struct ksym_stat_value){ carried->count + count, carried->enabled + times[0],
					  carried->running + times[1] };
}

/* The kernel gives the count or the group's size, the two times, and then a group's counts. */
static struct ksym_error *read_leader(struct ksym_stat *stat, size_t index,
				      struct ksym_stat_reading *own)
{
	const struct ksym_events *events = stat->options->events;
	uint64_t words[MAX_READ_WORDS];
	ssize_t count = read_words(own->fd, words), next = 3;

	if (count < 0)
		return ksym_error_os(errno, "cannot read event '%s'", events->list.at[index].name);
	if (count < 3) /* A pinned event that got no counter reads as empty. */
		return NULL;
	if (!(events->list.at[index].attr.read_format & PERF_FORMAT_GROUP)) {
		set_reading(own, words[0], &words[1]);
		return NULL;
	}
	for (size_t i = index; i < events->list.len; i++) {
		struct ksym_stat_reading *member =
			events->list.at[i].leader == index
				? ksym_stat_reading_find(&stat->counts.counters.at[i], own->cpu,
							 own->tid)
				: NULL;
		uint64_t alone[MAX_READ_WORDS];

		if (member && next < count)
			set_reading(member, words[next++], &words[1]);
		/* The members of a group whose CPU went offline are each on their own. */
		else if (member && read_words(member->fd, alone) == 3)
			set_reading(member, alone[0], &alone[1]);
	}
	return NULL;
}

struct ksym_error *ksym_stat_read(struct ksym_stat *stat)
{
	const struct ksym_events *events = stat->options->events;

	for (size_t i = 0; i < events->list.len; i++) {
		if (events->list.at[i].leader != i ||
		    events->list.at[i].attr.type == KSYM_TYPE_TOOL)
			continue;
		ksym_vec_for_each(reading, &stat->counts.counters.at[i].readings)
			KSYM_TRY(read_leader(stat, i, reading));
	}
	return NULL;
}

/* An uncore PMU moves its counters to another CPU by itself. */
static bool ends_with_cpu(const struct ksym_event *event)
{
	return event->attr.type != KSYM_TYPE_TOOL && !ksym_event_is_uncore(event);
}

struct ksym_error *ksym_stat_reopen_cpu(struct ksym_stat *stat, int cpu)
{
	KSYM_AUTO(ksym_event_fds_close) struct ksym_event_fds fresh = { 0 };
	struct ksym_events *events = stat->options->events;
	struct ksym_target one = stat->target;
	bool was_counted = false;

	one.cpus = (struct ksym_numbers){ &cpu, 1 };
	one.offline.len = 0;
	ksym_vec_for_each(fd, &stat->fds)
		was_counted |= fd->cpu == cpu;
	if (!was_counted)
		return ksym_error_new("it had no counters at the start");

	for (size_t i = 0; i < events->list.len; i++) {
		const struct ksym_event *event = &events->list.at[i];

		if (ends_with_cpu(event) &&
		    ksym_stat_reading_find(&stat->counts.counters.at[i], cpu, -1))
			KSYM_TRY(ksym_event_fds_add_event(&fresh, events, i,
							  first_descriptor(&fresh, event->leader),
							  &one, NULL));
	}
	KSYM_TRY(ksym_event_fds_set_filters(&fresh, events));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&stat->fds, stat->fds.len + fresh.len));

	ksym_vec_for_each(fd, &stat->fds) {
		if (fd->cpu == cpu && ends_with_cpu(&events->list.at[fd->event]))
			ksym_event_fd_retire(fd);
	}
	KSYM_TRY(ksym_stat_read(stat));
	ksym_event_fds_enable(&fresh, events, false, stat->is_enabled);
	ksym_vec_for_each(fd, &fresh) {
		struct ksym_stat_reading *reading =
			ksym_stat_reading_find(&stat->counts.counters.at[fd->event], cpu, -1);

		reading->fd = fd->fd;
		reading->carried = reading->now;
		stat->fds.at[stat->fds.len++] = *fd;
	}
	fresh.len = 0;
	return NULL;
}
