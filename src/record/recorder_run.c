// SPDX-License-Identifier: MIT
/*
 * The recorder's main loop: starts the events, drains the rings, and handles timers and commands.
 */
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "perfdata/encode.h"
#include "perfdata/sample_inline.h"
#include "record/files.h"
#include "record/internal.h"
#include "record/kcore.h"
#include "record/syscall_strings.h"

enum {
	/* Short, so that a file in a container is seen while its process still runs. */
	DEFAULT_FLUSH_MS = 100,
	HOTPLUG_MS = 100,
	HOTPLUG_SOON_MS = 10, /* while a CPU that was online is offline */
	WAKE_BATCH = 64,
};

/* What woke the loop, if not a counter of that index. */
enum {
	WAKE_EVENTFD = -1,
	WAKE_CONTROL = -2,
	WAKE_RING = -3, /* of a CPU that came later, or of the trigger */
};

struct run {
	struct ksym_recorder *recorder;
	struct ksym_writer_thread *writer_thread;
	int epoll;
	size_t live_counters; /* those whose tasks have not all exited */
	uint64_t started_at, next_switch_ms, next_hotplug_ms;
	uint64_t rescan_time; /* for the next batch */
	size_t next_toggle;
	uint64_t last_time; /* of any drained record, if the events may pause */
	bool is_enabled, overwrites;
};

static void notify(const struct ksym_recorder *recorder, enum ksym_recorder_event event)
{
	if (recorder->options->notify)
		recorder->options->notify(recorder->options->context, event, NULL);
}

static void enable(const struct ksym_recorder *recorder, bool tracker, bool on)
{
	/* A task that is being created can miss the first change, but is listed by the second. */
	for (int times = recorder->follows_threads ? 2 : 1; times; times--)
		ksym_event_fds_enable(&recorder->counters, recorder->options->events, tracker, on);
}

static struct ksym_error *wait_on(const struct run *run, int fd, int tag)
{
	struct epoll_event event = { .events = EPOLLIN | (tag == WAKE_RING ? EPOLLET : 0),
				     .data.fd = tag };

	return epoll_ctl(run->epoll, EPOLL_CTL_ADD, fd, &event)
		       ? ksym_error_os(errno, "cannot wait on descriptor %d", fd)
		       : NULL;
}

/* Whether the descriptor may outlive the target's tasks, and so does not keep a recording going. */
static bool is_auxiliary(const struct ksym_recorder *recorder, const struct ksym_event_fd *counter)
{
	const struct ksym_event *event = &recorder->options->events->list.at[counter->event];

	return event->is_tracking || event->is_cpu_wide;
}

/* A ring's wakeup reaches all of its descriptors, but each only while its own tasks live. */
static struct ksym_error *prepare_waiting(struct run *run)
{
	const struct ksym_recorder *recorder = run->recorder;

	run->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (run->epoll < 0)
		return ksym_error_os(errno, "epoll");
	KSYM_TRY(wait_on(run, recorder->event_fd, WAKE_EVENTFD));
	if (recorder->control.commands >= 0)
		KSYM_TRY(wait_on(run, recorder->control.commands, WAKE_CONTROL));

	for (size_t i = 0; i < recorder->counters.len; i++) {
		const struct ksym_event_fd *counter = &recorder->counters.at[i];
		const struct ksym_ring *ring = ksym_rings_find(&recorder->rings, counter);

		if (!ring || (counter->event && !is_auxiliary(recorder, counter) &&
			      ring->fd != counter->fd &&
			      !recorder->options->events->list.at[counter->event].pmu))
			continue;
		KSYM_TRY(wait_on(run, counter->fd, (int)i));
		run->live_counters += !is_auxiliary(recorder, counter);
	}
	ksym_vec_for_each(counter, &recorder->trigger.counters)
		KSYM_TRY(wait_on(run, counter->fd, WAKE_RING));
	return NULL;
}

static struct ksym_error *open_output(struct ksym_recorder *recorder)
{
	const struct ksym_recorder_options *options = recorder->options;
	struct ksym_destination *destination = &recorder->files.destination;

