// SPDX-License-Identifier: MIT
#include "record/recorder.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "perfdata/piece.h"
#include "record/attach.h"
#include "record/initial_records.h"
#include "record/internal.h"
#include "record/monitor_events.h"
#include "record/synthesize.h"

enum {
	/* What the kernel lets any user lock for each CPU, by default. */
	SMALL_RING = 512 << 10,
	/* For stack copies, tracepoints and high rates, if all rings stay in the budget. */
	LARGE_RING = 4 << 20,
	RING_BUDGET = 256 << 20,
};

static size_t default_ring_size(const struct ksym_recorder *recorder)
{
	const struct ksym_target *target = &recorder->target;
	size_t size = SMALL_RING,
	       rings = target->is_per_thread ? target->threads.len : target->online.len;

	ksym_vec_for_each(event, &recorder->options->events->list) {
		const struct perf_event_attr *attr = &event->attr;

		if ((attr->sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_RAW)) ||
		    (attr->freq && attr->sample_freq > KSYM_DEFAULT_FREQUENCY))
			size = LARGE_RING;
	}
	while (size > SMALL_RING && size * rings > RING_BUDGET)
		size /= 2;
	return size;
}

static bool halve(size_t *ring_size)
{
	bool is_large = *ring_size > (size_t)sysconf(_SC_PAGESIZE);

	*ring_size >>= is_large;
	return is_large;
}

/* Unless the user chose the size, a smaller one will do. */
static struct ksym_error *map_rings(struct ksym_recorder *recorder)
{
	size_t chosen = recorder->options->ring_size;
	size_t size = chosen ? chosen : default_ring_size(recorder);
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers cpus = { 0 };

	KSYM_TRY_ALLOC(ksym_numbers_add(&cpus, -1));
	ksym_vec_for_each(cpu, &recorder->target.online)
		KSYM_TRY_ALLOC(ksym_numbers_add(&cpus, *cpu));
	for (;;) {
		struct ksym_error *err =
			ksym_rings_map(&recorder->rings, &recorder->counters, &cpus, size);
		bool is_smaller = false;

		recorder->files.totals.ring_size = size;
		if (!err || (ksym_error_code(err) != EPERM && ksym_error_code(err) != ENOMEM))
			return err;
		ksym_vec_for_each(counter, &recorder->counters)
			is_smaller |= halve(&counter->ring_size);
		is_smaller |= !chosen && halve(&size);
		if (!is_smaller)
			return err;
		ksym_error_free(err);
		ksym_rings_unmap(&recorder->rings);
	}
}

/*
 * The kernel swaps the events of a task and its child at a context switch, and then swaps their
 * counts back by position. A child has its events in another order, so counts would go to the wrong
 * event and thread. One event that is not inherited rules the swap out.
 */
static struct ksym_error *keep_contexts_apart(struct ksym_recorder *recorder)
{
	ksym_reserve_descriptors(recorder->target.threads.len);
	ksym_vec_for_each(tid, &recorder->target.threads) {
		int code = ksym_event_fds_open_one(&recorder->uninherited,
						   recorder->options->events->system,
						   ksym_dummy_attr(), *tid, -1, -1);

		/* Any other failure recurs with the real events, where it is explained. */
		if (code == EMFILE || code == ENOMEM)
			return ksym_error_os(code, "-s: an event for thread %d", *tid);
	}
	return NULL;
}

static struct ksym_error *open_events(struct ksym_recorder *recorder, struct ksym_attach *attach)
{
	const struct ksym_recorder_options *options = recorder->options;
	struct ksym_log *log = options->symbol_opts->log;
	struct ksym_events *events = options->events;

	KSYM_TRY(ksym_events_configure(events, &options->sampling, &recorder->target, log));
	if (options->no_bpf || ksym_module_monitor_has_symbols(recorder->monitor))
		ksym_events_tracker(events)->attr.ksymbol = 0;
	if (options->sampling.thread_counts && !recorder->target.is_cpu_wide)
		KSYM_TRY(keep_contexts_apart(recorder));
	recorder->follows_threads = ksym_attach_is_needed(events, &recorder->target);
	if (recorder->follows_threads)
		return ksym_attach_begin(attach);
	return ksym_event_fds_open(&recorder->counters, events, &recorder->target, log);
}

