/* SPDX-License-Identifier: MIT */
/* The timeline's state, for the files of this folder alone. */
#ifndef KSYM_REPLAY_INTERNAL_H
#define KSYM_REPLAY_INTERNAL_H

#include "perfdata/piece.h"
#include "perfdata/prescan.h"
#include "perfdata/sample_inline.h"
#include "replay/deferred_chains.h"
#include "replay/group_reads.h"
#include "replay/pending.h"
#include "replay/replay.h"
#include "replay/tiebreak.h"
#include "timeline/frames.h"
#include "timeline/machines.h"
#include "timeline/tasks.h"
#include "user/user.h"

/* What a first walk learnt about one chunk. */
struct ksym_chunk_plan {
	size_t stream;
	uint64_t position; /* of its first byte, counted over all streams */
	struct ksym_interval
		sort_times;	   /* of its records; `first` is above `last` if none has a time */
	uint64_t earliest_to_come; /* in this chunk or a later one of its stream */
	size_t first_mark, marks;  /* in the timeline's: of all its samples, or of none */
};

KSYM_DEFINE_VEC(ksym_chunk_plans, struct ksym_chunk_plan);

/* What the events have in common. From a pipe, events may still be added. */
struct ksym_event_traits {
	size_t events_seen;
	bool timed;	  /* without times, a record's position in the file is its moment */
	bool reads_group; /* one sample stands for each counter that has moved */
	bool watches_modules;
	bool maps_data;
};

/* Side-band records between being found and being applied. */
struct ksym_sideband {
	struct ksym_pending pending;
	size_t pending_maps;
	struct ksym_tiebreak tiebreak; /* of the records that have been applied */
	struct ksym_piece_joiner joiner;
	bool has_pieces;
	bool has_snapshot, has_kernel_map; /* of the host */
	size_t build_ids_seen, bpf_functions_seen;
	uint64_t first_loss; /* the moment from which records may be missing */
	uint64_t lost_in_rings, lost_by_counters, lost_chunks, malformed;
};

struct ksym_replay {
	struct ksym_perf_reader *reader;
	const struct ksym_perf_header *header;
	const struct ksym_symbol_opts *symbol_opts;
	unsigned int jobs;

	struct ksym_event_traits traits;
	struct ksym_sideband sideband;
	struct ksym_deferred deferred;
	struct ksym_tracepoints *tracepoints;
	struct ksym_machines machines;
	struct ksym_user_images *user_images;
	struct ksym_tasks tasks;
	struct ksym_frames frames;
	struct ksym_nameless_image unmapped, unrecorded, guest_user;
	pthread_mutex_t made_up_comms_lock;
	struct ksym_strings made_up_comms;

	struct ksym_miss_stats past_miss_stats; /* of the frames that a renewal dropped */
	size_t size_after_gc;

	bool started; /* the survey of a file, or the one replay of a pipe */
	bool has_kernel_samples, warmed_up, first_pass_done;
	size_t cache_entries; /* for each worker; a power of two, which a small file keeps low */
	struct ksym_perf_marks marks;
	struct ksym_chunk_plans plans; /* stream by stream */
	struct ksym_interval sample_times;
	struct ksym_pass_worker *workers; /* one for each job; they keep the last replay's counts */
};

/* sideband.c: finds the records that change the machines, and applies them in time order. */

struct ksym_error *ksym_sideband_take_header(struct ksym_replay *replay);
/* True of the tracepoints that tell of modules. */
bool ksym_sideband_wants_samples(const struct ksym_perf_event *event);
/* Notes any record at `position`, and gives its moment: 0 if it has none. */
struct ksym_error *ksym_sideband_note(struct ksym_replay *replay,
				      const struct ksym_perf_record *record, uint64_t position,
				      uint64_t *sort_time);
struct ksym_error *ksym_sideband_apply(struct ksym_replay *replay, uint64_t up_to);
void ksym_sideband_free(struct ksym_sideband *sideband);

/* The moment at which to look a sample up. `fallback` serves one without a time among others. */
static inline uint64_t ksym_sample_sort_time(const struct ksym_replay *replay, uint64_t time,
					     uint64_t position, uint64_t fallback,
					     size_t *tie_cursor)
{
	if (!replay->traits.timed)
		return position;
	if (!time || time == UINT64_MAX)
		return fallback;
	return time - ksym_tiebreak_sample_is_first(&replay->sideband.tiebreak,
						    (struct ksym_stamp){ time, position },
						    tie_cursor);
}

/* survey.c: the first walk over a file, which applies all its side-band records. */

struct ksym_error *ksym_replay_first_pass(struct ksym_replay *replay,
					  const struct ksym_visitor *visitor);

/* The second walk relies on the first one's checks, but must end even if the file has changed. */
static inline bool ksym_record_fits(const struct ksym_perf_record *record, size_t room)
{
	return record->size >= sizeof(struct perf_event_header) && record->size <= room;
}

struct ksym_error *ksym_replay_changed(const struct ksym_replay *replay);

enum {
	KSYM_FEWEST_CACHE_ENTRIES = 1 << 10,
	KSYM_MOST_CACHE_ENTRIES = 1 << 16
};

/* Positions start here, so that none is 0. */
enum {
	KSYM_FIRST_POSITION = 1
};
/* The survey counts for one of these parts of the progress, and the samples for the rest. */
enum {
	KSYM_PROGRESS_PARTS = 5
};

#endif
