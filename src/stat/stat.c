// SPDX-License-Identifier: MIT
#include "stat/internal.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#define NSEC_PER_MSEC UINT64_C(1000000)
#define NEVER UINT64_MAX
/* How often running tasks are looked up, since no descriptor tells when a thread has exited. */
#define EXIT_CHECK_PERIOD (20 * NSEC_PER_MSEC)
/* Nor does any tell that a CPU is back. Each look adds to the counts, so they are rare until one
 * goes. */
#define CPU_CHECK_PERIOD (1000 * NSEC_PER_MSEC)
#define OFFLINE_CPU_CHECK_PERIOD (50 * NSEC_PER_MSEC)

/* The times of ksym_now_ns() at which something is due in a run. */
struct schedule {
	uint64_t start, delay_end, interval_end, timeout, exit_check, cpu_check;
	uint64_t elapsed_before; /* the current interval */
	unsigned int intervals;
	bool has_timed_out, is_over;
};

static struct ksym_error *add_all_threads(const struct ksym_system *system,
					  struct ksym_target *target)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers pids = { 0 };

	target->is_cpu_wide = false;
	target->cpus.len = target->threads.len = 0;
	KSYM_TRY_ALLOC(ksym_numbers_add(&target->cpus, -1));
	KSYM_TRY(ksym_numbers_from_dir(&pids, "%s", system->procfs));
	ksym_vec_for_each(pid, &pids)
		KSYM_TRY(ksym_numbers_from_dir(&target->threads, "%s/%d/task", system->procfs,
					       *pid));
	return NULL;
}

static struct ksym_error *resolve_target(struct ksym_stat *stat)
{
	const struct ksym_stat_options *options = stat->options;
	struct ksym_target_spec spec = options->target;
	struct ksym_error *err;

	/* Each run has a new workload, whose pid it fills in. */
	spec.any_cpu = true;
	err = ksym_target_resolve(options->events->system, &spec, options->workload ? 1 : 0,
				  &stat->target);
	if (err && ksym_error_code(err) == ENODEV) {
		KSYM_AUTO(ksym_error_freep) struct ksym_error *offline = err;

		return ksym_error_coded(EOPNOTSUPP, "%s", ksym_error_message(offline));
	}
	return err || !options->all_threads
		       ? err
		       : add_all_threads(options->events->system, &stat->target);
}

static sigset_t only_sigchld(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	return set;
}

struct ksym_error *ksym_stat_new(const struct ksym_stat_options *options, struct ksym_stat **out)
{
	KSYM_AUTO(ksym_stat_freep) struct ksym_stat *stat = calloc(1, sizeof(*stat));
	sigset_t child_signal = only_sigchld();

	KSYM_TRY_ALLOC(stat);
	stat->options = options;
	stat->control = KSYM_CONTROL_INIT;
	stat->hotplug.system = options->events->system;
	stat->event_fd = -1;
	stat->child_signals = signalfd(-1, &child_signal, SFD_CLOEXEC | SFD_NONBLOCK);
	if (stat->child_signals < 0)
		return ksym_error_os(errno, "cannot wait for signals");
	getrlimit(RLIMIT_NOFILE, &stat->descriptor_limit);
	KSYM_TRY(ksym_eventfd_new(&stat->event_fd));
	if (options->control)
		KSYM_TRY(ksym_control_open(&stat->control, options->control));
	KSYM_TRY(resolve_target(stat));
	KSYM_TRY(ksym_stat_plan(stat));
	*out = KSYM_TAKE(stat);
	return NULL;
}

void ksym_stat_free(struct ksym_stat *stat)
{
	ksym_event_fds_close(&stat->fds);
	ksym_hotplug_free(&stat->hotplug);
	ksym_counts_free(&stat->counts);
	ksym_target_free(&stat->target);
	ksym_control_close(&stat->control);
	ksym_closep(&stat->event_fd);
	ksym_closep(&stat->child_signals);
	free(stat);
}

