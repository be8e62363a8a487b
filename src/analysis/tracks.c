// SPDX-License-Identifier: MIT
/* Workers find each sample's stack. Their output, which arrives in time order, is not text. */
#include "analysis/tracks.h"

#include "base/leb128.h"
#include "perfdata/off_cpu.h"
#include "replay/off_cpu.h"
#include "table/diff.h"
#include "table/stack_counter.h"

enum {
	NSEC_PER_MSEC = 1000000,
	/* About the most samples that one thread gets for its waits. */
	STEPS_IN_A_RECORDING = 20000,
	MOST_STEPS = 1 << 24,
};

struct located_sample {
	const struct ksym_stack *stack;
	const struct ksym_perf_event *event;
	const char *comm;
	int32_t pid, tid;
	uint64_t time, period;
};

struct collector {
	struct ksym_tracks *tracks;
	const struct ksym_export_filter *filter;
	struct ksym_replay *replay;
	struct ksym_stack_counter *counter;
	uint64_t steps;
};

void ksym_tracks_free(struct ksym_tracks *tracks)
{
	ksym_vec_for_each(track, &tracks->list)
		ksym_buf_free(&(*track)->samples);
	ksym_vec_free(&tracks->list);
	ksym_profile_free(tracks->profile);
	ksym_index_free(&tracks->index);
	ksym_arena_free(&tracks->arena);
}

static uint64_t hash_track(const struct ksym_perf_event *event, int32_t pid, int32_t tid)
{
	return ksym_hash_mix(event->index, (uint64_t)(uint32_t)pid << 32 | (uint32_t)tid);
}

struct ksym_track *ksym_tracks_find(const struct ksym_tracks *tracks,
				    const struct ksym_perf_event *event, int32_t pid, int32_t tid)
{
	struct ksym_track *track;

	ksym_index_for_each(track, &tracks->index, hash_track(event, pid, tid)) {
		if (track->event == event && track->pid == pid && track->tid == tid)
			break;
	}
	return track;
}

static struct ksym_track *add_track(struct ksym_tracks *tracks, const struct located_sample *sample)
{
	const struct ksym_track empty = { sample->event, sample->pid, sample->tid };
	struct ksym_track *track = ksym_arena_copy(&tracks->arena, &empty, sizeof(empty));

	if (!track || !ksym_vec_push(&tracks->list, track) ||
	    !ksym_index_add(&tracks->index, hash_track(empty.event, empty.pid, empty.tid), track))
		return NULL;
	return track;
}

uint64_t ksym_event_interval(const struct ksym_perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->freq)
		return attr->sample_freq ? KSYM_NSEC_PER_SEC / attr->sample_freq : 0;
	return ksym_counts_time(attr) ? attr->sample_period : 0;
}

static void set_time_axis(const struct collector *collector, const struct located_sample *first)
{
	const struct ksym_perf_header *header = ksym_replay_header(collector->replay);
	uint64_t span = header->last_sample_time - header->first_sample_time;
	struct ksym_tracks *tracks = collector->tracks;

	tracks->first_time = ksym_replay_off_cpu_start(collector->replay) ?: first->time;
	if (!ksym_event_times_waits(first->event))
		tracks->interval = ksym_event_interval(first->event) ?: NSEC_PER_MSEC;
	else if (ksym_is_time_of_total(header->last_sample_time))
		tracks->interval = NSEC_PER_MSEC;
	else
		tracks->interval =
			(span / STEPS_IN_A_RECORDING / NSEC_PER_MSEC + 1) * NSEC_PER_MSEC;
}

static struct ksym_error *append(struct ksym_track *track, const struct ksym_stack *stack,
				 uint64_t time)
{
	struct ksym_buf *bytes = &track->samples;
	char *at;

	KSYM_TRY_ALLOC(ksym_buf_reserve(bytes, (size_t)2 * KSYM_LONGEST_LEB128));
	at = ksym_put_difference(bytes->data + bytes->len, (uintptr_t)track->last.stack,
				 (uintptr_t)stack);
	at = ksym_put_difference(at, track->last.time, time);
	bytes->len = (size_t)(at - bytes->data);
	track->last = (struct ksym_track_sample){ stack, time };
	return NULL;
}