/* Once no more descriptors are added. */
static struct ksym_error *connect_events(struct ksym_recorder *recorder)
{
	KSYM_TRY(ksym_event_fds_set_filters(&recorder->counters, recorder->options->events));
	KSYM_TRY(map_rings(recorder));
	/* A user's limit on locked memory counts online CPUs only, so these may have to wait. */
	ksym_vec_for_each(cpu, &recorder->target.offline)
		ksym_error_free(ksym_rings_map(&recorder->rings, &recorder->counters,
					       &(struct ksym_numbers){ cpu, 1 },
					       recorder->files.totals.ring_size));
	if (recorder->options->threads) {
		struct ksym_error *err = ksym_ring_readers_new(
			&recorder->readers, recorder->options->threads,
			recorder->options->events->system, &recorder->rings, &recorder->counters);

		if (err)
			return ksym_error_wrap(err, "--threads");
	}
	return ksym_describe_recording(recorder);
}

static void warn_if_hidden(const struct ksym_recorder *recorder, const struct ksym_snapshot *host)
{
	const struct ksym_events *events = recorder->options->events;
	int64_t restriction = ksym_kernel_limit(events->system, "kptr_restrict", 0);
	struct ksym_log *log = recorder->options->symbol_opts->log;
	struct ksym_snapshot_map core;
	bool samples_kernel = false;

	ksym_vec_for_each(event, &events->list)
		samples_kernel |= !event->attr.exclude_kernel && !event->attr.exclude_host;
	if (!samples_kernel || (ksym_snapshot_map(host, 0, &core) && core.start))
		return;

	if (restriction >= 2)
		ksym_warn(log,
			  "kernel.kptr_restrict is %" PRId64
			  ", which hides kernel addresses even from "
			  "root, so kernel code will have no names; to show them:\n"
			  "sudo sysctl kernel.kptr_restrict=%d",
			  restriction, geteuid() == 0);
	else
		ksym_warn(log,
			  "kernel.kptr_restrict is %" PRId64
			  " and ksym lacks CAP_SYSLOG, so kernel "
			  "addresses are hidden and kernel code will have no names; use sudo, or:\n"
			  "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1",
			  restriction);
}

static bool writes_to_stdout(const struct ksym_recorder_options *options)
{
	struct stat output, standard;

	if (!options->path)
		return options->fd == STDOUT_FILENO;
	return !stat(options->path, &output) && !fstat(STDOUT_FILENO, &standard) &&
	       output.st_dev == standard.st_dev && output.st_ino == standard.st_ino &&
	       !S_ISCHR(output.st_mode);
}

/* Sampling starts only once the snapshot is ready, so that no sample is written without it. */
/* Readers compare the times of files with those of maps. Without this they use looser bounds. */
static struct ksym_error *record_clock(struct ksym_recorder *recorder)
{
	const struct ksym_recorder_options *options = recorder->options;
	const struct ksym_monitor_events events = { options->events->system, &options->sampling };
	struct ksym_clock_ref ref = { .boot = (uint64_t)ksym_boot_time() * KSYM_NSEC_PER_SEC };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf bytes = { 0 };
	struct ksym_error *err = ksym_monitor_events_now(&events, &ref.time, &ref.wall);

	if (err)
		return ksym_error_only_nomem(err);
	recorder->files.clock = ref;
	ksym_clock_ref_encode(&ref, &bytes);
	KSYM_TRY_ALLOC(!bytes.failed);
	ksym_piece_encode(
		&(struct ksym_piece){ KSYM_PIECE_CLOCK, -1, { (uint8_t *)bytes.data, bytes.len } },
		false, &recorder->files.history);
	return NULL;
}

/* The fields of a tracepoint or a probe may hold them too. */
static bool has_data_addresses(const struct ksym_perf_header *header)
{
	ksym_vec_for_each(event, &header->events) {
		if (((*event)->attr.sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_RAW)) ||
		    (*event)->attr.type == PERF_TYPE_BREAKPOINT)
			return true;
	}
	return false;
}

static struct ksym_error *prepare(struct ksym_recorder *recorder)
{
	const struct ksym_recorder_options *options = recorder->options;
	const struct ksym_system *system = options->events->system;
	KSYM_AUTO(ksym_initial_records_free) struct ksym_initial_records initial = { 0 };
	KSYM_AUTO(ksym_attach_free)
	struct ksym_attach attach = { options->events, &recorder->target, &recorder->counters,
				      options->symbol_opts->log };

