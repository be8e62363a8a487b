// SPDX-License-Identifier: MIT
/*
 * The only pass over a pipe. The recorder writes a FINISHED_ROUND record each time that it has
 * drained its rings. No record after it is older than the newest one of two rounds ago.
 *
 * A deferred user chain comes only when its task returns to user space, any number of rounds after
 * its sample. Later records wait for it, so that the order is that of a file. Past a limit, the
 * sample is parked and visited late or, where order affects the results, visited without the chain.
 */
#include "replay/frame_gc.h"
#include "replay/kernel_samples.h"
#include "replay/reorder_buffer.h"

enum {
	MAX_HELD_BYTES = 64 << 20, /* while symbol files wait for enough samples to be tested */
	PARK_AFTER_BYTES = 16 << 20,
	GIVE_UP_AFTER_BYTES = 256 << 20,
	MAX_PARKED = 1 << 16,
};

struct arrival {
	uint64_t sort_time, position;
	const uint8_t *record;
	bool is_sample;
	bool lacks_chain; /* when it was last checked */
};

struct rounds {
	struct ksym_reorder_buffer buffer;
	KSYM_VEC(struct arrival) arrivals;
	KSYM_VEC(struct arrival) parked; /* each record is a copy from malloc() */
	size_t flush_at; /* the number of arrivals that is worth going through them all again */
	size_t events_announced;
	uint64_t position;
	uint64_t newest, newest_a_round_ago;

	struct ksym_pipe_samples samples;
	uint64_t flushed_to, hold_to; /* a sort time, and the position at which holding must end */
};

/* Whether it is a sample whose deferred chain has not come, and may still. */
static bool lacks_chain(const struct ksym_replay *replay, const uint8_t *data, bool is_parked)
{
	struct ksym_perf_record record = ksym_perf_record_at(data, replay->header->swap);
	struct ksym_perf_sample sample;

	return ksym_perf_sample_decode(replay->header, &record, &sample) &&
	       ksym_deferred_is_missing(&replay->deferred, &sample) &&
	       !(is_parked && ksym_tasks_has_exited(&replay->timeline.tasks, sample.tid));
}

static bool may_park(const struct rounds *rounds)
{
	const struct ksym_pass *pass = rounds->buffer.pass;

	return pass->visitor->order != KSYM_ORDER_SERIAL && !pass->replay->traits.reads_group &&
	       rounds->parked.len < MAX_PARKED;
}

/* Lowers `up_to` to just before the first sample that later records should wait for. */
static uint64_t wait_for_chains(struct rounds *rounds, uint64_t up_to)
{
	uint64_t limit = may_park(rounds) ? PARK_AFTER_BYTES : GIVE_UP_AFTER_BYTES;

	ksym_vec_for_each(arrival, &rounds->arrivals) {
		if (!arrival->lacks_chain || arrival->sort_time > up_to)
			continue;
		arrival->lacks_chain =
			lacks_chain(rounds->buffer.pass->replay, arrival->record, false);
		if (arrival->lacks_chain && arrival->sort_time &&
		    rounds->position - arrival->position < limit)
			up_to = arrival->sort_time - 1;
	}
	return up_to;
}

static struct ksym_error *park(struct rounds *rounds, struct arrival arrival)
{
	size_t size =
		ksym_perf_record_at(arrival.record, rounds->buffer.pass->replay->header->swap).size;
	KSYM_AUTO(ksym_freep) uint8_t *copy = malloc(size);

	KSYM_TRY_ALLOC(copy && ksym_vec_reserve(&rounds->parked, rounds->parked.len + 1));
	memcpy(copy, arrival.record, size);
	arrival.record = KSYM_TAKE(copy);
	rounds->parked.at[rounds->parked.len++] = arrival;
	return NULL;
}

/* Queues the parked samples that have no more to wait for. The buffer takes over their copies. */
static struct ksym_error *unpark(struct rounds *rounds, bool at_end)
{
	struct ksym_error *err = NULL;
	size_t kept = 0;

	ksym_vec_for_each(parked, &rounds->parked) {
		KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk copy = { 0 };

		if (err ||
		    (!at_end && lacks_chain(rounds->buffer.pass->replay, parked->record, true))) {
			rounds->parked.at[kept++] = *parked;
			continue;
		}
		copy.memory = (void *)parked->record;
		err = ksym_queue_add(&rounds->buffer.queue, parked->sort_time, parked->record)
			      ? ksym_reorder_buffer_hold(&rounds->buffer, &copy, parked->sort_time)
			      : ksym_error_nomem();
	}
	rounds->parked.len = kept;
	return err;
}

/* A sample's sort time is known only once every record with its time stamp has been read. */
static struct ksym_error *queue_due(struct rounds *rounds, uint64_t up_to, bool at_end)
{
	struct ksym_replay *replay = rounds->buffer.pass->replay;
	struct ksym_tie_cursor tie_cursor = { 0 };
	size_t kept = 0;

