/* SPDX-License-Identifier: MIT */
/* One replay of a recording, for the files that drive it. */
#ifndef KSYM_REPLAY_PASS_H
#define KSYM_REPLAY_PASS_H

#include "replay/locator.h"

struct ksym_pass_worker {
	struct ksym_worker visible;
	struct ksym_locator locator;
	KSYM_VEC(uint64_t) samples_by_leaf; /* by frame id */
	struct ksym_sample_cache *sample_cache;
	size_t tie_cursor;
	uint64_t malformed;
	char padding[128]; /* so that no two workers write to one cache line */
};

struct ksym_pass {
	struct ksym_replay *replay;
	const struct ksym_visitor *visitor;
	struct ksym_matcher matcher;
};

/* visit.c: from one record to the visitor. */

/* Whether the filter wants records of that cpumode and CPU. */
bool ksym_visit_wants_place(const struct ksym_matcher *matcher, uint16_t misc, int32_t cpu);
struct ksym_error *ksym_visit_sample(const struct ksym_pass *pass, struct ksym_pass_worker *worker,
				     struct ksym_sample *sample, uint64_t sort_time);
struct ksym_error *ksym_visit_sideband(const struct ksym_pass *pass,
				       struct ksym_pass_worker *worker,
				       const struct ksym_perf_record *record, uint64_t sort_time);
/* Counts the record as malformed if it cannot be decoded. */
bool ksym_visit_decode(const struct ksym_pass *pass, struct ksym_pass_worker *worker,
		       const struct ksym_perf_record *record, struct ksym_sample *sample);
void ksym_visit_progress(const struct ksym_pass *pass, size_t chunks_read);
struct ksym_error *ksym_visit_between(const struct ksym_pass *pass);

/* unordered.c and ordered.c are the ways through a surveyed file, and pipe.c through a pipe. */

struct ksym_error *ksym_pass_unordered(struct ksym_pass *pass);
struct ksym_error *ksym_pass_ordered(struct ksym_pass *pass);
struct ksym_error *ksym_pass_pipe(struct ksym_pass *pass);

#endif