struct ksym_counts *ksym_stat_counts(struct ksym_stat *stat)
{
	return &stat->counts;
}

void ksym_stat_stop(struct ksym_stat *stat)
{
	stat->wants_stop = true;
	ksym_eventfd_signal(stat->event_fd);
}

static void update_elapsed(struct ksym_stat *stat)
{
	uint64_t now = ksym_now_ns();

	stat->elapsed += stat->is_enabled ? now - stat->enabled_at : 0;
	stat->enabled_at = now;
}

static void switch_counters(struct ksym_stat *stat, bool enable)
{
	update_elapsed(stat);
	ksym_tool_counters_update(stat, stat->is_enabled);
	ksym_stat_enable(stat, enable, false);
	stat->is_enabled = enable;
	stat->options->on_switch(stat->options->context, enable);
}

static void start_schedule(const struct ksym_stat_options *options, struct schedule *schedule)
{
	schedule->start = ksym_now_ns();
	schedule->delay_end = schedule->interval_end = schedule->timeout = NEVER;
	if (options->interval_ms)
		schedule->interval_end = schedule->start + options->interval_ms * NSEC_PER_MSEC;
	if (options->timeout_ms)
		schedule->timeout = schedule->start + options->timeout_ms * NSEC_PER_MSEC;
}

static void obey_control(struct ksym_stat *stat, struct schedule *schedule)
{
	enum ksym_control_command command;

	while (stat->control.commands >= 0 && (command = ksym_control_next(&stat->control))) {
		if (command == KSYM_CONTROL_CLOSED) {
			ksym_control_close(&stat->control);
			return;
		}
		if (command == KSYM_CONTROL_ENABLE || command == KSYM_CONTROL_DISABLE)
			switch_counters(stat, command == KSYM_CONTROL_ENABLE);
		else if (command == KSYM_CONTROL_STOP)
			schedule->is_over = true;
		else if (command != KSYM_CONTROL_PING)
			ksym_warn(stat->options->log, "--control: stat has no command '%s'",
				  stat->control.line);
		ksym_control_acknowledge(&stat->control);
	}
}

/* A process lives on after its first thread has exited. */
static bool is_alive(const struct ksym_stat *stat, int id, bool is_process)
{
	struct ksym_sysfs_value status;

	return ksym_sysfs_value_read(&status, "%s/%d/status", stat->options->events->system->procfs,
				     id) &&
	       (!strstr(status.text, "\nState:\tZ") ||
		(is_process && ksym_status_field(&status, "Threads:") > 1));
}

static bool has_live_task(const struct ksym_stat *stat)
{
	ksym_vec_for_each(pid, &stat->target.whole_processes) {
		if (is_alive(stat, *pid, true))
			return true;
	}
	ksym_vec_for_each(tid, &stat->target.threads) {
		if (is_alive(stat, *tid, false))
			return true;
	}
	return false;
}

/* The kernel ends a CPU's counters when it goes offline, also for a suspend. */
static struct ksym_error *follow_cpus(struct ksym_stat *stat, struct schedule *schedule)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers arrived = { 0 };
	bool awaits;

	if (!stat->target.is_cpu_wide)
		return NULL;
	KSYM_TRY(ksym_hotplug_check(&stat->hotplug, &arrived, &awaits));
	ksym_vec_for_each(cpu, &arrived) {
		KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

		if (stat->options->target.cpus && !ksym_numbers_has(&stat->target.cpus, *cpu))
			continue;
		err = ksym_stat_reopen_cpu(stat, *cpu);
		if (err)
			ksym_warn(stat->options->log, "CPU %d came online, but is not counted: %s",
				  *cpu, ksym_error_message(err));
		else
			ksym_warn(stat->options->log,
				  "CPU %d was offline; its counts lack up to 1 s from its return",
				  *cpu);
	}
	schedule->cpu_check =
		ksym_now_ns() + (awaits ? OFFLINE_CPU_CHECK_PERIOD : CPU_CHECK_PERIOD);
	return NULL;
}