	KSYM_TRY(ksym_destination_open(destination, options->path, options->fd, options->kcore,
				       options->may_switch || options->stamp_names));
	return options->kcore ? ksym_kcore_copy(options->events->system, destination->temporary)
			      : NULL;
}

/* The tracking event starts first, so that no change is missed while /proc is read. */
static struct ksym_error *describe_tasks(struct ksym_recorder *recorder)
{
	struct ksym_target *target = &recorder->target;
	struct ksym_perf_sideband name = { PERF_RECORD_COMM, .pid = recorder->workload.pid,
					   .tid = recorder->workload.pid,
					   .comm.name = "ksym-exec" };

	if (!target->is_workload)
		enable(recorder, true, true);
	if (recorder->options->sampling.cgroups && !recorder->options->no_initial_cgroups)
		KSYM_TRY(ksym_files_describe_cgroups(&recorder->files));
	if (target->is_workload) {
		ksym_perf_sideband_encode(&recorder->header, &name, &recorder->files.tasks);
		return NULL;
	}
	if (recorder->follows_threads)
		KSYM_TRY(ksym_target_update(recorder->options->events->system, target));
	return ksym_files_synthesize(&recorder->files,
				     target->is_cpu_wide ? NULL : &target->processes);
}

/* Only this thread gets the priority. */
static struct ksym_error *become_realtime(unsigned int priority)
{
	struct sched_param param = { .sched_priority = (int)priority };

	if (priority && sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &param))
		return ksym_error_os(errno, "cannot take the real-time priority %u", priority);
	return NULL;
}

static struct ksym_error *start(struct run *run)
{
	struct ksym_recorder *recorder = run->recorder;
	const struct ksym_recorder_options *options = recorder->options;

	run->overwrites = ksym_events_overwrite(options->events);
	KSYM_TRY(prepare_waiting(run));
	KSYM_TRY(describe_tasks(recorder));
	if (options->syscall_strings)
		KSYM_TRY(ksym_syscall_strings_start(options->syscall_strings, &recorder->counters,
						    &recorder->target));
	KSYM_TRY(open_output(recorder));
	KSYM_TRY(become_realtime(options->realtime));
	KSYM_TRY(ksym_ring_readers_start(&recorder->readers, options->realtime));

	run->is_enabled = !options->sampling.starts_disabled;
	if (!recorder->target.is_workload && run->is_enabled)
		enable(recorder, false, true);
	if (!recorder->target.is_workload)
		ksym_event_fds_enable(&recorder->trigger.counters, options->switch_events, false,
				      true);
	if (options->workload)
		KSYM_TRY(ksym_workload_start(&recorder->workload, recorder->event_fd));
	run->started_at = ksym_now_ns();
	run->next_switch_ms = options->switch_ms ? options->switch_ms : UINT64_MAX;

	KSYM_TRY(ksym_writer_thread_new(&recorder->files, recorder->event_fd, &run->writer_thread));
	notify(recorder, KSYM_RECORDER_STARTED);
	if (options->sampling.starts_disabled)
		notify(recorder, KSYM_RECORDER_DISABLED);
	return NULL;
}

static uint64_t count_lost(const struct ksym_recorder *recorder)
{
	const struct ksym_events *events = recorder->options->events;
	struct ksym_event_reading reading;
	uint64_t lost = 0;

	for (size_t i = 0; i < events->list.len; i++) {
		ksym_error_free(ksym_event_fds_read(&recorder->counters, events, i, &reading));
		lost += reading.lost;
	}
	return lost;
}

/* Takes the time of the latest record from `offset` on. */
static void note_times(struct run *run, const struct ksym_buf *records, size_t offset)
{
	const struct ksym_perf_header *header = &run->recorder->header;
	struct ksym_perf_sideband sideband;
	struct ksym_perf_record record;

	while (ksym_next_record(records, &offset, &record)) {
		uint64_t time = 0;

		if (record.type == PERF_RECORD_SAMPLE)
			ksym_perf_sample_peek(header, &record, &time);
		else if (ksym_perf_sideband_decode(header, &record, &sideband))
			time = sideband.time;
		run->last_time = KSYM_MAX(run->last_time, time);
	}
}

