// SPDX-License-Identifier: MIT
#include "event/fds.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "event/internal.h"

enum {
	SPARE_DESCRIPTORS = 1024, /* for whatever else the program opens */
	SPARE_PER_CPU = 5,	  /* likewise, such as the module monitor's events */
	MAX_READ_SIZE = 16 << 10, /* the kernel refuses a group that would read as more */
};

struct opener {
	struct ksym_event_fds *counters;
	struct ksym_events *events;
	const struct ksym_target *target;
	size_t group_start, group_end; /* the counters of the latest leader */
	int cgroup_fd;		       /* or -1 */
	bool may_fall_back;
};

bool ksym_reserve_descriptors(size_t count)
{
	rlim_t wanted = count + SPARE_DESCRIPTORS;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= wanted ||
	    !setrlimit(RLIMIT_NOFILE, &(struct rlimit){ wanted, KSYM_MAX(wanted, limit.rlim_max) }))
		return true;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	return 2 * count < limit.rlim_max;
}

static void close_from(struct ksym_event_fds *counters, size_t first)
{
	while (counters->len > first)
		close(counters->at[--counters->len].fd);
}

static bool went_offline(const struct ksym_system *system, int cpu)
{
	int64_t online;

	return ksym_read_number(&online, "%s/devices/system/cpu/cpu%d/online", system->sysfs,
				cpu) &&
	       !online;
}

static int open_fd(struct ksym_event_fds *counters, const struct ksym_system *system,
		   struct perf_event_attr attr, const struct ksym_open_request *request,
		   struct ksym_event_fd counter)
{
	counter.is_backward = attr.write_backward;
	counter.fd = system->open_event(system->context, &attr, request);
	if (counter.fd < 0)
		return -counter.fd;
	ioctl(counter.fd, PERF_EVENT_IOC_ID, &counter.id);
	if (ksym_vec_push(counters, counter))
		return 0;
	close(counter.fd);
	return ENOMEM;
}

int ksym_event_fds_open_one(struct ksym_event_fds *counters, const struct ksym_system *system,
			    struct perf_event_attr attr, int tid, int cpu, int group_fd)
{
	return open_fd(counters, system, attr, &(struct ksym_open_request){ tid, cpu, group_fd },
		       (struct ksym_event_fd){ .cpu = cpu, .tid = tid });
}

/* These return 0 or an errno value. A thread that has gone, or an offline CPU, is no failure. */
static int open_one(struct opener *opener, size_t index, int cpu, int tid, int group_fd)
{
	const struct ksym_system *system = opener->events->system;
	const struct ksym_event *event = &opener->events->list.at[index];
	struct ksym_open_request request = { .pid = tid, .cpu = cpu, .group_fd = group_fd };
	int code;

	if (opener->cgroup_fd >= 0) {
		request.pid = opener->cgroup_fd;
		request.flags = PERF_FLAG_PID_CGROUP;
	}
	code = open_fd(opener->counters, system, event->attr, &request,
		       (struct ksym_event_fd){ .cpu = cpu,
					       .tid = tid,
					       .event = (uint32_t)index,
					       .ring_size = event->ring_size });
	if (code == ESRCH || (code == ENODEV && went_offline(system, cpu)) ||
	    ksym_numbers_has(&opener->target->offline, cpu))
		return 0;
	return code;
}

/* A group counts only where all of its members can. */
static bool group_fits_cpu(const struct ksym_events *events, size_t leader, int cpu)
{
	for (size_t i = leader; i < events->list.len && events->list.at[i].leader == leader; i++) {
		const struct ksym_pmu *pmu = events->list.at[i].pmu;

		if (cpu >= 0 && pmu && pmu->cpus.len && !ksym_numbers_has(&pmu->cpus, cpu))
			return false;
	}
	return true;
}

static int open_on_cpus(struct opener *opener, size_t index, const struct ksym_numbers *cpus)
{
	const struct ksym_target *target = opener->target;
	bool tracks = opener->events->list.at[index].is_tracking;

	ksym_vec_for_each(cpu, cpus) {
		if (!group_fits_cpu(opener->events, index, *cpu))
			continue;
		ksym_vec_for_each(tid, tracks ? &target->tracked_threads : &target->threads) {
			int code = open_one(opener, index, *cpu, *tid, -1);

			if (code)
				return code;
		}
	}
	return 0;
}

/* A target may be opened thread by thread, but each CPU needs only one descriptor. */
static int open_cpu_wide(struct opener *opener, size_t index)
{
	int code = 0;

	ksym_vec_for_each(counter, opener->counters) {
		if (counter->event == index)
			return 0;
	}
	ksym_vec_for_each(cpu, &opener->target->online)
		code = code ?: open_one(opener, index, *cpu, -1, -1);
	return code;
}

