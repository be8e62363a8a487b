// SPDX-License-Identifier: MIT
#include "analysis/absences.h"

#include "perfdata/coverage.h"

/* The run's `absences` has a struct thread for each tid, and a struct cpu for each CPU_KEY(). */
#define CPU_KEY(number) (UINT64_C(1) << 32 | (uint32_t)(number))

struct thread {
	uint64_t away_at;      /* first, for ksym_analysis_was_away(); 0 if it never was */
	const struct cpu *cpu; /* of its latest sample */
};

struct cpu {
	int32_t tid; /* of its latest sample */
};

static void *get(struct ksym_analysis_run *run, uint64_t key, size_t size)
{
	void *item = ksym_map_get(&run->absences, key);

	if (item)
		return item;
	item = ksym_arena_alloc(&run->arena, size);
	return item && ksym_map_put(&run->absences, key, item) ? item : NULL;
}

static bool is_recorded(const struct ksym_analysis_run *run, int32_t cpu)
{
	return cpu < 0 ||
	       ksym_event_covers_cpu(ksym_replay_header(run->replay), run->partial_event, cpu);
}

/* Those records show every absence, so that nothing else is needed. */
static bool has_switches(const struct ksym_analysis_run *run)
{
	return run->partial_event->cpu_count &&
	       ksym_has_all_switch_records(ksym_replay_header(run->replay));
}

static struct ksym_error *note_absence(struct ksym_analysis_run *run, int32_t tid, uint64_t time)
{
	struct thread *thread;

	if (tid <= 0)
		return NULL;
	KSYM_TRY_ALLOC(thread = get(run, (uint32_t)tid, sizeof(*thread)));
	thread->away_at = KSYM_MAX(thread->away_at, time);
	return NULL;
}

/* The scheduler's migrations and wake-ups name a thread and its CPU. */
static struct ksym_error *note_placement(struct ksym_analysis_run *run,
					 const struct ksym_perf_sample *sample)
{
	const struct ksym_trace_field *tid, *cpu;
	struct ksym_tracepoint *tracepoint;

	KSYM_TRY(ksym_tracepoints_get(ksym_replay_tracepoints(run->replay), sample->event,
				      &tracepoint));
	if (!tracepoint || !ksym_starts_with(ksym_tracepoint_name(tracepoint), "sched_"))
		return NULL;
	tid = ksym_tracepoint_field_named(tracepoint, "pid");
	cpu = ksym_tracepoint_field_named(tracepoint, "dest_cpu")
		      ?: ksym_tracepoint_field_named(tracepoint, "target_cpu");
	if (!tid || !cpu || is_recorded(run, (int32_t)ksym_trace_number(cpu, sample->raw)))
		return NULL;
	return note_absence(run, (int32_t)ksym_trace_number(tid, sample->raw), sample->time);
}

struct ksym_error *ksym_absences_note_sample(struct ksym_analysis_run *run,
					     const struct ksym_perf_sample *sample)
{
	struct thread *thread;
	struct cpu *cpu;

	if (has_switches(run))
		return NULL;
	KSYM_TRY(note_placement(run, sample));
	if (sample->tid <= 0 || sample->cpu < 0)
		return NULL;
	KSYM_TRY_ALLOC(thread = get(run, (uint32_t)sample->tid, sizeof(*thread)));
	KSYM_TRY_ALLOC(cpu = get(run, CPU_KEY(sample->cpu), sizeof(*cpu)));
	/* A thread that has moved once is not pinned, and may move whenever it leaves its CPU. */
	if (!is_recorded(run, sample->cpu) || (thread->cpu && thread->cpu != cpu) ||
	    (thread->away_at && cpu->tid != sample->tid))
		thread->away_at = KSYM_MAX(thread->away_at, sample->time);
	thread->cpu = cpu;
	cpu->tid = sample->tid;
	return NULL;
}

struct ksym_error *ksym_absences_note_sideband(struct ksym_analysis_run *run,
					       const struct ksym_perf_sideband *record)
{
	bool shows_thread = ksym_perf_is_switch(record->type) || record->type == PERF_RECORD_MMAP;

	return shows_thread && !is_recorded(run, record->cpu)
		       ? note_absence(run, record->tid, record->time)
		       : NULL;
}

struct ksym_error *ksym_absences_note_misfit(struct ksym_analysis_run *run,
					     const struct ksym_perf_sample *sample)
{
	return has_switches(run) ? NULL : note_absence(run, sample->tid, sample->time);
}