	if (options->workload)
		KSYM_TRY(ksym_workload_fork(&recorder->workload, options->workload,
					    writes_to_stdout(options)));
	KSYM_TRY(ksym_eventfd_new(&recorder->event_fd));
	if (options->control)
		KSYM_TRY(ksym_control_open(&recorder->control, options->control));
	KSYM_TRY(ksym_target_resolve(system, &options->target, recorder->workload.pid,
				     &recorder->target));
	KSYM_TRY(ksym_hotplug_start(&recorder->hotplug, &recorder->target.online));
	KSYM_TRY(ksym_module_monitor_new(system, &options->sampling, !options->no_bpf,
					 options->symbol_opts->log, &recorder->monitor));

	KSYM_TRY(ksym_initial_records_begin(&initial,
					    options->sampling.guest ? options->symbol_opts : NULL));
	KSYM_TRY(open_events(recorder, &attach));
	if (!recorder->follows_threads)
		KSYM_TRY(connect_events(recorder));
	KSYM_TRY(ksym_initial_records_wait(&initial));
	if (recorder->follows_threads) {
		KSYM_TRY(ksym_attach_end(&attach));
		KSYM_TRY(connect_events(recorder));
		KSYM_TRY(ksym_fixup_drop_duplicates(&recorder->fixup, &recorder->counters,
						    attach.first_late));
	}
	if (recorder->target.is_cpu_wide)
		KSYM_TRY(ksym_fixup_follow_totals(&recorder->fixup, &recorder->counters));

	if (options->switch_events)
		KSYM_TRY(ksym_trigger_open(&recorder->trigger, options->switch_events,
					   &recorder->target, options->symbol_opts->log));
	if (has_data_addresses(&recorder->header))
		KSYM_TRY(ksym_snapshot_add_bases(initial.snapshots.at[0].snapshot));
	warn_if_hidden(recorder, initial.snapshots.at[0].snapshot);
	KSYM_TRY(ksym_module_monitor_start(recorder->monitor, initial.snapshots.at[0].snapshot,
					   &recorder->header, recorder->event_fd));
	KSYM_TRY(ksym_initial_records_encode(&initial, &recorder->header, !options->no_build_ids,
					     &recorder->files.history));
	KSYM_TRY(record_clock(recorder));
	return options->no_bpf ? NULL
			       : ksym_synthesize_bpf(&recorder->header, &recorder->files.history);
}

struct ksym_error *ksym_recorder_new(const struct ksym_recorder_options *options,
				     struct ksym_recorder **out)
{
	struct ksym_recorder *recorder = calloc(1, sizeof(*recorder));
	struct ksym_error *err;

	KSYM_TRY_ALLOC(recorder);
	recorder->options = options;
	recorder->control = KSYM_CONTROL_INIT;
	recorder->event_fd = -1;
	recorder->fixup.header = &recorder->header;
	recorder->hotplug.system = options->events->system;
	recorder->files = (struct ksym_record_files){ options, &recorder->target, &recorder->header,
						      KSYM_DESTINATION_INIT };
	err = prepare(recorder);
	if (err)
		ksym_recorder_free(recorder);
	else
		*out = recorder;
	return err;
}

struct ksym_recorder_totals ksym_recorder_totals(const struct ksym_recorder *recorder)
{
	return recorder->files.totals;
}

int ksym_recorder_wait(struct ksym_recorder *recorder)
{
	int status = ksym_workload_reap(&recorder->workload);

	return recorder->ended_workload && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM
		       ? 0
		       : status;
}

void ksym_recorder_free(struct ksym_recorder *recorder)
{
	if (!recorder)
		return;
	ksym_files_free(&recorder->files);
	ksym_ring_readers_free(&recorder->readers);
	ksym_trigger_close(&recorder->trigger);
	ksym_rings_unmap(&recorder->rings);
	ksym_event_fds_close(&recorder->counters);
	ksym_event_fds_close(&recorder->uninherited);
	ksym_fixup_free(&recorder->fixup);
	ksym_hotplug_free(&recorder->hotplug);
	ksym_workload_reap(&recorder->workload);
	/* Last: the child that it forks must not hold a probe that the user removes next. */
	ksym_module_monitor_free(recorder->monitor);
	ksym_control_close(&recorder->control);
	ksym_perf_header_free(&recorder->header);
	ksym_target_free(&recorder->target);
	ksym_closep(&recorder->event_fd);
	free(recorder);
}

void ksym_recorder_stop(struct ksym_recorder *recorder)
{
	recorder->wants_stop = true;
	ksym_eventfd_signal(recorder->event_fd);
}

void ksym_recorder_switch(struct ksym_recorder *recorder)
{
	recorder->wants_switch = true;
	ksym_eventfd_signal(recorder->event_fd);
}
