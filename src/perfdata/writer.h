/* SPDX-License-Identifier: MIT */
/*
 * Writes a recording that perf reads too. Nothing is held back: when a call returns, its records
 * are in the file, and ksym can read them even if the writer never finishes. One thread at a time.
 */
#ifndef KSYM_PERFDATA_WRITER_H
#define KSYM_PERFDATA_WRITER_H

#include "perfdata/header.h"

struct ksym_perf_writer_options {
	int fd; /* stays the caller's; for the file format, an empty regular file */
	const char *name;
	bool is_pipe;	/* the pipe format, which needs no seeking */
	int zstd_level; /* 0: no compression */
};

struct ksym_perf_writer;

/*
 * Writes the start of a recording. `header` (see compose.h) must outlast the writer. Its events
 * are fixed from now on; build ids and sample times, and in a file any feature, may still be added.
 */
struct ksym_error *ksym_perf_writer_new(const struct ksym_perf_header *header,
					const struct ksym_perf_writer_options *options,
					struct ksym_perf_writer **out);
void ksym_perf_writer_free(struct ksym_perf_writer *writer);
KSYM_DEFINE_CLEANUP(struct ksym_perf_writer, ksym_perf_writer_free);

/* The kernel's records, compressed if that was asked for. One may be split over two calls. */
struct ksym_error *ksym_perf_writer_put(struct ksym_perf_writer *writer, const void *records,
					size_t size);
/* Never compressed: for pieces, and for records of perf's own with the data that trails them. */
struct ksym_error *ksym_perf_writer_put_plain(struct ksym_perf_writer *writer, const void *records,
					      size_t size);
/* Writes FINISHED_ROUND: every ring has been drained once since the last one. */
struct ksym_error *ksym_perf_writer_end_round(struct ksym_perf_writer *writer);

/* Writes the features. After a failed write it leaves the file as it is, and fails too. */
struct ksym_error *ksym_perf_writer_finish(struct ksym_perf_writer *writer);

struct ksym_perf_written {
	uint64_t total;		/* the size of the file so far */
	uint64_t plain, packed; /* what was compressed, before and after */
};

struct ksym_perf_written ksym_perf_writer_written(const struct ksym_perf_writer *writer);

/* Whether the writer makes this type of record from the header, so that a copy leaves it out. */
static inline bool ksym_perf_writer_makes(uint32_t type)
{
	return type == KSYM_PERF_RECORD_ATTR || type == KSYM_PERF_RECORD_TRACING_DATA ||
	       type == KSYM_PERF_RECORD_BUILD_ID || type == KSYM_PERF_RECORD_FEATURE;
}

#endif
