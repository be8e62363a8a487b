// SPDX-License-Identifier: MIT
#include "analysis/latency.h"

enum {
	LATENCY,
	LATENCY_CHILDREN,
	PARALLELISM,
	CELLS,
	SCALE = 1000, /* as in perf; it keeps the fraction of a small period */
};

static const struct ksym_column columns[CELLS + 1] = {
	[LATENCY] = { "latency", "Latency", KSYM_TYPE_PERCENT, KSYM_SUM },
	[LATENCY_CHILDREN] = { "latency_children", "Latency", KSYM_TYPE_PERCENT, KSYM_SUM,
			       KSYM_COLUMN_WITH_CHILDREN },
	[PARALLELISM] = { "parallelism", "Parallelism", .flags = KSYM_COLUMN_RIGHT_ALIGNED },
};

struct latency {
	const struct ksym_intervals *levels;
	uint32_t running, cpus;
	uint64_t samples, serial_samples;
	bool is_system_wide;
};

struct thread {
	bool is_running;
};

static struct ksym_error *set_running(struct ksym_analysis_run *run, int32_t tid, bool is_running)
{
	struct latency *latency = run->state;
	struct thread *thread = ksym_analysis_thread(run, tid);

	KSYM_TRY_ALLOC(thread);
	is_running &= tid > 0; /* 0 is the idle task */
	latency->running += (uint32_t)(is_running - thread->is_running);
	thread->is_running = is_running;
	return NULL;
}

/* A thread's first record need not be a switch: the workload starts running, with an exec. */
static struct ksym_error *take_sideband(struct ksym_analysis_run *run,
					const struct ksym_perf_sideband *record)
{
	switch (record->type) {
	case PERF_RECORD_SWITCH_CPU_WIDE:
		((struct latency *)run->state)->is_system_wide = true;
		__attribute__((fallthrough));
	case PERF_RECORD_SWITCH:
		return set_running(run, record->tid, !(record->misc & PERF_RECORD_MISC_SWITCH_OUT));
	case PERF_RECORD_COMM:
		return record->misc & PERF_RECORD_MISC_COMM_EXEC && record->time
			       ? set_running(run, record->tid, true)
			       : NULL;
	case PERF_RECORD_EXIT:
		return set_running(run, record->tid, false);
	default:
		return NULL;
	}
}

static struct ksym_error *take_sample(struct ksym_analysis_run *run, struct ksym_worker *worker,
				      const struct ksym_sample *sample)
{
	struct latency *latency = run->state;
	union ksym_cell cells[CELLS];
	uint64_t level;
	bool wanted;

	KSYM_TRY(set_running(run, sample->fields.tid, true));
	if (!ksym_analysis_wants_cpu(run, sample))
		return NULL;
	level = KSYM_MAX(KSYM_MIN(latency->running, latency->cpus), 1U);
	latency->samples++;
	latency->serial_samples += level == 1;
	cells[PARALLELISM].number = level;
	cells[LATENCY].number = sample->fields.period * SCALE / level;
	cells[LATENCY_CHILDREN] = cells[LATENCY];

	KSYM_TRY(ksym_analysis_wants(run, sample, &wanted));
	if (wanted && ksym_intervals_want(latency->levels, level))
		return ksym_stack_counter_add(run->counter, worker, sample, cells);
	return ksym_stack_counter_skip(run->counter, worker, &sample->fields, cells);
}

static struct ksym_error *count_cpus(struct ksym_analysis_run *run)
{
	struct ksym_cursor in =
		ksym_perf_feature_cursor(ksym_replay_header(run->replay), KSYM_PERF_FEATURE_NRCPUS);

	((struct latency *)run->state)->cpus = ksym_cursor_u32(&in) ?: UINT32_MAX;
	return NULL;
}

static const struct ksym_analysis analysis = {
	.order = KSYM_ORDER_SERIAL,
	.thread_size = sizeof(struct thread),
	.prepare = count_cpus,
	.sample = take_sample,
	.sideband = take_sideband,
};

bool ksym_latency_is_recorded(const struct ksym_perf_header *header)
{
	ksym_vec_for_each(event, &header->events) {
		if ((*event)->attr.context_switch)
			return true;
	}
	return false;
}

void ksym_latency_add_columns(struct ksym_view *view, bool first)
{
	view->own_columns = columns;
	view->flags.self = first ? "latency,overhead" : "overhead,latency";
	view->flags.children =
		first ? "latency_children,overhead_children" : "overhead_children,latency_children";
}

struct ksym_error *ksym_latency_collect(struct ksym_replay *replay, struct ksym_view *view,
					const struct ksym_profile_opts *opts,
					const struct ksym_intervals *levels,
					struct ksym_profile **out)
{
	struct latency latency = { levels };
	KSYM_AUTO(ksym_analysis_run_free) struct ksym_analysis_run run = { &analysis, &latency };
	bool is_serial;

	KSYM_TRY(ksym_analysis_collect(&run, replay, *opts));
	*out = KSYM_TAKE(run.profile);
	/* Unrelated programs do not delay each other, so on a whole system it is no default either.
	 */
	is_serial = latency.serial_samples * 100 >= latency.samples * 99;
	if (ksym_starts_with(view->flags.self, "latency") || !(is_serial || latency.is_system_wide))
		return NULL;
	view->flags.self = view->flags.children = NULL;
	return ksym_view_set_fields(view);
}
