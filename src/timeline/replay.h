/* SPDX-License-Identifier: MIT */
/* One replay of a recording, for the files that drive it. */
#ifndef KSYM_TIMELINE_REPLAY_H
#define KSYM_TIMELINE_REPLAY_H

#include "timeline/locator.h"

struct ksym_replay_worker {
	struct ksym_worker visible;
	struct ksym_locator locator;
	KSYM_VEC(uint64_t) samples_by_leaf; /* by frame id */
	struct ksym_repeat *repeats;
	uint64_t malformed;
	char padding[128]; /* so that no two workers write to one cache line */
};

struct ksym_replay {
	struct ksym_timeline *timeline;
	const struct ksym_visitor *visitor;
	struct ksym_matcher matcher;
};

/* visit.c: from one record to the visitor. */

/* The two halves of ksym_visit_sample(): the thread and the filters that need no frame; the rest.
 */
struct ksym_error *ksym_visit_screen(const struct ksym_replay *replay,
				     struct ksym_replay_worker *worker, struct ksym_sample *sample,
				     uint64_t moment, bool *wanted);
struct ksym_error *ksym_visit_wanted(const struct ksym_replay *replay,
				     struct ksym_replay_worker *worker, struct ksym_sample *sample,
				     uint64_t moment);
struct ksym_error *ksym_visit_sample(const struct ksym_replay *replay,
				     struct ksym_replay_worker *worker, struct ksym_sample *sample,
				     uint64_t moment);
struct ksym_error *ksym_visit_sideband(const struct ksym_replay *replay,
				       struct ksym_replay_worker *worker,
				       const struct ksym_perf_record *record, uint64_t moment);
/* Counts the record as malformed if it cannot be decoded. */
bool ksym_visit_decode(const struct ksym_replay *replay, struct ksym_replay_worker *worker,
		       const struct ksym_perf_record *record, struct ksym_sample *sample);
void ksym_visit_progress(const struct ksym_replay *replay);
struct ksym_error *ksym_visit_between(const struct ksym_replay *replay);

/* unordered.c and ordered.c: the two ways through a surveyed file. pipe.c: the one through a pipe.
 */

struct ksym_error *ksym_replay_unordered(struct ksym_replay *replay);
struct ksym_error *ksym_replay_ordered(struct ksym_replay *replay);
struct ksym_error *ksym_replay_pipe(struct ksym_replay *replay);

#endif
