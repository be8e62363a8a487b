// SPDX-License-Identifier: MIT
/*
 * The first of two passes over a file. It reads little but record headers, and applies every
 * side-band record. After it, any sample can be located, in any order and on any thread.
 */
#include "replay/internal.h"
#include "replay/kernel_samples.h"

enum {
	BYTES_PER_CACHE_ENTRY = 256, /* of records: about two samples */
	MOST_MARKS = 1 << 18,
};

/*
 * Loading a kernel's symbols takes about as long as the first pass over a large file, so the two
 * run in parallel, once the records show which kernel it is and that it has samples.
 */
static struct ksym_error *preload_kernel(struct ksym_replay *replay)
{
	const struct ksym_sideband *sideband = &replay->sideband;

	if (replay->plan.preloaded || !replay->plan.has_kernel_samples ||
	    replay->plan.ignores_kernel || !sideband->has_kernel_map ||
	    (sideband->has_pieces && !sideband->has_snapshot) || !replay->traits.timed ||
	    replay->traits.watches_modules || replay->header->is_pipe ||
	    replay->header->simpleperf.is_recorder)
		return NULL;
	replay->plan.preloaded = true;
	KSYM_TRY(ksym_sideband_apply(replay, 0));
	/* One job loads at the same point, so that the warnings do not depend on the jobs. */
	ksym_machines_preload(&replay->timeline.machines, replay->jobs > 1);
	return NULL;
}

static void widen(struct ksym_interval *range, uint64_t first, uint64_t last)
{
	range->first = KSYM_MIN(range->first, first);
	range->last = KSYM_MAX(range->last, last);
}

/* Keeps the positions of large samples: finding each again would cost a cache miss. */
static struct ksym_error *keep_marks(struct ksym_perf_marks *marks,
				     const struct ksym_perf_chunk_summary *summary,
				     struct ksym_chunk_plan *plan)
{
	if (summary->marks.len < summary->samples ||
	    summary->samples > summary->size / KSYM_PERF_LARGE_RECORD || marks->len > MOST_MARKS)
		return NULL;
	plan->first_mark = marks->len;
	plan->marks = summary->marks.len;
	ksym_vec_for_each(mark, &summary->marks)
		KSYM_TRY_ALLOC(ksym_vec_push(marks, *mark));
	return NULL;
}

static struct ksym_error *scan_chunk(struct ksym_replay *replay,
				     const struct ksym_perf_chunk_summary *summary,
				     struct ksym_chunk_plan *plan)
{
	const uint8_t *kept = (const uint8_t *)summary->kept.data;

	plan->records = summary->samples + summary->switches + summary->places.len;
	replay->plan.has_kernel_samples |= summary->has_cpumode[PERF_RECORD_MISC_KERNEL];
	replay->plan.has_guest_samples |= summary->has_cpumode[PERF_RECORD_MISC_GUEST_KERNEL];
	widen(&replay->plan.sample_times, summary->earliest, summary->latest_real);
	if (replay->traits.timed)
		plan->sort_times = (struct ksym_interval){ summary->earliest, summary->latest };
	else
		plan->sort_times = (struct ksym_interval){ plan->position,
							   plan->position + summary->size - 1 };
	if (replay->traits.timed)
		widen(&plan->sort_times, summary->earliest_switch, summary->latest_switch);

	ksym_vec_for_each(place, &summary->places) {
		struct ksym_perf_record record = ksym_perf_record_at(kept, replay->header->swap);
		uint64_t sort_time;

		KSYM_TRY(ksym_sideband_note(replay, &record, plan->position + *place, &sort_time));
		if (sort_time && sort_time != UINT64_MAX)
			widen(&plan->sort_times, sort_time, sort_time);
		kept += record.size;
	}
	return keep_marks(&replay->plan.marks, summary, plan);
}

/*
 * For the plans from `first` on, which are those of one stream. Each CPU's ring is written whole,
 * so reading in the file's order would hold all rings of a round at once.
 */