static struct ksym_error *end_interval(struct ksym_stat *stat, struct schedule *schedule)
{
	ksym_counts_sum(&stat->counts, true, stat->elapsed - schedule->elapsed_before);
	schedule->elapsed_before = stat->elapsed;
	schedule->intervals++;
	return stat->options->on_interval(stat->options->context,
					  stat->enabled_at - schedule->start);
}

static struct ksym_error *do_due_work(struct ksym_stat *stat, struct schedule *schedule)
{
	const struct ksym_stat_options *options = stat->options;
	uint64_t now = ksym_now_ns(), period = options->interval_ms * NSEC_PER_MSEC;

	if (now >= schedule->delay_end) {
		switch_counters(stat, true);
		start_schedule(options, schedule);
	}
	if (now >= schedule->exit_check) {
		schedule->is_over |= !has_live_task(stat);
		schedule->exit_check = now + EXIT_CHECK_PERIOD;
	}
	if (now >= KSYM_MIN(schedule->cpu_check, schedule->interval_end))
		KSYM_TRY(follow_cpus(stat, schedule));
	schedule->has_timed_out = now >= schedule->timeout;
	schedule->is_over |= schedule->has_timed_out;
	if (now < schedule->interval_end || schedule->is_over)
		return NULL;

	/* The last interval ends with the run. */
	schedule->is_over = schedule->intervals + 1 == options->interval_count;
	if (schedule->is_over)
		return NULL;
	schedule->interval_end = now + period - (now - schedule->start) % period;
	update_elapsed(stat);
	KSYM_TRY(ksym_stat_read(stat));
	ksym_tool_counters_update(stat, stat->is_enabled);
	return end_interval(stat, schedule);
}

static void wait_for_work(const struct ksym_stat *stat, const struct schedule *schedule)
{
	struct pollfd sources[] = { { .fd = stat->event_fd, .events = POLLIN },
				    { .fd = stat->child_signals, .events = POLLIN },
				    { .fd = stat->control.commands, .events = POLLIN } };
	uint64_t check = KSYM_MIN(schedule->exit_check, schedule->cpu_check);
	uint64_t due = KSYM_MIN(KSYM_MIN(schedule->delay_end, schedule->interval_end),
				KSYM_MIN(schedule->timeout, check));
	uint64_t now = ksym_now_ns(), wait = due > now ? due - now : 0;
	struct timespec timeout = { (time_t)(wait / KSYM_NSEC_PER_SEC),
				    (long)(wait % KSYM_NSEC_PER_SEC) };
	struct signalfd_siginfo unused;

	if (ppoll(sources, ARRAY_SIZE(sources), due == NEVER ? NULL : &timeout, NULL) > 0 &&
	    sources[1].revents)
		TEMP_FAILURE_RETRY(read(stat->child_signals, &unused, sizeof(unused)));
}

static struct ksym_error *start_counting(struct ksym_stat *stat, struct schedule *schedule)
{
	const struct ksym_stat_options *options = stat->options;
	bool watches_tasks = !options->workload && (options->target.pids || options->target.tids);

	if (!stat->target.is_workload)
		ksym_tool_counters_update(stat, false);
	if (options->delay_ms)
		options->on_switch(options->context, false);
	else
		ksym_stat_enable(stat, true, true);
	stat->is_enabled = !options->delay_ms;
	start_schedule(options, schedule);
	stat->enabled_at = schedule->start;
	schedule->exit_check = watches_tasks ? schedule->start : NEVER;
	schedule->cpu_check = stat->target.is_cpu_wide ? schedule->start + CPU_CHECK_PERIOD : NEVER;
	if (options->delay_ms > 0) {
		schedule->delay_end = schedule->start + (uint64_t)options->delay_ms * NSEC_PER_MSEC;
		schedule->interval_end = schedule->timeout = NEVER;
	}
	return options->workload ? ksym_workload_start(&stat->workload, -1) : NULL;
}

