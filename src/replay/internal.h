/* SPDX-License-Identifier: MIT */
/*
 * The state of a replay. Private to replay/.
 *
 * Records are ordered and looked up by their "sort time": the time stamp or, if the recording has
 * no time stamps, the position in the file.
 */
#ifndef KSYM_REPLAY_INTERNAL_H
#define KSYM_REPLAY_INTERNAL_H

#include "perfdata/prescan.h"
#include "perfdata/sample_inline.h"
#include "replay/cgroups.h"
#include "replay/deferred_chains.h"
#include "replay/lookup_cache.h"
#include "replay/queue.h"
#include "timeline/frames.h"

enum {
	KSYM_FEWEST_CACHE_ENTRIES = 1 << 10,
	KSYM_MOST_CACHE_ENTRIES = 1 << 16,
	KSYM_FIRST_POSITION = 1, /* so that no record's position is 0 */
	KSYM_PROGRESS_PARTS = 5, /* the first pass counts for one of them */
};

/* What the first pass found in one chunk. */
struct ksym_chunk_plan {
	size_t stream, number; /* in that stream */
	bool is_mapped;	       /* as are all of its stream, which can then be read in any order */
	size_t records;	       /* at most */
	uint64_t position;     /* of its first byte, counted over all streams */
	struct ksym_interval sort_times; /* `first` is above `last` if no record has a time */
	uint64_t earliest_to_come; /* below every sort time in it, and in those read after it */
	size_t first_mark, marks;  /* in the file plan's marks: all of its samples, or none */
};

KSYM_DEFINE_VEC(ksym_chunk_plans, struct ksym_chunk_plan);

/* What the first pass found in a file, for the second. A pipe has no first pass. */
struct ksym_file_plan {
	bool complete;
	bool ignores_kernel; /* so its symbol files could not be tested against the samples */
	bool has_kernel_samples, has_guest_samples, preloaded;
	struct ksym_chunk_plans chunks; /* stream by stream */
	struct ksym_perf_marks marks;
	struct ksym_interval sample_times;
	size_t cache_entries; /* for each worker: a power of two, lower for a small file */
};

/* What the events have in common. From a pipe, events may still be added. */
struct ksym_event_traits {
	size_t events_seen;
	bool timed;	  /* the records have time stamps */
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
	bool simpleperf_added;
	bool has_snapshot, has_kernel_map; /* of the host */
	size_t build_ids_seen, bpf_functions_seen;
	uint64_t lost_in_rings;	   /* by LOST records */
	uint64_t lost_by_counters; /* the same losses, as perf read them with PERF_FORMAT_LOST */
	uint64_t dropped; /* by the kernel's LOST_SAMPLES records: other losses, such as of PEBS */
	uint64_t lost_chunks, malformed;
	bool has_pauses;
};

/* One thread's caches and counts. The counts last until the next pass. */
struct ksym_pass_worker {
	struct ksym_worker visible;
	struct ksym_locator locator;
	struct ksym_lookup_cache lookups;
	KSYM_VEC(uint64_t) samples_by_leaf; /* by frame id */
	/* Of struct ksym_miss_stat, in `stat_arena`. The first is for a visitor with `counts`. */
	struct ksym_index leaf_stats, field_stats;
	struct ksym_arena stat_arena;
	struct ksym_sample_cache *sample_cache;
	struct ksym_tie_cursor tie_cursor;
	uint64_t malformed;
	uint64_t lazy_samples; /* they have no leaf to be counted by */
	char padding[128];     /* so that no two workers write to one cache line */
};

struct ksym_replay {
	struct ksym_perf_reader *reader;
	const struct ksym_perf_header *header;
	const struct ksym_symbol_opts *symbol_opts;
	unsigned int jobs;
	bool started; /* the first pass over a file, or the only one over a pipe */

	struct ksym_event_traits traits;
	struct ksym_tracepoints *tracepoints;
	struct ksym_sideband sideband;
	struct ksym_deferred deferred;
	struct ksym_off_cpu *off_cpu; /* NULL unless samples are weighed by their waits */
	struct ksym_cgroups cgroups;
	bool off_cpu_runs;
	struct ksym_timeline timeline;
	struct ksym_file_plan plan;
	struct ksym_pass_worker *workers; /* one for each job */

	struct ksym_frames frames;
	struct ksym_miss_stats past_miss_stats; /* of the frames that frame_gc.c has dropped */
	size_t size_after_gc;
	struct ksym_map vcpus; /* by tid, for kernel_samples.c */
	struct ksym_arena vcpu_arena;
};

/* One call of ksym_replay_run(). */
struct ksym_pass {
	struct ksym_replay *replay;
	const struct ksym_visitor *visitor;
	struct ksym_matcher matcher;
};

/* sideband.c: collects the side-band records, and applies them to the timeline in time order. */

struct ksym_error *ksym_sideband_take_header(struct ksym_replay *replay);
/* Whether the event is module:module_load or module:module_free. */
bool ksym_sideband_wants_samples(const struct ksym_perf_event *event);
/* Takes the record at `position`, of any type, and gives its sort time, or 0 if it has none. */
struct ksym_error *ksym_sideband_note(struct ksym_replay *replay,
				      const struct ksym_perf_record *record, uint64_t position,
				      uint64_t *sort_time);
