/* SPDX-License-Identifier: MIT */
/*
 * Corrects the records of descriptors that were opened after the others, so that a reader sees one
 * set of events. It costs nothing unless there are such descriptors, or totals to follow.
 */
#ifndef KSYM_RECORD_FIXUP_H
#define KSYM_RECORD_FIXUP_H

#include "record/ring.h"

/* All zeros, with `header` set, changes nothing. All events must have PERF_SAMPLE_IDENTIFIER. */
struct ksym_fixup {
	const struct ksym_perf_header *header;
	struct ksym_map by_id;	 /* to what is known of that descriptor */
	struct ksym_map threads; /* by tid, to a map from event and CPU to the descriptor in use */
	struct ksym_numbers exited; /* in the last call */
	struct ksym_arena arena;
	bool drops_duplicates;
};

/*
 * The descriptors from `first_late` on were opened on threads that may have inherited the same
 * events (attach.h). Each thread's records are then taken from one descriptor only.
 */
struct ksym_error *ksym_fixup_drop_duplicates(struct ksym_fixup *fixup,
					      const struct ksym_event_fds *counters,
					      size_t first_late);
/*
 * Notes the totals that the samples of whole CPUs read. A descriptor cannot tell them once its CPU
 * has been offline: in many kernels, a group's member then reads its former leader.
 */
struct ksym_error *ksym_fixup_follow_totals(struct ksym_fixup *fixup,
					    const struct ksym_event_fds *counters);
/*
 * `counter` was opened after the header was written (hotplug.h). Its records get `header_id`, and
 * the totals that its samples read go on from the last ones under that id.
 */
struct ksym_error *ksym_fixup_rename(struct ksym_fixup *fixup, const struct ksym_event_fd *counter,
				     uint64_t header_id);

/* Corrects, in place, the records from `start` on: those of one pass over the rings. */
void ksym_fixup_apply(struct ksym_fixup *fixup, struct ksym_buf *records, size_t start);
void ksym_fixup_free(struct ksym_fixup *fixup);

#endif
