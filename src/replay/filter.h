/* SPDX-License-Identifier: MIT */
/* Which samples a command wants. */
#ifndef KSYM_REPLAY_FILTER_H
#define KSYM_REPLAY_FILTER_H

#include "base/intervals.h"
#include "timeline/sample.h"

/* Each is the text of perf's flag, or NULL. All zeros wants every sample. */
struct ksym_filter {
	const char *time; /* "start,stop" in seconds, "10%/2", "0%-10%", or several of them */
	const char *cpus; /* "0,2-3" */
	const char *comms, *pids, *tids, *dsos, *symbols; /* lists, with file://PATH for more */
	bool no_host, no_guest;
	bool is_relative; /* the seconds of `time` count from the first sample */
};

/* A filter, parsed. An empty part wants everything. */
struct ksym_matcher {
	struct ksym_intervals times, cpus, pids, tids;
	struct ksym_strings comms, dsos, symbols;
	struct ksym_label_matches *labels; /* NULL unless a symbol is given as "work(int)" */
	bool no_host, no_guest;
	bool needs_span; /* a time is in percent, or relative */
};

/* `span` holds the times of the first and the last sample. Errors name the option. */
struct ksym_error *ksym_matcher_init(struct ksym_matcher *matcher, const struct ksym_filter *filter,
				     struct ksym_interval span);
void ksym_matcher_free(struct ksym_matcher *matcher);

/* Finds mistakes in the flags before any recording is read. */
struct ksym_error *ksym_filter_check(const struct ksym_filter *filter);

static inline bool ksym_intervals_want(const struct ksym_intervals *ranges, uint64_t value)
{
	return !ranges->len || ksym_intervals_hold(ranges, value);
}

static inline bool ksym_matcher_wants_task(const struct ksym_matcher *matcher, int32_t pid,
					   int32_t tid, const char *comm)
{
	return ksym_intervals_want(&matcher->pids, (uint32_t)pid) &&
	       ksym_intervals_want(&matcher->tids, (uint32_t)tid) &&
	       (!matcher->comms.index.count || ksym_strings_hold(&matcher->comms, comm));
}

static inline bool ksym_matcher_asks_for_code(const struct ksym_matcher *matcher)
{
	return matcher->dsos.index.count || matcher->symbols.index.count;
}

/* Whether it wants every time and CPU, and both the host and guests. */
static inline bool ksym_matcher_wants_all_places(const struct ksym_matcher *matcher)
{
	return !matcher->times.len && !matcher->cpus.len && !matcher->no_host && !matcher->no_guest;
}

static inline bool ksym_matcher_wants_all(const struct ksym_matcher *matcher)
{
	return ksym_matcher_wants_all_places(matcher) && !matcher->pids.len && !matcher->tids.len &&
	       !matcher->comms.index.count && !ksym_matcher_asks_for_code(matcher);
}

/* `frame` must have been named. */
struct ksym_error *ksym_matcher_wants_code(const struct ksym_matcher *matcher,
					   const struct ksym_frame *frame, bool *out);

#endif
