/* SPDX-License-Identifier: MIT */
/*
 * A thread that sees to the user files that were hit, while their processes still run: it finds
 * their build ids, puts them into the cache, and packs their symbols for the recording.
 */
#ifndef KSYM_RECORD_BUILDID_WORKER_H
#define KSYM_RECORD_BUILDID_WORKER_H

#include "base/buf.h"
#include "perfdata/record.h"
#include "user/user.h"

/* Its owner sets the first two, and leaves them alone from when it is added until collected. */
struct ksym_kept_file {
	struct ksym_user_map map;
	int32_t parent;	  /* shares the process's root, and may outlive it */
	bool is_queued;	  /* it has been given to the keeper */
	bool was_missing; /* it has been collected, and another process may yet lead to it */
	bool is_listed;	  /* in the header */
	struct ksym_build_id id;
};

struct ksym_buildid_worker_options {
	const struct ksym_symbol_opts *symbol_opts;
	bool cache;   /* fill `sources->buildid_dir` */
	bool symbols; /* make pieces */
};

struct ksym_buildid_worker;

struct ksym_error *ksym_buildid_worker_new(const struct ksym_buildid_worker_options *options,
					   struct ksym_buildid_worker **out);
void ksym_buildid_worker_free(struct ksym_buildid_worker *buildid_worker);

struct ksym_error *ksym_buildid_worker_add(struct ksym_buildid_worker *buildid_worker,
					   struct ksym_kept_file *file);
/*
 * Takes what is done: build ids into the header, and pieces onto `records`. With `wait`, that is
 * everything. `*owes_pieces` says whether more are on their way.
 */
struct ksym_error *ksym_buildid_worker_collect(struct ksym_buildid_worker *buildid_worker,
					       bool wait, struct ksym_perf_header *header,
					       struct ksym_buf *records, bool *owes_pieces);

struct ksym_user_map ksym_user_map_of(const struct ksym_perf_sideband *mmap);
/* Equal for maps of one file. */
uint64_t ksym_user_map_hash(const struct ksym_user_map *map);

#endif
