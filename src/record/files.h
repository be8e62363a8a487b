/* SPDX-License-Identifier: MIT */
/* Writes batches of records to one file or, with --switch-output, to several complete ones. */
#ifndef KSYM_RECORD_FILES_H
#define KSYM_RECORD_FILES_H

#include <stdatomic.h>

#include "perfdata/writer.h"
#include "record/destination.h"
#include "record/hits.h"
#include "record/kernel_cache.h"
#include "record/known_cgroups.h"
#include "record/recorder.h"

/* One or more passes over the rings. */
struct ksym_write_batch {
	struct ksym_buf records;
	struct ksym_buf kernel_code; /* the module monitor's records */
	uint64_t drained_at;  /* by ksym_now_ns(), just before the last pass over all rings */
	uint64_t lost;	      /* all that the kernel has counted; 0 until the end */
	uint64_t rescan_time; /* if set, records of tasks may be missing before this time */
	bool were_full;	      /* some ring was full at its last drain */
	bool has_all_pieces;  /* all module snapshots for these records are in `kernel_code` */
	bool wants_switch, is_last;
};

/* The caller sets the first group of fields, and zeroes the rest. */
struct ksym_record_files {
	const struct ksym_recorder_options *options;
	const struct ksym_target *target;
	struct ksym_perf_header *header;
	struct ksym_destination destination;
	struct ksym_buf history; /* what every file repeats: snapshots, symbols, KSYMBOL records */
	struct ksym_buf tasks;	 /* the processes and maps that the next file starts with */
	struct ksym_clock_ref clock;

	struct ksym_recorder_totals totals; /* the recorder's thread owns `wakeups` */
	struct ksym_perf_writer *writer;
	struct ksym_buildid_worker *buildid_worker;
	struct ksym_hits *hits;
	uint64_t start_size;	     /* of this file, before its first sample */
	uint64_t scanned_at;	     /* while a switch is under way; else 0 */
	uint64_t lost_with_room;     /* the part of `totals.dropped` that PERF_FORMAT_LOST counts */
	unsigned int rounds_pending; /* FINISHED_ROUND records still to write */
	bool is_switch_due, has_kernel_samples;
	atomic_bool is_switching; /* for the recorder's thread: the switch waits for a pass over all
				     rings */
	struct ksym_known_cgroups cgroups; /* those that the file names */
};

/* Fills `tasks` with these processes as they are now; for NULL, with all. */
struct ksym_error *ksym_files_synthesize(struct ksym_record_files *files,
					 const struct ksym_numbers *pids);
/* Adds all cgroups to `tasks`. */
struct ksym_error *ksym_files_describe_cgroups(struct ksym_record_files *files);

/* Commits the destination too: replacing a large file can take longer than a ring lasts. */
struct ksym_error *ksym_files_begin(struct ksym_record_files *files);
struct ksym_error *ksym_files_write(struct ksym_record_files *files,
				    const struct ksym_write_batch *batch);
struct ksym_error *ksym_files_finish(struct ksym_record_files *files);
/* After ksym_files_finish(): adds the modules that samples hit to the build-id cache. */
void ksym_files_cache_modules(const struct ksym_record_files *files,
			      const struct ksym_seen_modules *modules);
void ksym_files_free(struct ksym_record_files *files);

/* writer_thread.c: the thread that writes a recording, and the queue that keeps it from holding up
 * the rings. */

struct ksym_writer_thread;

/*
 * Starts the thread, which owns `files` until it is closed. It signals `event_fd` if it stops
 * early.
 */
struct ksym_error *ksym_writer_thread_new(struct ksym_record_files *files, int event_fd,
					  struct ksym_writer_thread **out);
/* Waits until all is written, and frees `writer`. Sets `*lagged` if the queue was ever full. */
struct ksym_error *ksym_writer_thread_close(struct ksym_writer_thread *writer, bool *lagged);

/*
 * Locks and returns the batch to append to, until ksym_writer_thread_submit(). Waits only if the
 * batch has reached its size limit.
 */
struct ksym_write_batch *ksym_writer_thread_begin(struct ksym_writer_thread *writer);
/* False if the writer has stopped: a write failed, or the files reached --max-size. */
bool ksym_writer_thread_submit(struct ksym_writer_thread *writer);

#endif
