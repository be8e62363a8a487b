// SPDX-License-Identifier: MIT
#include "replay/gaps.h"

#include "replay/internal.h"

struct cpu {
	uint64_t last, before_last; /* the times of its latest two records */
	struct ksym_intervals gaps;
	bool has_backward_samples;
};

static struct ksym_error *find_cpu(struct ksym_gaps *gaps, int32_t number, struct cpu **out)
{
	*out = ksym_map_get(&gaps->cpus, (uint32_t)number);
	if (*out)
		return NULL;
	*out = ksym_arena_alloc(&gaps->arena, sizeof(**out));
	KSYM_TRY_ALLOC(*out && ksym_map_put(&gaps->cpus, (uint32_t)number, *out));
	return NULL;
}

static struct ksym_error *note_record(struct ksym_gaps *gaps, int32_t number, uint64_t time)
{
	struct cpu *cpu;

	KSYM_TRY(find_cpu(gaps, number, &cpu));
	cpu->before_last = cpu->last;
	cpu->last = time;
	return NULL;
}

/* Gaps come in the order of their ends. */
static bool append(struct ksym_intervals *list, struct ksym_interval gap)
{
	for (; list->len && ksym_vec_last(list)->last > gap.first; list->len--) {
		gap.first = KSYM_MIN(gap.first, ksym_vec_last(list)->first);
		gap.last = KSYM_MAX(gap.last, ksym_vec_last(list)->last);
	}
	return ksym_vec_push(list, gap);
}

struct ksym_error *ksym_gaps_note_sample(struct ksym_gaps *gaps, const struct ksym_sample *sample)
{
	struct ksym_interval overwritten = { 0, sample->fields.time };
	struct cpu *cpu;

	/* In a flight recorder, each CPU's samples reach back to a different time. */
	if (sample->fields.event->attr.write_backward) {
		KSYM_TRY(find_cpu(gaps, sample->fields.cpu, &cpu));
		KSYM_TRY_ALLOC(cpu->has_backward_samples || (append(&cpu->gaps, overwritten) &&
							     append(&gaps->all, overwritten)));
		cpu->has_backward_samples = true;
	}
	return note_record(gaps, sample->fields.cpu, sample->fields.time);
}

static struct ksym_error *note_pause(struct ksym_gaps *gaps, uint64_t time)
{
	const struct ksym_interval gap = { time - 1, time };
	struct cpu *cpu;

	ksym_map_for_each(cpu, &gaps->cpus.index)
		KSYM_TRY_ALLOC(append(&cpu->gaps, gap));
	KSYM_TRY_ALLOC(append(&gaps->all, gap));
	return NULL;
}

struct ksym_error *ksym_gaps_note_sideband(struct ksym_gaps *gaps,
					   const struct ksym_perf_sideband *record)
{
	struct ksym_interval gap;
	struct cpu *cpu;

	if (ksym_perf_is_switch(record->type))
		return note_record(gaps, record->cpu, record->time);
	if (ksym_record_marks_pause(record))
		return note_pause(gaps, record->time);
	if (record->type != PERF_RECORD_LOST)
		return NULL;
	KSYM_TRY(find_cpu(gaps, record->cpu, &cpu));
	gap.first = gaps->stamps_late ? cpu->before_last : cpu->last;
	gap.last = KSYM_MAX(record->time, gap.first);
	KSYM_TRY_ALLOC(append(&cpu->gaps, gap) && append(&gaps->all, gap));
	return NULL;
}

static struct ksym_error *take_sample(void *gaps, struct ksym_worker *worker KSYM_UNUSED,
				      const struct ksym_sample *sample)
{
	return ksym_gaps_note_sample(gaps, sample);
}

static struct ksym_error *take_sideband(void *gaps, struct ksym_worker *worker KSYM_UNUSED,
					const struct ksym_perf_sideband *record,
					const char *comm KSYM_UNUSED)
{
	return ksym_gaps_note_sideband(gaps, record);
}

static bool may_have_gaps(struct ksym_replay *replay)
{
	ksym_vec_for_each(event, &ksym_replay_header(replay)->events) {
		if ((*event)->attr.write_backward)
			return true;
	}
	return replay->sideband.has_pauses || ksym_replay_totals(replay).lost_chunks;
}

struct ksym_error *ksym_gaps_find(struct ksym_gaps *gaps, struct ksym_replay *replay)
{
	const char *release = ksym_replay_header(replay)->release;
	const struct ksym_visitor visitor = {
		.order = KSYM_ORDER_SERIAL,
		.is_lazy = true,
		.context = gaps,
		.sample = take_sample,
		.sideband = take_sideband,
	};

	/* Since Linux 5.10, the two share one time stamp. */
	gaps->stamps_late = release && strverscmp(release, "5.10") < 0;
	gaps->is_complete = ksym_replay_is_scanned(replay);
	if (!gaps->is_complete || !may_have_gaps(replay))
		return NULL;
	return ksym_replay_run(replay, &visitor);
}

static bool overlaps(const struct ksym_intervals *list, uint64_t from, uint64_t to)
{
	size_t low = 0, high = list->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (list->at[middle].last <= from)
			low = middle + 1;
		else
			high = middle;
	}
	return low < list->len && list->at[low].first < to;
}

bool ksym_gaps_search(const struct ksym_gaps *gaps, int32_t number, uint64_t from, uint64_t to)
{
	const struct cpu *cpu = ksym_map_get(&gaps->cpus, (uint32_t)number);

	if (number == KSYM_ANY_CPU)
		return overlaps(&gaps->all, from, to);
	return cpu && overlaps(&cpu->gaps, from, to);
}

void ksym_gaps_free(struct ksym_gaps *gaps)
{
	struct cpu *cpu;

	ksym_map_for_each(cpu, &gaps->cpus.index)
		ksym_vec_free(&cpu->gaps);
	ksym_map_free(&gaps->cpus);
	ksym_vec_free(&gaps->all);
	ksym_arena_free(&gaps->arena);
}