static struct ksym_error *count(struct ksym_stat *stat, struct schedule *schedule)
{
	if (stat->target.is_workload)
		stat->target.threads.at[0] = stat->workload.pid;
	if (stat->target.is_cpu_wide)
		KSYM_TRY(ksym_hotplug_start(&stat->hotplug, &stat->target.online));
	KSYM_TRY(ksym_stat_open(stat));
	if (!stat->is_arranged)
		KSYM_TRY(ksym_stat_arrange(stat));
	stat->is_arranged = true;

	KSYM_TRY(stat->options->on_open(stat->options->context));
	KSYM_TRY(start_counting(stat, schedule));
	while (!schedule->is_over && !stat->wants_stop) {
		wait_for_work(stat, schedule);
		if (ksym_workload_check_exit(&stat->workload))
			break;
		obey_control(stat, schedule);
		KSYM_TRY(do_due_work(stat, schedule));
	}
	update_elapsed(stat);
	ksym_stat_enable(stat, false, false);
	KSYM_TRY(ksym_stat_read(stat));
	return follow_cpus(stat, schedule);
}

static uint64_t time_between(struct timeval before, struct timeval after)
{
	return (uint64_t)((after.tv_sec - before.tv_sec) * 1000000 + after.tv_usec -
			  before.tv_usec) *
	       1000;
}

static void end_workload(struct ksym_stat *stat, const struct schedule *schedule)
{
	bool is_cut_short = !stat->workload.has_exited;
	struct rusage before, after;

	if (is_cut_short)
		ksym_tool_counters_update(stat, stat->is_enabled);
	getrusage(RUSAGE_CHILDREN, &before);
	ksym_workload_signal(&stat->workload, SIGTERM);
	stat->result.status = ksym_workload_reap(&stat->workload);
	getrusage(RUSAGE_CHILDREN, &after);

	if (is_cut_short && !schedule->has_timed_out)
		stat->result.status = 0;
	stat->result.has_cpu_times = stat->target.is_workload;
	stat->result.user_time = time_between(before.ru_utime, after.ru_utime);
	stat->result.system_time = time_between(before.ru_stime, after.ru_stime);
	if (!is_cut_short)
		ksym_tool_counters_update(stat, stat->is_enabled);
}

struct ksym_error *ksym_stat_run(struct ksym_stat *stat, struct ksym_stat_result *out)
{
	const struct ksym_stat_options *options = stat->options;
	KSYM_AUTO(ksym_event_fds_close)
	KSYM_UNUSED struct ksym_event_fds previous_run = ksym_stat_close(stat);
	sigset_t child_signal = only_sigchld(), blocked;
	struct schedule schedule = { 0 };
	struct ksym_error *err;

	stat->elapsed = 0;
	stat->result = (struct ksym_stat_result){ 0 };
	stat->workload = (struct ksym_workload){ 0 };
	if (options->workload)
		KSYM_TRY(ksym_workload_fork(&stat->workload, options->workload,
					    options->stdout_is_taken));
	/* The workload must not inherit a limit that an earlier run has raised. */
	if (options->workload)
		prlimit(stat->workload.pid, RLIMIT_NOFILE, &stat->descriptor_limit, NULL);
	/* A thread that waited for the workload would add its own wake-up to the elapsed time. */
	pthread_sigmask(SIG_BLOCK, &child_signal, &blocked);
	err = count(stat, &schedule);
	end_workload(stat, &schedule);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);

	if (!err && options->interval_ms)
		err = end_interval(stat, &schedule);
	if (!err)
		ksym_counts_sum(&stat->counts, false, stat->elapsed);
	*out = stat->result;
	return err;
}