static int open_leader(struct opener *opener, size_t index)
{
	const struct ksym_target *target = opener->target;
	bool tracks = opener->events->list.at[index].is_tracking;
	int code;

	if (opener->events->list.at[index].is_cpu_wide &&
	    (!target->is_cpu_wide || target->names_cpus))
		return open_cpu_wide(opener, index);
	code = open_on_cpus(opener, index, tracks ? &target->online : &target->cpus);
	return code || (!tracks && (target->names_cpus || target->is_per_thread))
		       ? code
		       : open_on_cpus(opener, index, &target->offline);
}

static int open_member(struct opener *opener, size_t index)
{
	int code = 0;

	for (size_t i = opener->group_start; !code && i < opener->group_end; i++) {
		struct ksym_event_fd leader = opener->counters->at[i];

		code = open_one(opener, index, leader.cpu, leader.tid, leader.fd);
	}
	return code;
}

static struct ksym_error *open_cgroup(const struct ksym_system *system, const char *name, int *fd)
{
	KSYM_AUTO(ksym_freep) char *path = NULL;
	struct ksym_sysfs_value root;

	KSYM_TRY(ksym_find_cgroup_root(system, &root));
	KSYM_TRY_ALLOC(path = ksym_format("%s/%s", root.text, name));
	*fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return *fd < 0 ? ksym_error_os(errno, "cgroup %s", path) : NULL;
}

/*
 * A member of a weak group leaves it, and takes the later members along. Topdown metrics
 * cannot count without their leader.
 */
static bool leave_group(struct ksym_events *events, size_t index)
{
	struct ksym_event *event = &events->list.at[index];
	size_t leader = event->leader;

	if (leader == index || !event->terms.weak_group || event->terms.leader_samples ||
	    ksym_is_topdown_metric(events, event))
		return false;
	event->attr.disabled = 1;
	event->attr.enable_on_exec = events->list.at[leader].attr.enable_on_exec;
	event->attr.read_format |= events->list.at[leader].attr.read_format & PERF_FORMAT_GROUP;
	for (struct ksym_event *later = event; later <= ksym_vec_last(&events->list); later++) {
		if (later->leader == leader && !ksym_is_topdown_metric(events, later))
			later->leader = index;
	}
	return true;
}

static struct ksym_error *open_event(struct opener *opener, size_t index,
				     struct ksym_fallback *fallback, struct ksym_log *log)
{
	struct ksym_event *event = &opener->events->list.at[index];
	KSYM_AUTO(ksym_closep) int cgroup_fd = -1;
	size_t first = opener->counters->len;
	int code;

	if (event->cgroup && *event->cgroup)
		KSYM_TRY(open_cgroup(opener->events->system, event->cgroup, &cgroup_fd));
	opener->cgroup_fd = cgroup_fd;

	ksym_fallback_begin(fallback, event);
	while ((code = event->leader == index ? open_leader(opener, index)
					      : open_member(opener, index))) {
		close_from(opener->counters, first);
		if (opener->may_fall_back && code == EACCES && event->is_cpu_wide) {
			ksym_warn(log,
				  "%s sees only the target, as this user may not watch whole CPUs",
				  event->name);
			event->is_cpu_wide = false;
			continue;
		}
		if (opener->may_fall_back && code == EINVAL && leave_group(opener->events, index))
			continue;
		if (!opener->may_fall_back || !ksym_fallback_next(fallback, event, code))
			return ksym_fallback_explain(fallback, event, code);
	}

	if (event->leader == index) {
		opener->group_start = first;
		opener->group_end = opener->counters->len;
	}
	return ksym_fallback_accept(fallback, event, log);
}

struct ksym_error *ksym_event_fds_add(struct ksym_event_fds *counters, struct ksym_events *events,
				      const struct ksym_target *target, bool may_fall_back,
				      struct ksym_log *log)
{
	struct opener opener = { counters, events, target, .may_fall_back = may_fall_back };
	struct ksym_fallback fallback = { .events = events, .target = target };
	size_t first = counters->len, cpus = target->online.len + target->offline.len;
	struct ksym_error *err = NULL;

	/* Twice those that are open leaves room for the caller's own of each thread or CPU. */
	ksym_reserve_descriptors(
		2 * first +
		cpus * (events->list.len * target->tracked_threads.len + SPARE_PER_CPU));
	for (size_t i = 0; !err && i < events->list.len; i++)
		err = open_event(&opener, i, &fallback, log);
	if (err)
		close_from(counters, first);
	return err;
}