/* Moves the rings' records to the writer thread. False if it takes no more. */
static bool drain(struct run *run, bool is_last)
{
	struct ksym_recorder *recorder = run->recorder;
	struct ksym_write_batch *batch = ksym_writer_thread_begin(run->writer_thread);
	size_t before = batch->records.len;
	bool has_fired = ksym_trigger_has_fired(&recorder->trigger);
	bool wants_switch = atomic_exchange(&recorder->wants_switch, false) || has_fired;

	/* The rings that are overwritten go first, so that the others have all their maps. */
	if (!run->overwrites || is_last || wants_switch || recorder->files.is_switching) {
		batch->drained_at = ksym_now_ns();
		ksym_rings_dump(&recorder->rings, &batch->records);
	}
	ksym_ring_readers_drain(&recorder->readers, &recorder->rings, &batch->records);
	ksym_fixup_apply(&recorder->fixup, &batch->records, before);
	if (recorder->options->control || recorder->options->toggles_ms.len > 2)
		note_times(run, &batch->records, before);
	batch->rescan_time = KSYM_MAX(batch->rescan_time, run->rescan_time);
	run->rescan_time = 0;
	batch->has_all_pieces = ksym_module_monitor_take(recorder->monitor, &batch->kernel_code);
	batch->wants_switch |= wants_switch;
	batch->is_last = is_last;
	batch->were_full = ksym_rings_were_full(&recorder->rings);
	if (is_last)
		batch->lost = count_lost(recorder);
	recorder->files.totals.wakeups += batch->records.len > before;
	return ksym_writer_thread_submit(run->writer_thread);
}

/* Keeps readers from pairing an event before the pause with one after it; see replay/gaps.h. */
static void mark_pause(struct run *run)
{
	const struct ksym_perf_header *header = &run->recorder->header;
	struct ksym_perf_sideband mark = { PERF_RECORD_LOST_SAMPLES,
					   .event = header->events.at[0] };

	if (!drain(run, false) || !run->last_time)
		return;
	mark.time = run->last_time + 1;
	ksym_perf_sideband_encode(header, &mark,
				  &ksym_writer_thread_begin(run->writer_thread)->records);
	ksym_writer_thread_submit(run->writer_thread);
}

static void toggle(struct run *run, bool on)
{
	bool pauses = run->is_enabled && !on;

	run->is_enabled = on;
	enable(run->recorder, false, on);
	if (pauses)
		mark_pause(run);
	notify(run->recorder, on ? KSYM_RECORDER_ENABLED : KSYM_RECORDER_DISABLED);
}

static void handle_control(struct run *run)
{
	struct ksym_recorder *recorder = run->recorder;
	struct ksym_control *control = &recorder->control;
	enum ksym_control_command command;

	while ((command = ksym_control_next(control))) {
		if (command == KSYM_CONTROL_CLOSED) {
			epoll_ctl(run->epoll, EPOLL_CTL_DEL, control->commands, NULL);
			return;
		}
		if (command == KSYM_CONTROL_ENABLE || command == KSYM_CONTROL_DISABLE)
			toggle(run, command == KSYM_CONTROL_ENABLE);
		else if (command == KSYM_CONTROL_STOP)
			recorder->wants_stop = true;
		else if (command == KSYM_CONTROL_UNKNOWN)
			ksym_warn(recorder->options->symbol_opts->log,
				  "--control: the command '%s' is not supported", control->line);
		ksym_control_acknowledge(control);
	}
}

/* Returns the milliseconds until the next check. */
static unsigned int check_cpus(struct run *run)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers arrived = { 0 };
	struct ksym_recorder *recorder = run->recorder;
	size_t known_rings = recorder->rings.len;
	bool awaits = false;

	ksym_error_free(ksym_hotplug_check(&recorder->hotplug, &arrived, &awaits));
	ksym_vec_for_each(cpu, &arrived)
		ksym_recorder_add_cpu(recorder, *cpu, run->is_enabled, &run->rescan_time);
	while (known_rings < recorder->rings.len)
		ksym_error_free(wait_on(run, recorder->rings.at[known_rings++].fd, WAKE_RING));
	return awaits ? HOTPLUG_SOON_MS : HOTPLUG_MS;
}

