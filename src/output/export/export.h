/* SPDX-License-Identifier: MIT */
/* A recording in the formats of other tools. docs/export.md describes each. */
#ifndef KSYM_OUTPUT_EXPORT_EXPORT_H
#define KSYM_OUTPUT_EXPORT_EXPORT_H

#include "analysis/export_filter.h"
#include "output/table_text.h"

struct ksym_export {
	struct ksym_replay *replay;
	struct ksym_export_filter filter;
	bool periods; /* folded stacks count these instead of samples */
	struct ksym_text_sink sink;
};

typedef struct ksym_error *ksym_export_fn(const struct ksym_export *job);

struct ksym_error *ksym_export_folded(const struct ksym_export *job);
struct ksym_error *ksym_export_pprof(const struct ksym_export *job);
struct ksym_error *ksym_export_firefox(const struct ksym_export *job);
struct ksym_error *ksym_export_json(const struct ksym_export *job);
/* The schema of `perf data convert --to-json`. */
struct ksym_error *ksym_export_perf_json(const struct ksym_export *job);

/*
 * A sample's time in nanoseconds since 1970, or 0 if unknown. It is exact if the recording
 * names its clock. Otherwise the file is taken to have been written at `last_time`.
 */
uint64_t ksym_wall_time(const struct ksym_perf_header *header, uint64_t time, uint64_t last_time);

#endif