static void note_earliest_to_come(struct ksym_chunk_plans *plans, size_t first, bool are_mapped)
{
	uint64_t earliest = UINT64_MAX;

	for (size_t i = plans->len; i-- > first;) {
		struct ksym_chunk_plan *plan = &plans->at[i];
		/* A sample that ties with a later record is a nanosecond early, and may tie again.
		 */
		uint64_t own = KSYM_MAX(plan->sort_times.first, UINT64_C(2)) - 2;

		earliest = KSYM_MIN(earliest, own);
		plan->earliest_to_come =
			are_mapped && plan->sort_times.first <= plan->sort_times.last ? own
										      : earliest;
		plan->is_mapped = are_mapped;
	}
	/* A recording opens with the records stamped 0, which precede those of every stream. */
	for (size_t i = 0; !first && i < plans->len && !(i && plans->at[i - 1].sort_times.last);
	     i++)
		plans->at[i].earliest_to_come = 0;
}

static struct ksym_error *scan_stream(struct ksym_replay *replay, size_t stream,
				      const struct ksym_visitor *visitor, uint64_t *position)
{
	KSYM_AUTO(ksym_perf_prescanner_free)
	struct ksym_perf_prescanner prescanner = { replay->reader, stream, replay->jobs,
						   ksym_sideband_wants_samples };
	struct ksym_chunk_plans *plans = &replay->plan.chunks;
	size_t first_plan = plans->len, events = replay->header->events.len;
	uint64_t done, total;

	for (;;) {
		struct ksym_chunk_plan plan = { stream, plans->len - first_plan,
						.position = *position };
		const struct ksym_perf_chunk_summary *summary;

		KSYM_TRY(ksym_perf_prescan(&prescanner, &summary));
		if (!summary->size)
			break;
		KSYM_TRY(ksym_sideband_take_header(replay));
		KSYM_TRY(scan_chunk(replay, summary, &plan));
		/* A recording for a pipe may add events late, and those may need kernel symbols. */
		replay->plan.ignores_kernel &= replay->header->events.len == events;
		KSYM_TRY_ALLOC(ksym_vec_push(plans, plan));
		*position += summary->size;

		ksym_perf_reader_progress(replay->reader, stream, &done, &total);
		if (done < total && !replay->traits.maps_data)
			KSYM_TRY(preload_kernel(replay));
		if (visitor && visitor->progress)
			visitor->progress(visitor->context, done, total * KSYM_PROGRESS_PARTS);
	}
	note_earliest_to_come(plans, first_plan,
			      ksym_perf_reader_mapped_chunks(replay->reader, stream) ==
				      plans->len - first_plan);
	return NULL;
}

static struct ksym_error *scan_file(struct ksym_replay *replay, const struct ksym_visitor *visitor)
{
	size_t streams = ksym_perf_reader_streams(replay->reader);
	uint64_t position = KSYM_FIRST_POSITION;

	replay->started = true;
	replay->plan.ignores_kernel = visitor && visitor->ignores_kernel;
	replay->plan.sample_times = (struct ksym_interval){ UINT64_MAX, 0 };
	for (size_t stream = 0; stream < streams; stream++)
		KSYM_TRY(scan_stream(replay, stream, visitor, &position));
	KSYM_TRY(ksym_sideband_take_header(replay));
	replay->plan.has_kernel_samples &= !replay->plan.ignores_kernel;
	if (replay->traits.timed)
		ksym_user_images_add_sample_times(replay->timeline.user_images,
						  replay->plan.sample_times.first,
						  replay->plan.sample_times.last);
	/* With --data there are so many maps that applying them takes as long as the load. */
	if (replay->traits.maps_data && replay->plan.chunks.len > 1)
		KSYM_TRY(preload_kernel(replay));
	KSYM_TRY(ksym_sideband_apply(replay, UINT64_MAX));
	ksym_pending_free(&replay->sideband.pending);
	while (replay->plan.cache_entries > KSYM_FEWEST_CACHE_ENTRIES &&
	       replay->plan.cache_entries * replay->jobs * BYTES_PER_CACHE_ENTRY > position)
		replay->plan.cache_entries /= 2;
	return ksym_collect_kernel_samples(replay);
}

struct ksym_error *ksym_replay_first_pass(struct ksym_replay *replay,
					  const struct ksym_visitor *visitor)
{
	struct ksym_machines *machines = &replay->timeline.machines;
	struct ksym_error *err;

	ksym_kernel_samples_offer(machines->facts.samples, true);
	err = scan_file(replay, visitor);
	/* A preload that is still running reads the offer under this lock. */
	pthread_mutex_lock(&machines->lock);
	ksym_kernel_samples_offer(machines->facts.samples, false);
	pthread_mutex_unlock(&machines->lock);
	replay->plan.complete = !err;
	return err;
}
