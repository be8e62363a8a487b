// SPDX-License-Identifier: MIT
/*
 * A pipe is read once. The recorder ends each pass over its rings with a marker, and no record
 * after a marker is older than the newest one before the marker before that.
 */
#include "timeline/batch.h"

struct arrival {
	uint64_t moment, position;
	const uint8_t *record;
	bool is_sample;
};

struct rounds {
	struct ksym_batch batch;
	KSYM_VEC(struct arrival) arrivals;
	size_t events_announced;
	uint64_t position;
	uint64_t newest, newest_a_round_ago;
};

/* A sample's moment is known only once every record with the same time stamp has been seen. */
static struct ksym_error *queue_due(struct rounds *rounds, uint64_t up_to)
{
	struct ksym_timeline *timeline = rounds->batch.replay->timeline;
	size_t kept = 0, tie_cursor = 0;

	ksym_vec_for_each(arrival, &rounds->arrivals) {
		uint64_t moment = arrival->moment;

		if (moment > up_to) {
			rounds->arrivals.at[kept++] = *arrival;
			continue;
		}
		if (arrival->is_sample)
			moment = ksym_sample_moment(timeline, moment, arrival->position, moment,
						    &tie_cursor);
		KSYM_TRY_ALLOC(ksym_queue_add(&rounds->batch.queue, moment, arrival->record));
	}
	rounds->arrivals.len = kept;
	return NULL;
}

static struct ksym_error *catch_up(struct rounds *rounds, uint64_t up_to)
{
	struct ksym_replay *replay = rounds->batch.replay;
	struct ksym_timeline *timeline = replay->timeline;

	KSYM_TRY(ksym_sideband_apply(timeline, up_to));
	KSYM_TRY(queue_due(rounds, up_to));
	/* No sample can still tie with a record before `up_to`, but one can with a record at it. */
	ksym_ties_forget_before(&timeline->sideband.ties, up_to);
	if (rounds->events_announced != timeline->header->events.len) {
		rounds->events_announced = timeline->header->events.len;
		KSYM_TRY(ksym_visit_between(replay));
	}
	KSYM_TRY(ksym_batch_deliver(&rounds->batch, up_to));

	/* The input may have no end, and no sample from before this moment can still come. */
	KSYM_TRY(ksym_tasks_compact(&timeline->tasks, KSYM_MIN(up_to, rounds->newest)));
	/* A guest may have got new evidence, and must then settle again. */
	for (unsigned int i = 0; i < timeline->jobs; i++)
		timeline->workers[i].locator.last_guest = NULL;
	return ksym_visit_between(replay);
}

static struct ksym_error *take_record(struct rounds *rounds, const struct ksym_perf_record *record)
{
	struct ksym_timeline *timeline = rounds->batch.replay->timeline;
	struct arrival arrival = {
		.position = rounds->position,
		.record = record->data,
		.is_sample = record->type == PERF_RECORD_SAMPLE,
	};

	if (record->type == KSYM_PERF_RECORD_FINISHED_ROUND) {
		uint64_t up_to =
			timeline->traits.timed ? rounds->newest_a_round_ago : rounds->newest;

		rounds->newest_a_round_ago = rounds->newest;
		return catch_up(rounds, up_to);
	}
	KSYM_TRY(ksym_sideband_note(timeline, record, arrival.position, &arrival.moment));
	if (arrival.is_sample && (!arrival.moment || arrival.moment == UINT64_MAX))
		arrival.moment = rounds->newest;
	rounds->newest = KSYM_MAX(rounds->newest, arrival.moment);
	if (ksym_batch_wants(&rounds->batch, record->type))
		KSYM_TRY_ALLOC(ksym_vec_push(&rounds->arrivals, arrival));
	return NULL;
}

static struct ksym_error *take_chunk(struct rounds *rounds, bool *ended)
{
	KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
	struct ksym_timeline *timeline = rounds->batch.replay->timeline;
	struct ksym_perf_record record;

	KSYM_TRY(ksym_perf_reader_next(timeline->reader, 0, &chunk));
	KSYM_TRY(ksym_sideband_take_header(timeline));
	*ended = !chunk.size;
	for (size_t at = 0; at < chunk.size; at += record.size) {
		record = ksym_perf_record_at(chunk.data + at, timeline->header->swap);
		KSYM_TRY(take_record(rounds, &record));
		rounds->position += record.size;
	}
	return ksym_batch_hold(&rounds->batch, &chunk, rounds->newest);
}

struct ksym_error *ksym_replay_pipe(struct ksym_replay *replay)
{
	struct rounds rounds = { .batch.replay = replay, .position = KSYM_FIRST_POSITION };
	struct ksym_error *err = NULL;

	for (bool ended = false; !ended && !err;) {
		err = take_chunk(&rounds, &ended);
		if (!err && !ended && replay->visitor->wait)
			err = replay->visitor->wait(replay->visitor->context);
	}
	if (!err)
		err = catch_up(&rounds, UINT64_MAX);
	ksym_vec_free(&rounds.arrivals);
	ksym_batch_free(&rounds.batch);
	return err;
}
