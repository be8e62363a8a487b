/* SPDX-License-Identifier: MIT */
/*
 * The first pass over a stream: it reads only the times of samples, and copies the other records.
 *
 * Only the previous record tells where a record starts. To run in parallel, workers guess where
 * their chunks start, and a guess is accepted once the previous chunk has ended there.
 */
#ifndef KSYM_PERFDATA_PRESCAN_H
#define KSYM_PERFDATA_PRESCAN_H

#include <stdatomic.h>

#include "base/buf.h"
#include "perfdata/reader.h"
#include "perfdata/record.h"

enum {
	KSYM_PERF_LARGE_RECORD = 2048, /* bytes */
};

struct ksym_perf_mark {
	uint64_t time;
	uint32_t place; /* in its chunk */
};

KSYM_DEFINE_VEC(ksym_perf_marks, struct ksym_perf_mark);

/* The summary of a chunk after the first pass. */
struct ksym_perf_chunk_summary {
	uint64_t offset; /* in its file, if it was guessed */
	size_t size;	 /* 0: the stream has ended */
	size_t samples, switches;
	bool has_cpumode[PERF_RECORD_MISC_CPUMODE_MASK + 1]; /* among the samples */
	uint64_t earliest, latest; /* sample times; `earliest` is higher if there is none */
	uint64_t latest_real;	   /* without perf's totals of off-CPU time */
	uint64_t earliest_switch,
		latest_switch;	      /* the same for context switches, which are not kept */
	struct ksym_buf kept;	      /* the other records and the wanted samples, back to back */
	KSYM_VEC(uint32_t) places;    /* of those, in the chunk */
	struct ksym_perf_marks marks; /* of its first samples, if they copy stacks */
};

/* The caller sets the first group of fields, and zeroes the rest. */
struct ksym_perf_prescanner {
	struct ksym_perf_reader *reader;
	size_t stream;
	unsigned int jobs;
	bool (*wants_tracepoint)(const struct ksym_perf_event *event);

	KSYM_VEC(struct ksym_perf_chunk_summary) guessed;
	size_t ids_at_guess; /* the number of event ids that the header had then */
	KSYM_VEC(struct ksym_file_view) views; /* one for each job */
	size_t next_guess;
	atomic_size_t kept_bytes; /* by those guesses */
	struct ksym_perf_chunk_summary certain;
	size_t chunks, chunks_guessed; /* so far */
};

/* Replaces ksym_perf_reader_next(), before any rewind. `*out` is valid until the next call. */
struct ksym_error *ksym_perf_prescan(struct ksym_perf_prescanner *prescanner,
				     const struct ksym_perf_chunk_summary **out);
void ksym_perf_prescanner_free(struct ksym_perf_prescanner *prescanner);

#endif