struct ksym_error *ksym_event_fds_add_event(struct ksym_event_fds *counters,
					    struct ksym_events *events, size_t index, size_t first,
					    const struct ksym_target *target, struct ksym_log *log)
{
	struct opener opener = { counters, events, target, first, first, .may_fall_back = true };
	struct ksym_fallback fallback = { .events = events, .target = target };

	while (opener.group_end < counters->len &&
	       counters->at[opener.group_end].event == events->list.at[index].leader)
		opener.group_end++;
	return open_event(&opener, index, &fallback, log);
}

struct ksym_error *ksym_event_fds_check(const struct ksym_event_fds *counters,
					const struct ksym_events *events)
{
	bool has_tracker = false;

	ksym_vec_for_each(counter, counters) {
		const struct ksym_event *event = &events->list.at[counter->event];

		if (!event->is_tracking && !event->is_cpu_wide)
			return NULL;
		has_tracker |= event->is_tracking;
	}
	if (!has_tracker)
		return ksym_error_coded(ESRCH, "the target has exited");
	return ksym_error_coded(ENODEV, "event '%s' does not count on any of the chosen CPUs",
				events->list.at[0].name);
}

struct ksym_error *ksym_event_fds_open(struct ksym_event_fds *counters, struct ksym_events *events,
				       const struct ksym_target *target, struct ksym_log *log)
{
	KSYM_TRY(ksym_event_fds_add(counters, events, target, true, log));
	return ksym_event_fds_check(counters, events);
}

void ksym_event_fd_retire(struct ksym_event_fd *counter)
{
	if (!counter->is_retired)
		ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
	counter->is_retired = true;
}

void ksym_event_fds_close(struct ksym_event_fds *counters)
{
	close_from(counters, 0);
	ksym_vec_free(counters);
}

struct ksym_error *ksym_event_fds_set_filters(const struct ksym_event_fds *counters,
					      const struct ksym_events *events)
{
	ksym_vec_for_each(counter, counters) {
		const struct ksym_event *event = &events->list.at[counter->event];

		if (event->filter && ioctl(counter->fd, PERF_EVENT_IOC_SET_FILTER, event->filter))
			return ksym_error_os(errno,
					     "event '%s': the kernel refuses the filter '%s'",
					     event->name, event->filter);
	}
	return NULL;
}

void ksym_event_fds_enable(const struct ksym_event_fds *counters, const struct ksym_events *events,
			   bool tracker, bool enable)
{
	for (size_t i = 0; i < counters->len; i++) {
		bool reverse = enable && events->starts_in_reverse;
		const struct ksym_event_fd *counter =
			&counters->at[reverse ? counters->len - 1 - i : i];
		const struct ksym_event *event = &events->list.at[counter->event];

		if (event->is_tracking == tracker && event->leader == counter->event &&
		    !counter->is_retired)
			ioctl(counter->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
			      0);
	}
}

struct ksym_error *ksym_event_fds_read(const struct ksym_event_fds *counters,
				       const struct ksym_events *events, size_t event,
				       struct ksym_event_reading *out)
{
	uint64_t format = events->list.at[event].attr.read_format;
	size_t position = format & PERF_FORMAT_GROUP ? event - events->list.at[event].leader : 0;
	size_t stride = 1 + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST);
	uint64_t words[MAX_READ_SIZE / sizeof(uint64_t)];

	*out = (struct ksym_event_reading){ 0 };
	ksym_vec_for_each(counter, counters) {
		/* The value or the group's size, then the times, then the values of a group. */
		const uint64_t *word = &words[1];
		ssize_t size =
			counter->event == event ? read(counter->fd, words, sizeof(words)) : 0;

		if (size < 0)
			return ksym_error_os(errno, "event '%s'", events->list.at[event].name);
		if (!size) /* A pinned event that did not fit the PMU reads as empty. */
			continue;
		out->time_enabled += format & PERF_FORMAT_TOTAL_TIME_ENABLED ? *word++ : 0;
		out->time_running += format & PERF_FORMAT_TOTAL_TIME_RUNNING ? *word++ : 0;
		/* The members of a group whose CPU went offline are each on their own. */
		word += position < words[0] ? position * stride : 0;
		/* In many kernels, such a member reads its former leader. */
		if ((format & PERF_FORMAT_GROUP) && (format & PERF_FORMAT_ID) && counter->id &&
		    word[1] != counter->id)
			continue;
		out->value += format & PERF_FORMAT_GROUP ? *word++ : words[0];
		out->lost += format & PERF_FORMAT_LOST ? word[stride - 2] : 0;
	}
	return NULL;
}
