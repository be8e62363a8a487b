/* SPDX-License-Identifier: MIT */
/* A recording's samples by thread and event, in time order, for formats that have a time axis. */
#ifndef KSYM_ANALYSIS_TRACKS_H
#define KSYM_ANALYSIS_TRACKS_H

#include "analysis/export_filter.h"
#include "base/cursor.h"
#include "table/profile.h"

struct ksym_track_sample {
	const struct ksym_stack *stack;
	uint64_t time;
};

/* One thread's samples of one event. Off-CPU time gives a sample at each step of the interval. */
struct ksym_track {
	const struct ksym_perf_event *event;
	int32_t pid, tid;
	const char *comm; /* of its latest sample */
	/* For ksym_track_next(): each sample's differences from the one before. */
	struct ksym_buf samples;
	struct ksym_track_sample last;
	uint64_t leftover; /* nanoseconds of off-CPU time that no step has taken yet */
};

/* Replaces `sample`, which is all zeros at first, by the next one in a track's `samples`. */
static inline bool ksym_track_next(struct ksym_cursor *samples, struct ksym_track_sample *sample)
{
	if (!samples->left)
		return false;
	sample->stack =
		(void *)((uintptr_t)sample->stack + (uintptr_t)ksym_cursor_leb128(samples, true));
	sample->time += ksym_cursor_leb128(samples, true);
	return true;
}

/* All zeros is empty. */
struct ksym_tracks {
	KSYM_VEC(struct ksym_track *) list; /* in the order of their first samples */
	struct ksym_profile *profile;	    /* holds the stacks */
	uint64_t first_time, last_time;
	uint64_t interval; /* 0 without samples */

	struct ksym_index index;
	struct ksym_arena arena;
};

struct ksym_error *ksym_tracks_collect(struct ksym_tracks *tracks,
				       const struct ksym_export_filter *filter,
				       struct ksym_replay *replay);
/* NULL if there is none. */
struct ksym_track *ksym_tracks_find(const struct ksym_tracks *tracks,
				    const struct ksym_perf_event *event, int32_t pid, int32_t tid);
void ksym_tracks_free(struct ksym_tracks *tracks);

/* The nanoseconds that a thread runs between two samples, or 0 if that is not fixed. */
uint64_t ksym_event_interval(const struct ksym_perf_event *event);

#endif
