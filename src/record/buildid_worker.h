/* SPDX-License-Identifier: MIT */
/*
 * A thread that processes the user files that samples hit, while their processes still run: it
 * identifies them, adds them to the cache, and packs their symbols for the recording.
 */
#ifndef KSYM_RECORD_BUILDID_WORKER_H
#define KSYM_RECORD_BUILDID_WORKER_H

#include "base/buf.h"
#include "timeline/timeline.h"

/* The caller sets the first four fields, and leaves them alone while the file is queued. */
struct ksym_hit_file {
	struct ksym_user_map map;
	struct ksym_clock_ref clock;
	uint64_t process_start; /* for generated code; 0 if before the recording */
	int32_t parent;		/* shares the process's root, and may outlive it */
	bool is_queued;		/* it has been given to the worker */
	bool was_missing;	/* the file was not found; try again through another process */
	bool is_listed;		/* in the header */
	struct ksym_user_file_id id;
};

struct ksym_buildid_worker_options {
	const struct ksym_symbol_opts *symbol_opts;
	bool cache;   /* fill `symbol_opts->buildid_dir` */
	bool symbols; /* embed the symbols in the recording */
};

struct ksym_buildid_worker;

struct ksym_error *ksym_buildid_worker_new(const struct ksym_buildid_worker_options *options,
					   struct ksym_buildid_worker **out);
void ksym_buildid_worker_free(struct ksym_buildid_worker *worker);

struct ksym_error *ksym_buildid_worker_add(struct ksym_buildid_worker *worker,
					   struct ksym_hit_file *file);
/*
 * Takes the finished work: build ids into the header, and pieces onto `records`. With
 * `wait`, waits for all of it. `*pieces_pending` says whether more pieces will come.
 */
struct ksym_error *ksym_buildid_worker_collect(struct ksym_buildid_worker *worker, bool wait,
					       struct ksym_perf_header *header,
					       struct ksym_buf *records, bool *pieces_pending);

/* Equal for maps of one file. */
uint64_t ksym_user_map_hash(const struct ksym_user_map *map);

#endif
