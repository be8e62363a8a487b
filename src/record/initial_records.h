/* SPDX-License-Identifier: MIT */
/* What each file starts with: the snapshots of the host and its guests, and their kernels' maps. */
#ifndef KSYM_RECORD_INITIAL_RECORDS_H
#define KSYM_RECORD_INITIAL_RECORDS_H

#include "base/thread.h"
#include "kernel/snapshot/snapshot.h"
#include "perfdata/header.h"

/* All zeros is empty. It must not move. */
struct ksym_initial_records {
	KSYM_VEC(struct ksym_initial_snapshot {
		int32_t machine; /* -1 for the host, which is first */
		struct ksym_snapshot *snapshot;
	}) snapshots;

	const struct ksym_symbol_opts *guests;
	struct ksym_thread thread;
	struct ksym_error *error;
};

/* Starts to take the snapshots, on another thread. `guests` is NULL, or has their symbols. */
struct ksym_error *ksym_initial_records_begin(struct ksym_initial_records *initial,
					      const struct ksym_symbol_opts *guests);
/* Waits until `snapshots` is complete. */
struct ksym_error *ksym_initial_records_wait(struct ksym_initial_records *initial);
/* Appends the maps and pieces. With `build_ids`, the header gets theirs. */
struct ksym_error *ksym_initial_records_encode(struct ksym_initial_records *initial,
					       struct ksym_perf_header *header, bool build_ids,
					       struct ksym_buf *records);
void ksym_initial_records_free(struct ksym_initial_records *initial);

/* Packs a snapshot, and appends the records of its piece. */
struct ksym_error *ksym_snapshot_put(const struct ksym_snapshot *snapshot, int32_t machine,
				     struct ksym_buf *records);

#endif
