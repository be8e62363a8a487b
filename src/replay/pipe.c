// SPDX-License-Identifier: MIT
/*
 * The only pass over a pipe. The recorder writes a FINISHED_ROUND record each time that it has
 * drained its rings. No record after it is older than the newest one of two rounds ago.
 */
#include "replay/kernel_samples.h"
#include "replay/reorder_buffer.h"

enum {
	MAX_HELD_BYTES = 64 << 20, /* while symbol files wait for enough samples to be tested */
};

struct arrival {
	uint64_t sort_time, position;
	const uint8_t *record;
	bool is_sample;
};

struct rounds {
	struct ksym_reorder_buffer buffer;
	KSYM_VEC(struct arrival) arrivals;
	size_t events_announced;
	uint64_t position;
	uint64_t newest, newest_a_round_ago;

	struct ksym_pipe_samples samples;
	uint64_t flushed_to, hold_to; /* a sort time, and the position at which holding must end */
};

/* A sample's sort time is known only once every record with its time stamp has been read. */
static struct ksym_error *queue_due(struct rounds *rounds, uint64_t up_to)
{
	struct ksym_replay *replay = rounds->buffer.pass->replay;
	size_t kept = 0, tie_cursor = 0;

	ksym_vec_for_each(arrival, &rounds->arrivals) {
		uint64_t sort_time = arrival->sort_time;

		if (sort_time > up_to) {
			rounds->arrivals.at[kept++] = *arrival;
			continue;
		}
		if (arrival->is_sample)
			sort_time = ksym_sample_sort_time(replay, sort_time, arrival->position,
							  sort_time, &tie_cursor);
		KSYM_TRY_ALLOC(ksym_queue_add(&rounds->buffer.queue, sort_time, arrival->record));
	}
	rounds->arrivals.len = kept;
	return NULL;
}

static struct ksym_error *flush_up_to(struct rounds *rounds, uint64_t up_to)
{
	struct ksym_pass *pass = rounds->buffer.pass;
	struct ksym_replay *replay = pass->replay;

	KSYM_TRY(ksym_sideband_apply(replay, up_to));
	if (rounds->samples.state == KSYM_PIPE_UNASKED)
		rounds->hold_to = rounds->position + MAX_HELD_BYTES;
	KSYM_TRY(ksym_pipe_samples_update(replay, &rounds->samples, up_to,
					  up_to != UINT64_MAX &&
						  rounds->position < rounds->hold_to));
	rounds->flushed_to = up_to;
	if (rounds->samples.state == KSYM_PIPE_HOLDING)
		return NULL;
	KSYM_TRY(queue_due(rounds, up_to));
	/* No sample can still tie with a record before `up_to`, but one can with a record at it. */
	ksym_tiebreak_forget_before(&replay->sideband.tiebreak, up_to);
	if (rounds->events_announced != replay->header->events.len) {
		rounds->events_announced = replay->header->events.len;
		KSYM_TRY(ksym_visit_between(pass));
	}
	KSYM_TRY(ksym_reorder_buffer_deliver(&rounds->buffer, up_to));

	/* The input may be endless, and no earlier sample can still come. */
	KSYM_TRY(ksym_tasks_compact(&replay->timeline.tasks, KSYM_MIN(up_to, rounds->newest)));
	/* A guest that got new records must be updated, which the cached pointer would skip. */
	for (unsigned int i = 0; i < replay->jobs; i++)
		replay->workers[i].locator.last_guest = NULL;
	return ksym_visit_between(pass);
}

static struct ksym_error *take_record(struct rounds *rounds, const struct ksym_perf_record *record)
{
	struct ksym_replay *replay = rounds->buffer.pass->replay;
	struct arrival arrival = {
		.position = rounds->position,
		.record = record->data,
		.is_sample = record->type == PERF_RECORD_SAMPLE,
	};

	if (record->type == KSYM_PERF_RECORD_FINISHED_ROUND) {
		uint64_t up_to = replay->traits.timed ? rounds->newest_a_round_ago : rounds->newest;

		rounds->newest_a_round_ago = rounds->newest;
		return flush_up_to(rounds, up_to);
	}
	KSYM_TRY(ksym_sideband_note(replay, record, arrival.position, &arrival.sort_time));
	if (arrival.is_sample && (!arrival.sort_time || arrival.sort_time == UINT64_MAX))
		arrival.sort_time = rounds->newest;
	rounds->newest = KSYM_MAX(rounds->newest, arrival.sort_time);
	KSYM_TRY(ksym_pipe_samples_add(replay, &rounds->samples, record, arrival.sort_time));
	if (ksym_reorder_buffer_wants(&rounds->buffer, record->type))
		KSYM_TRY_ALLOC(ksym_vec_push(&rounds->arrivals, arrival));
	return NULL;
}

static struct ksym_error *take_chunk(struct rounds *rounds, bool *ended)
{
	KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
	struct ksym_replay *replay = rounds->buffer.pass->replay;
	struct ksym_perf_record record;

	KSYM_TRY(ksym_perf_reader_next(replay->reader, 0, &chunk));
	KSYM_TRY(ksym_sideband_take_header(replay));
	*ended = !chunk.size;
	for (size_t at = 0; at < chunk.size; at += record.size) {
		record = ksym_perf_record_at(chunk.data + at, replay->header->swap);
		KSYM_TRY(take_record(rounds, &record));
		rounds->position += record.size;
	}
	return ksym_reorder_buffer_hold(&rounds->buffer, &chunk, rounds->newest);
}

/* Output that someone may be watching is held back only while records keep coming, or briefly. */
static struct ksym_error *limit_hold(struct rounds *rounds)
{
	const struct ksym_pass *pass = rounds->buffer.pass;

	if (rounds->samples.state != KSYM_PIPE_HOLDING ||
	    (pass->visitor->order == KSYM_ORDER_ANY && !pass->visitor->wait) ||
	    ksym_perf_reader_wait(pass->replay->reader,
				  pass->visitor->wait ? 0 : rounds->samples.deadline))
		return NULL;
	rounds->hold_to = 0;
	return flush_up_to(rounds, rounds->flushed_to);
}

struct ksym_error *ksym_pass_pipe(struct ksym_pass *pass)
{
	struct rounds rounds = { .buffer.pass = pass, .position = KSYM_FIRST_POSITION };
	struct ksym_error *err = NULL;

	for (bool ended = false; !ended && !err;) {
		err = take_chunk(&rounds, &ended) ?: limit_hold(&rounds);
		if (!err && !ended && pass->visitor->wait)
			err = pass->visitor->wait(pass->visitor->context);
	}
	if (!err)
		err = flush_up_to(&rounds, UINT64_MAX);
	ksym_vec_free(&rounds.arrivals);
	ksym_reorder_buffer_free(&rounds.buffer);
	return err;
}