/* Runs the timers that are due, and returns the milliseconds until the next drain. */
static int run_timers(struct run *run)
{
	const struct ksym_recorder_options *options = run->recorder->options;
	uint64_t now = (ksym_now_ns() - run->started_at) / 1000000;
	uint64_t next = now + (options->flush_ms ? options->flush_ms : DEFAULT_FLUSH_MS);

	for (; run->next_toggle < options->toggles_ms.len; run->next_toggle++) {
		if (options->toggles_ms.at[run->next_toggle] > now) {
			next = KSYM_MIN(next, options->toggles_ms.at[run->next_toggle]);
			break;
		}
		toggle(run, run->next_toggle % 2 == 0);
	}
	if (run->next_switch_ms <= now) {
		ksym_recorder_switch(run->recorder);
		run->next_switch_ms = now - now % options->switch_ms + options->switch_ms;
	}
	if (run->next_hotplug_ms <= now)
		run->next_hotplug_ms = now + check_cpus(run);
	next = KSYM_MIN(next, run->next_hotplug_ms);
	return (int)(KSYM_MIN(next, run->next_switch_ms) - now);
}

static void wait_for_work(struct run *run)
{
	const struct ksym_recorder *recorder = run->recorder;
	struct epoll_event events[WAKE_BATCH];
	int count = epoll_wait(run->epoll, events, WAKE_BATCH, run_timers(run));

	for (int i = 0; i < count; i++) {
		int tag = events[i].data.fd;

		if (tag == WAKE_EVENTFD) {
			eventfd_read(recorder->event_fd, &(eventfd_t){ 0 });
		} else if (tag == WAKE_CONTROL) {
			handle_control(run);
		} else if (tag >= 0 && events[i].events & (EPOLLHUP | EPOLLERR)) {
			epoll_ctl(run->epoll, EPOLL_CTL_DEL, recorder->counters.at[tag].fd, NULL);
			run->live_counters -= !is_auxiliary(recorder, &recorder->counters.at[tag]);
		}
	}
}

/* A workload's descriptors hang up just before it exits, so its exit is what counts. */
static bool is_over(const struct run *run)
{
	const struct ksym_recorder *recorder = run->recorder;

	return recorder->wants_stop || recorder->workload.has_exited ||
	       (!run->live_counters && !recorder->target.is_workload);
}

static void end_workload(struct ksym_recorder *recorder)
{
	recorder->ended_workload = !recorder->workload.has_exited;
	ksym_workload_signal(&recorder->workload, SIGTERM);
}

static struct ksym_error *finish(struct run *run)
{
	struct ksym_recorder *recorder = run->recorder;
	struct ksym_error *err;

	enable(recorder, false, false);
	enable(recorder, true, false);
	drain(run, true);
	end_workload(recorder);
	ksym_module_monitor_stop(recorder->monitor);
	drain(run, true);
	err = ksym_writer_thread_close(run->writer_thread, &recorder->files.totals.writer_lagged);
	if (!err)
		ksym_files_cache_modules(&recorder->files,
					 ksym_module_monitor_modules(recorder->monitor));
	ksym_files_free(&recorder->files);
	recorder->files.totals.has_started = true;
	return err;
}

struct ksym_error *ksym_recorder_run(struct ksym_recorder *recorder)
{
	struct run run = { .recorder = recorder, .epoll = -1 };
	struct ksym_error *err = start(&run);

	if (err) {
		end_workload(recorder);
		ksym_destination_close(&recorder->files.destination);
	} else {
		while (!is_over(&run) && drain(&run, false))
			wait_for_work(&run);
		err = finish(&run);
	}
	ksym_closep(&run.epoll);
	return err;
}