static struct ksym_error *add_steps(struct collector *collector, struct ksym_track *track,
				    const struct located_sample *wait)
{
	const struct ksym_tracks *tracks = collector->tracks;
	uint64_t length = ksym_add_saturated(track->leftover, wait->period);
	uint64_t count = length / tracks->interval;
	uint64_t time = track->samples.len ? track->last.time : tracks->first_time;

	collector->steps += KSYM_MIN(count, (uint64_t)MOST_STEPS + 1);
	if (collector->steps > MOST_STEPS)
		return ksym_error_new(
			"%s: its waits would take more than %d samples in this format; "
			"choose threads with --comms, --pid or --tid",
			ksym_replay_path(collector->replay), MOST_STEPS);
	track->leftover = length % tracks->interval;
	while (count--) {
		uint64_t before_end =
			KSYM_MIN(count * tracks->interval + track->leftover, wait->time);

		time = KSYM_MAX(time, wait->time - before_end);
		KSYM_TRY(append(track, wait->stack, time));
	}
	return NULL;
}

static struct ksym_error *add_sample(struct collector *collector,
				     const struct located_sample *sample)
{
	struct ksym_tracks *tracks = collector->tracks;
	struct ksym_track *track =
		ksym_tracks_find(tracks, sample->event, sample->pid, sample->tid);

	if (!tracks->list.len)
		set_time_axis(collector, sample);
	/* A record may come late in a pipe, and times must not fall. */
	tracks->last_time = KSYM_MAX(tracks->last_time, sample->time);

	KSYM_TRY_ALLOC(track = track ?: add_track(tracks, sample));
	track->comm = sample->comm;
	if (ksym_event_times_waits(sample->event))
		return add_steps(collector, track, sample);
	return append(track, sample->stack, tracks->last_time);
}

static struct ksym_error *add_samples(void *context, const char *bytes, size_t size)
{
	struct located_sample sample;

	for (size_t at = 0; at < size; at += sizeof(sample)) {
		memcpy(&sample, bytes + at, sizeof(sample));
		KSYM_TRY(add_sample(context, &sample));
	}
	return NULL;
}

static struct ksym_error *locate_sample(void *context, struct ksym_worker *worker,
					const struct ksym_sample *sample)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	const struct collector *collector = context;
	struct located_sample located = { NULL,	       NULL,	     sample->comm,  fields->pid,
					  fields->tid, fields->time, fields->period };
	bool is_merged;

	if (!ksym_export_filter_has_event(collector->filter, fields->event))
		return NULL;
	if (ksym_event_times_waits(fields->event) && ksym_is_time_of_total(fields->time)) {
		ksym_warn(
			ksym_replay_symbol_opts(collector->replay)->log,
			"%s: the totals of off-CPU time are left out, as they have no place in time; "
			"the other formats keep them",
			ksym_replay_path(collector->replay));
		return NULL;
	}
	KSYM_TRY(ksym_stack_counter_add(collector->counter, worker, sample, NULL));
	located.stack = container_of(worker->count, struct ksym_stack, count);
	located.event =
		ksym_export_merged_event(collector->filter, ksym_replay_header(collector->replay),
					 fields->event, &is_merged);
	ksym_buf_put(&worker->text, &located, sizeof(located));
	return NULL;
}

struct ksym_error *ksym_tracks_collect(struct ksym_tracks *tracks,
				       const struct ksym_export_filter *filter,
				       struct ksym_replay *replay)
{
	KSYM_AUTO(ksym_stack_counter_freep) struct ksym_stack_counter *counter = NULL;
	const struct ksym_profile_opts opts = { .max_depth = filter->max_depth };
	struct collector collector = { tracks, filter, replay };
	struct ksym_visitor visitor =
		ksym_export_filter_visitor(filter, KSYM_ORDER_TEXT, &collector);

	KSYM_TRY(ksym_stack_counter_new(replay, &opts, &counter));
	collector.counter = counter;
	visitor.sample = locate_sample;
	visitor.emit = add_samples;
	KSYM_TRY(ksym_replay_run(replay, &visitor));
	KSYM_TRY(ksym_export_filter_check_event(filter, replay));
	return ksym_stack_counter_take(counter, &tracks->profile);
}
