// SPDX-License-Identifier: MIT
/*
 * A file is walked twice. The first walk reads little but record headers, and applies every
 * side-band record. After it, any sample can be located, in any order and on any thread.
 */
#include "timeline/internal.h"

enum {
	BYTES_PER_CACHE_ENTRY = 256, /* of records: about two samples */
	MOST_MARKS = 1 << 18,
};

/*
 * Reading a kernel's symbols takes about as long as surveying a large file, so the two run side by
 * side, once the records say which kernel it is and that its symbols are needed.
 */
static struct ksym_error *warm_kernel_up(struct ksym_timeline *timeline)
{
	const struct ksym_sideband *sideband = &timeline->sideband;

	if (timeline->warmed_up || !timeline->has_kernel_samples || !sideband->has_kernel_map ||
	    (sideband->has_pieces && !sideband->has_snapshot) || !timeline->traits.timed ||
	    timeline->traits.watches_modules || timeline->header->is_pipe)
		return NULL;
	timeline->warmed_up = true;
	KSYM_TRY(ksym_sideband_apply(timeline, 0));
	ksym_machines_warm_up(&timeline->machines);
	/* One job does it too, so that the warnings are the same for any number. */
	if (timeline->jobs == 1)
		ksym_machines_wait(&timeline->machines);
	return NULL;
}

static void widen(struct ksym_range *range, uint64_t first, uint64_t last)
{
	range->first = KSYM_MIN(range->first, first);
	range->last = KSYM_MAX(range->last, last);
}

/* Between large samples, the next walk would wait for memory at every step. */
static struct ksym_error *keep_marks(struct ksym_perf_marks *marks,
				     const struct ksym_perf_digest *digest,
				     struct ksym_chunk_plan *plan)
{
	if (digest->marks.len < digest->samples ||
	    digest->samples > digest->size / KSYM_PERF_LARGE_RECORD || marks->len > MOST_MARKS)
		return NULL;
	plan->first_mark = marks->len;
	plan->marks = digest->marks.len;
	ksym_vec_for_each(mark, &digest->marks)
		KSYM_TRY_ALLOC(ksym_vec_push(marks, *mark));
	return NULL;
}

static struct ksym_error *survey_chunk(struct ksym_timeline *timeline,
				       const struct ksym_perf_digest *digest,
				       struct ksym_chunk_plan *plan)
{
	const uint8_t *kept = (const uint8_t *)digest->kept.data;

	timeline->has_kernel_samples |= digest->cpumodes >> PERF_RECORD_MISC_KERNEL & 1;
	widen(&timeline->sample_times, digest->earliest, digest->latest);
	if (timeline->traits.timed)
		plan->moments = (struct ksym_range){ digest->earliest, digest->latest };
	else
		plan->moments =
			(struct ksym_range){ plan->position, plan->position + digest->size - 1 };

	ksym_vec_for_each(place, &digest->places) {
		struct ksym_perf_record record = ksym_perf_record_at(kept, timeline->header->swap);
		uint64_t moment;

		KSYM_TRY(ksym_sideband_note(timeline, &record, plan->position + *place, &moment));
		if (moment && moment != UINT64_MAX)
			widen(&plan->moments, moment, moment);
		kept += record.size;
	}
	return keep_marks(&timeline->marks, digest, plan);
}

/* For the plans from `first` on, which are those of one stream. */
static void note_earliest_to_come(struct ksym_chunk_plans *plans, size_t first)
{
	uint64_t earliest = UINT64_MAX;

	for (size_t i = plans->len; i-- > first;) {
		/* A sample is looked up a nanosecond early if it ties with a later record. */
		earliest = KSYM_MIN(earliest, plans->at[i].moments.first - 1);
		plans->at[i].earliest_to_come = earliest;
	}
	/* A recording opens with the records stamped 0, which precede those of every stream. */
	for (size_t i = 0; !first && i < plans->len && !(i && plans->at[i - 1].moments.last); i++)
		plans->at[i].earliest_to_come = 0;
}

static struct ksym_error *survey_stream(struct ksym_timeline *timeline, size_t stream,
					const struct ksym_visitor *visitor, uint64_t *position)
{
	KSYM_AUTO(ksym_perf_skimmer_free)
	struct ksym_perf_skimmer skimmer = { timeline->reader, stream, timeline->jobs,
					     ksym_sideband_wants_samples };
	struct ksym_chunk_plans *plans = &timeline->plans;
	size_t first_plan = plans->len;
	uint64_t done, total;

	for (;;) {
		struct ksym_chunk_plan plan = { stream, *position };
		const struct ksym_perf_digest *digest;

		KSYM_TRY(ksym_perf_skim(&skimmer, &digest));
		if (!digest->size)
			break;
		KSYM_TRY(ksym_sideband_take_header(timeline));
		KSYM_TRY(survey_chunk(timeline, digest, &plan));
		KSYM_TRY_ALLOC(ksym_vec_push(plans, plan));
		*position += digest->size;

		ksym_perf_reader_progress(timeline->reader, stream, &done, &total);
		if (done < total && !timeline->traits.maps_data)
			KSYM_TRY(warm_kernel_up(timeline));
		if (visitor && visitor->progress)
			visitor->progress(visitor->context, done, total * KSYM_PROGRESS_PARTS);
	}
	note_earliest_to_come(plans, first_plan);
	return NULL;
}

struct ksym_error *ksym_timeline_survey(struct ksym_timeline *timeline,
					const struct ksym_visitor *visitor)
{
	size_t streams = ksym_perf_reader_streams(timeline->reader);
	uint64_t position = KSYM_FIRST_POSITION;

	timeline->started = true;
	timeline->sample_times = (struct ksym_range){ UINT64_MAX, 0 };
	for (size_t stream = 0; stream < streams; stream++)
		KSYM_TRY(survey_stream(timeline, stream, visitor, &position));
	KSYM_TRY(ksym_sideband_take_header(timeline));
	/* Maps of data are so many that applying them leaves a core idle for about that long. */
	if (timeline->traits.maps_data && timeline->plans.len > 1)
		KSYM_TRY(warm_kernel_up(timeline));
	KSYM_TRY(ksym_sideband_apply(timeline, UINT64_MAX));
	ksym_waiting_free(&timeline->sideband.waiting);
	while (timeline->cache_entries > KSYM_FEWEST_CACHE_ENTRIES &&
	       timeline->cache_entries * timeline->jobs * BYTES_PER_CACHE_ENTRY > position)
		timeline->cache_entries /= 2;
	timeline->surveyed = true;
	return NULL;
}