struct ksym_error *ksym_sideband_apply(struct ksym_replay *replay, uint64_t up_to);

/* A sample's sort time. `fallback` is for one that lacks a time stamp where others have one. */
static inline uint64_t ksym_sample_sort_time(const struct ksym_replay *replay, uint64_t time,
					     uint64_t position, uint64_t fallback,
					     struct ksym_tie_cursor *tie_cursor)
{
	if (likely(ksym_tie_cursor_is_clear(tie_cursor, time)))
		return time;
	if (!replay->traits.timed)
		return position;
	if (!time || time == UINT64_MAX)
		return fallback;
	return time - ksym_tiebreak_sample_is_first(&replay->sideband.tiebreak,
						    (struct ksym_stamp){ time, position },
						    tie_cursor);
}

/* first_pass.c: applies all side-band records of a file, and fills in the file plan. */

struct ksym_error *ksym_replay_first_pass(struct ksym_replay *replay,
					  const struct ksym_visitor *visitor);

/* The second pass relies on the first one's checks, but must end even if the file has changed. */
static inline bool ksym_record_fits(const struct ksym_perf_record *record, size_t room)
{
	return record->size >= sizeof(struct perf_event_header) && record->size <= room;
}

struct ksym_error *ksym_replay_changed(const struct ksym_replay *replay);

/* visit.c: from one record to the visitor. */

/* Whether the filter wants records of that cpumode and CPU. */
static inline bool ksym_visit_wants_place(const struct ksym_matcher *matcher, uint16_t misc,
					  int32_t cpu)
{
	enum ksym_mode mode = ksym_mode_of(misc);
	bool is_guest = mode == KSYM_MODE_GUEST_KERNEL || mode == KSYM_MODE_GUEST_USER;

	return !(is_guest ? matcher->no_guest : matcher->no_host) &&
	       ksym_intervals_want(&matcher->cpus, (uint32_t)cpu);
}

struct ksym_error *ksym_visit_sample(const struct ksym_pass *pass, struct ksym_pass_worker *worker,
				     struct ksym_sample *sample, uint64_t sort_time);
/* For a sample that a lazy visitor wants, and that has nothing but its fields. */
static inline struct ksym_error *ksym_visit_lazily(const struct ksym_visitor *visitor,
						   struct ksym_pass_worker *worker,
						   const struct ksym_sample *sample,
						   uint64_t sort_time)
{
	worker->lazy_samples++;
	ksym_locator_start(&worker->locator, sort_time);
	return visitor->sample(visitor->context, &worker->visible, sample);
}

/* As ksym_visit_sample(), for a sample whose `comm` is set, and whose time, CPU and task the filter
 * wants. */
struct ksym_error *ksym_visit_wanted_task(const struct ksym_pass *pass,
					  struct ksym_pass_worker *worker,
					  struct ksym_sample *sample, uint64_t sort_time);
/* Adds a sample to the worker's log, if the visitor keeps one. */
static inline struct ksym_error *ksym_visit_log(const struct ksym_pass *pass,
						const struct ksym_pass_worker *worker,
						const struct ksym_count *count, uint64_t time,
						uint64_t period)
{
	struct ksym_sample_log *logs = pass->visitor->logs;

	KSYM_TRY_ALLOC(likely(!logs) ||
		       ksym_sample_log_add(&logs[worker->visible.number], count, time, period));
	return NULL;
}

struct ksym_error *ksym_visit_sideband(const struct ksym_pass *pass,
				       struct ksym_pass_worker *worker,
				       const struct ksym_perf_sideband *record, uint64_t sort_time);
/* Counts the record as malformed if it cannot be decoded. */
static inline bool ksym_visit_decode(const struct ksym_pass *pass, struct ksym_pass_worker *worker,
				     const struct ksym_perf_record *record,
				     struct ksym_sample *sample)
{
	bool decoded = ksym_perf_sample_decode(pass->replay->header, record, &sample->fields);

	worker->malformed += !decoded;
	return decoded;
}

void ksym_visit_progress(const struct ksym_pass *pass, size_t chunks_read);
struct ksym_error *ksym_visit_between(const struct ksym_pass *pass);

/* unordered.c, ordered.c, serial.c: the second pass over a file. pipe.c: the only one of a pipe. */

struct ksym_error *ksym_pass_unordered(struct ksym_pass *pass);
struct ksym_error *ksym_pass_ordered(struct ksym_pass *pass);
struct ksym_error *ksym_pass_serial(struct ksym_pass *pass);
struct ksym_error *ksym_pass_pipe(struct ksym_pass *pass);

/* sample_cache.c: visits each sample of a chunk, or counts it with an equal one. */

struct ksym_error *ksym_sample_cache_visit(const struct ksym_pass *pass,
					   struct ksym_pass_worker *worker,
					   const struct ksym_perf_chunk *chunk,
					   const struct ksym_chunk_plan *plan);
/* Flushes the worker's cache into the visitor's counts, and frees it. */
void ksym_sample_cache_finish(const struct ksym_pass *pass, struct ksym_pass_worker *worker);

/* miss_stats.c: counts a tracepoint field whose address led to this named frame. */
struct ksym_error *ksym_count_field(struct ksym_pass_worker *worker,
				    const struct ksym_frame *frame);

#endif
