/* SPDX-License-Identifier: MIT */
/* Counts in perf.data, as `perf stat record` stores them: STAT records, in rounds. */
#ifndef KSYM_STAT_RECORDING_H
#define KSYM_STAT_RECORDING_H

#include "perfdata/reader.h"
#include "perfdata/writer.h"
#include "record/destination.h"
#include "stat/stat.h"

enum {
	KSYM_PERF_RECORD_THREAD_MAP = 73,
	KSYM_PERF_RECORD_CPU_MAP,
	KSYM_PERF_RECORD_STAT_CONFIG,
	KSYM_PERF_RECORD_STAT,
	KSYM_PERF_RECORD_STAT_ROUND,

	KSYM_STAT_CONFIG_AGGREGATION = 0,
	KSYM_STAT_CONFIG_INTERVAL,
	KSYM_STAT_CONFIG_SCALE,

	KSYM_EVENT_UPDATE_UNIT = 0,
	KSYM_EVENT_UPDATE_SCALE = 1,
	KSYM_EVENT_UPDATE_CPUS = 3,

	KSYM_CPU_MAP_LIST = 0,
	KSYM_CPU_MAP_MASK,
	KSYM_CPU_MAP_RANGE,
};

/* recording_write.c */

/* Open `destination`, and zero the rest. It must not move. */
struct ksym_stat_writer {
	struct ksym_destination destination;
	struct ksym_perf_header header;
	struct ksym_perf_writer *file;
	uint64_t rounds;
};

/* Writes the events, CPUs and threads. The file gets its name with the first round. */
struct ksym_error *ksym_stat_writer_start(struct ksym_stat_writer *writer,
					  const struct ksym_stat_options *counted,
					  const struct ksym_counts *counts,
					  const char *const *argv);
/* Writes the readings at the end of an interval, or of a run without intervals. */
struct ksym_error *ksym_stat_writer_round(struct ksym_stat_writer *writer,
					  const struct ksym_counts *counts, uint64_t time,
					  bool is_final);
void ksym_stat_writer_free(struct ksym_stat_writer *writer);

/* recording_read.c */

bool ksym_recording_holds_counts(const struct ksym_perf_header *header);

struct ksym_stat_round {
	struct ksym_counts *counts; /* with the totals since the previous round */
	uint64_t time;
	bool is_first, is_final, has_intervals, counts_cpus;
};

typedef struct ksym_error *ksym_stat_round_fn(void *context, const struct ksym_stat_round *round);

/* Visits each round. KSYM_AGGREGATIONS stands for the aggregation that was recorded. */
struct ksym_error *ksym_stat_recording_read(struct ksym_perf_reader *reader,
					    enum ksym_aggregation aggregation,
					    ksym_stat_round_fn *visit, void *context);

#endif