	ksym_vec_for_each(arrival, &rounds->arrivals) {
		if (arrival->sort_time > up_to) {
			rounds->arrivals.at[kept++] = *arrival;
			continue;
		}
		if (arrival->is_sample)
			arrival->sort_time =
				ksym_sample_sort_time(replay, arrival->sort_time, arrival->position,
						      arrival->sort_time, &tie_cursor);
		if (arrival->lacks_chain && !at_end && may_park(rounds)) {
			KSYM_TRY(park(rounds, *arrival));
			continue;
		}
		KSYM_TRY_ALLOC(
			ksym_queue_add(&rounds->buffer.queue, arrival->sort_time, arrival->record));
	}
	rounds->arrivals.len = kept;
	return NULL;
}

static size_t jit_maps_to_check(const struct ksym_pass *pass)
{
	return pass->visitor->follows_jit_maps
		       ? ksym_user_images_jit_work(pass->replay->timeline.user_images)
		       : 0;
}

static struct ksym_error *flush_up_to(struct rounds *rounds, uint64_t up_to, bool at_end)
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
	KSYM_TRY(unpark(rounds, at_end));
	KSYM_TRY(queue_due(rounds, up_to, at_end));
	/* No sample can still tie with a record before `up_to`, but one can with a record at it. */
	ksym_tiebreak_forget_before(&replay->sideband.tiebreak, up_to);
	if (rounds->events_announced != replay->header->events.len) {
		rounds->events_announced = replay->header->events.len;
		KSYM_TRY(ksym_visit_between(pass));
	}
	if (jit_maps_to_check(pass))
		KSYM_TRY(ksym_replay_reload_jit_maps(replay));
	KSYM_TRY(ksym_reorder_buffer_deliver(&rounds->buffer, up_to));

	/* The input may be endless, and no earlier sample can still come. */
	KSYM_TRY(ksym_tasks_compact(&replay->timeline.tasks, KSYM_MIN(up_to, rounds->newest)));
	ksym_deferred_forget(&replay->deferred, up_to);
	/* A guest that got new records must be updated, which the cached pointer would skip. */
	for (unsigned int i = 0; i < replay->jobs; i++)
		replay->workers[i].locator.last_guest = NULL;
	return ksym_visit_between(pass);
}

static struct ksym_error *end_round(struct rounds *rounds)
{
	uint64_t complete = rounds->buffer.pass->replay->traits.timed ? rounds->newest_a_round_ago
								      : rounds->newest;
	uint64_t up_to;

	rounds->newest_a_round_ago = rounds->newest;
	if (rounds->arrivals.len < rounds->flush_at)
		return NULL;
	up_to = wait_for_chains(rounds, complete);
	KSYM_TRY(flush_up_to(rounds, up_to, false));
	/* While records or JIT maps pile up, skip rounds, so that the work stays linear. */
	rounds->flush_at = rounds->arrivals.len + jit_maps_to_check(rounds->buffer.pass) / 2 +
			   ((up_to < complete ? rounds->arrivals.len : 0) + rounds->parked.len) / 8;
	return NULL;
}

static struct ksym_error *take_record(struct rounds *rounds, const struct ksym_perf_record *record)
{
	struct ksym_replay *replay = rounds->buffer.pass->replay;
	struct arrival arrival = {
		.position = rounds->position,
		.record = record->data,
		.is_sample = record->type == PERF_RECORD_SAMPLE,
	};

	if (record->type == KSYM_PERF_RECORD_FINISHED_ROUND)
		return end_round(rounds);
	KSYM_TRY(ksym_sideband_note(replay, record, arrival.position, &arrival.sort_time));
	if (arrival.is_sample && (!arrival.sort_time || arrival.sort_time == UINT64_MAX))
		arrival.sort_time = rounds->newest;
	arrival.lacks_chain = arrival.is_sample && rounds->buffer.pass->visitor->max_depth &&
			      lacks_chain(replay, record->data, false);
	rounds->newest = KSYM_MAX(rounds->newest, arrival.sort_time);
	KSYM_TRY(ksym_pipe_samples_add(replay, &rounds->samples, record, arrival.sort_time));
	if (ksym_pass_wants_record(rounds->buffer.pass, record->type))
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
	return flush_up_to(rounds, rounds->flushed_to, false);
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
		err = flush_up_to(&rounds, UINT64_MAX, true);
	ksym_vec_for_each(parked, &rounds.parked)
		free((void *)parked->record);
	ksym_vec_free(&rounds.parked);
	ksym_vec_free(&rounds.arrivals);
	ksym_reorder_buffer_free(&rounds.buffer);
	return err;
}
