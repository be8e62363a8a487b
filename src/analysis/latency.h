/* SPDX-License-Identifier: MIT */
/*
 * The Latency column of `report`: a sample's period, divided by the number of threads that were
 * running. It is a function's share of the wall-clock time, where Overhead is that of CPU time.
 */
#ifndef KSYM_ANALYSIS_LATENCY_H
#define KSYM_ANALYSIS_LATENCY_H

#include "analysis/analysis.h"

/* Whether the recording has records of context switches, which the analysis needs. */
bool ksym_latency_is_recorded(const struct ksym_perf_header *header);

/* Before ksym_view_set_fields(): adds the columns. With `first`, latency orders the rows. */
void ksym_latency_add_columns(struct ksym_view *view, bool first);

/*
 * As ksym_profile_collect(), with only the samples at those `levels` of parallelism if any are
 * given. Like perf, it drops the default Latency columns again if nearly all samples were serial.
 */
struct ksym_error *ksym_latency_collect(struct ksym_replay *replay, struct ksym_view *view,
					const struct ksym_profile_opts *opts,
					const struct ksym_intervals *levels,
					struct ksym_profile **out);

#endif
