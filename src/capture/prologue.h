/* SPDX-License-Identifier: MIT */
/* What each file starts with: the snapshots of the host and its guests, and their kernels' maps. */
#ifndef KSYM_CAPTURE_PROLOGUE_H
#define KSYM_CAPTURE_PROLOGUE_H

#include "capture/thread.h"
#include "kernel/snapshot.h"
#include "perfdata/header.h"

/* All zeros is empty. It must not move. */
struct ksym_prologue {
	KSYM_VEC(struct ksym_first_piece {
		int32_t machine; /* -1 for the host, which is first */
		struct ksym_snapshot *snapshot;
	}) pieces;

	const struct ksym_sources *guests;
	struct ksym_thread thread;
	struct ksym_error *error;
};

/* Starts to take the snapshots, on another thread. `guests` is NULL, or has their symbols. */
struct ksym_error *ksym_prologue_begin(struct ksym_prologue *prologue,
				       const struct ksym_sources *guests);
/* Waits until `pieces` is there. */
struct ksym_error *ksym_prologue_wait(struct ksym_prologue *prologue);
/* Appends the maps and pieces. With `build_ids`, the header gets theirs. */
struct ksym_error *ksym_prologue_encode(struct ksym_prologue *prologue,
					struct ksym_perf_header *header, bool build_ids,
					struct ksym_buf *records);
void ksym_prologue_free(struct ksym_prologue *prologue);

/* Packs a snapshot, and appends the records of its piece. */
struct ksym_error *ksym_snapshot_put(const struct ksym_snapshot *snapshot, int32_t machine,
				     struct ksym_buf *records);

#endif
